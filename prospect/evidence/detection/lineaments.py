"""Lineaments: long, narrow, nearly straight valleys, ridges and steps."""

from __future__ import annotations

import math

import numpy as np
import shapely
from geopandas import GeoDataFrame

from prospect.errors import InputError
from prospect.evidence.detection.contrast import local_contrast
from prospect.evidence.detection.linking import Traces, linked, renumber, without_echoes
from prospect.evidence.detection.patches import Image, Patch, Piece, finest_cell, pieces_for, read_patches
from prospect.evidence.detection.tracing import STEP, trace_lines
from prospect.gis.grid import Grid
from prospect.workers import Workers

SCALES = (1, 2, 4)
MIN_LENGTH = 30  # cells
MAJOR_SHARE = 1 / 3  # of the total length
_HALO = 48


def find_lineaments(
    image: Image, grid: Grid, workers: Workers, *, min_length: float | None = None
) -> GeoDataFrame:
    """Lines in the grid's CRS, longest first, with `length_m`, `strike`, `strength` and `order`.

    `image` may be a DEM, a geophysical grid or a band of imagery, in any units. `min_length` is in
    metres; the default is 30 cells.
    """
    if min_length is None:
        min_length = MIN_LENGTH * finest_cell(grid)
    elif not 0 < min_length < math.inf:
        raise InputError(
            f"The least length of a lineament is {min_length}; give a positive number of metres."
        )
    found: list[list[np.ndarray]] = workers.map(
        "Finding lineaments", _trace_piece, (image, grid), pieces_for(grid, SCALES)
    )
    traces = _gather([vertices for piece in found for vertices in piece])
    if len(traces.line):
        traces = linked(without_echoes(traces))
    return _table(traces, grid, min_length)


def _trace_piece(shared: tuple[Image, Grid], piece: Piece) -> list[np.ndarray]:
    image, grid = shared
    return [_trace_patch(patch, grid) for patch in read_patches(image, grid, piece, _HALO)]


def _trace_patch(patch: Patch, grid: Grid) -> np.ndarray:
    """One row per vertex: line number, plane x and y, contrast, cell size."""
    line, rows, cols, contrast = trace_lines(local_contrast(patch)).T
    # Neighbouring tiles overlap a little, so that a line along their border is whole in one of them.
    own = patch.owns(rows, cols, 2 * STEP)
    line = renumber(line + np.cumsum(~own))
    x, y = grid.to_plane(*patch.xy(rows, cols))
    return np.column_stack([line, x, y, contrast, np.full(len(line), patch.cell)])[own]


def _gather(found: list[np.ndarray]) -> Traces:
    vertices = np.concatenate([np.empty((0, 5)), *found])
    piece = np.repeat(np.arange(len(found)), [len(part) for part in found])
    line = renumber(renumber(vertices[:, 0]) + piece)
    return Traces(line, vertices[:, 1] + 1j * vertices[:, 2], vertices[:, 3], vertices[:, 4])


def _table(traces: Traces, grid: Grid, min_length: float) -> GeoDataFrame:
    x, y = traces.points.real, traces.points.imag
    lines = shapely.linestrings(x, y, indices=traces.line) if len(x) else np.empty(0, object)
    length = shapely.length(lines)
    strength = np.bincount(traces.line, traces.contrast) / np.bincount(traces.line)
    first, last = traces.ends
    chosen = np.argsort(-length, kind="stable")[: np.count_nonzero(length >= min_length)]
    length = length[chosen]
    columns = {
        "length_m": length,
        "strike": _strike(traces.points[first[chosen]], traces.points[last[chosen]], grid),
        "strength": strength[chosen],
        "order": np.where(np.cumsum(length) - length < MAJOR_SHARE * length.sum(), "major", "minor"),
    }
    geometry = shapely.transform(lines[chosen], grid.from_plane, interleaved=False)
    return GeoDataFrame(columns, geometry=geometry, crs=grid.crs)


def _strike(start: np.ndarray, end: np.ndarray, grid: Grid) -> np.ndarray:
    """Degrees clockwise from grid north, which turns across the plane of a grid in degrees."""
    middle = (start + end) / 2
    x, y = grid.from_plane(middle.real, middle.imag)
    nudge = math.sqrt(abs(grid.transform.determinant))
    north = np.subtract(grid.to_plane(x, y + nudge), grid.to_plane(x, y))
    return np.degrees(np.arctan2(north[1], north[0]) - np.angle(end - start)) % 180
