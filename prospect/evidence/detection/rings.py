"""Ring structures: circular rims, moats, walls and breaks of slope."""

from __future__ import annotations

import math

import numpy as np
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from prospect.errors import InputError
from prospect.evidence.detection.circles import LARGEST, SMALLEST, find_circles
from prospect.evidence.detection.patches import Image, Patch, Piece, finest_cell, pieces_for, read_patches
from prospect.gis.grid import Grid
from prospect.workers import Workers

RADII = (10, 130)  # cells
_HALO = 56
_LEAST_SCORE = 7.0
_SHARED_ARC = 0.3  # a circle with more than this share on a better one is its echo
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def find_rings(
    image: Image, grid: Grid, workers: Workers, *, radii: tuple[float, float] | None = None
) -> GeoDataFrame:
    """Circles in the grid's CRS, surest first, with `x`, `y`, `radius_m`, `arc_support` and `strength`.

    `image` may be a DEM, a geophysical grid or a band of imagery, in any units. `radii` are the
    least and greatest in metres; the default is 10 to 130 cells.
    """
    cell = finest_cell(grid)
    least, greatest = radii or (RADII[0] * cell, RADII[1] * cell)
    if not 0 < least <= greatest < math.inf:
        raise InputError(
            f"The ring radii are {least:g} and {greatest:g}; give the least, then the greatest, in metres."
        )
    if greatest < SMALLEST * cell * 0.99:
        raise InputError(
            f"Rings of up to {greatest:g} m cannot be found in cells of {cell:.4g} m. "
            f"Allow radii of {SMALLEST * cell:.0f} m or more, or use a finer grid."
        )
    scales = [2**power for power in range(int(math.log2(greatest / cell / SMALLEST * 1.02)) + 1)]
    pieces = pieces_for(grid, [scale for scale in scales if scale * LARGEST * cell >= least])
    found: list[list[np.ndarray]] = workers.map(
        "Finding rings", _search_piece, (image, grid, least, greatest), pieces
    )
    rings = np.concatenate([np.empty((0, 7)), *(rings for piece in found for rings in piece)])
    return _table(_distinct(rings[np.argsort(-rings[:, 3], kind="stable")]), grid)


def _search_piece(shared: tuple[Image, Grid, float, float], piece: Piece) -> list[np.ndarray]:
    image, grid, least, greatest = shared
    return [_search_patch(patch, grid, least, greatest) for patch in read_patches(image, grid, piece, _HALO)]


def _search_patch(patch: Patch, grid: Grid, least: float, greatest: float) -> np.ndarray:
    """One row per ring: plane x and y, radius, score, arc support, mean contrast, cell size."""
    smallest, largest = np.clip([least / patch.cell, greatest / patch.cell], SMALLEST, LARGEST)
    # Each coarser scale has a quarter of the places in which chance could make a ring.
    least_score = _LEAST_SCORE - 0.3 * min(math.log2(patch.scale), 2)
    circles = find_circles(patch, smallest, largest, least_score)
    rows, cols, radius = circles[:, :3].T
    wanted = (
        patch.owns(rows, cols, 2) & (radius >= least / patch.cell - 1) & (radius <= greatest / patch.cell + 1)
    )
    x, y = grid.to_plane(*patch.xy(rows, cols))
    metres = np.clip(radius * patch.cell, least, greatest)
    return np.column_stack([x, y, metres, circles[:, 3:], np.full(len(x), patch.cell)])[wanted]


def _distinct(rings: np.ndarray) -> np.ndarray:
    """Drop each ring that borrows its arc from an earlier one."""
    centres, radius, cell = rings[:, :2], rings[:, 2], rings[:, 6]
    tree = KDTree(centres)
    kept = np.ones(len(rings), bool)
    for ring in range(len(rings)):
        if kept[ring]:
            near = np.array(tree.query_ball_point(centres[ring], radius[ring] + radius.max()))
            near = near[near > ring]
            outlines = (centres[near] - centres[ring])[:, None] + radius[near, None, None] * _CIRCLE
            apart = abs(np.linalg.norm(outlines, axis=2) - radius[ring])
            shared = (apart < 4 * np.maximum(cell[near], cell[ring])[:, None]).mean(axis=1)
            kept[near[shared > _SHARED_ARC]] = False
    return rings[kept]


def _table(rings: np.ndarray, grid: Grid) -> GeoDataFrame:
    outlines = rings[:, None, :2] + rings[:, 2, None, None] * np.vstack([_CIRCLE, _CIRCLE[:1]])
    geometry = shapely.transform(shapely.linestrings(outlines), grid.from_plane, interleaved=False)
    x, y = grid.from_plane(rings[:, 0], rings[:, 1])
    columns = {"x": x, "y": y, "radius_m": rings[:, 2], "arc_support": rings[:, 4], "strength": rings[:, 5]}
    return GeoDataFrame(columns, geometry=geometry, crs=grid.crs)
