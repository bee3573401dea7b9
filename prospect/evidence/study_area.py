"""The ground that is mapped: the recipe's `area`, or wherever every raster layer has a footprint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from prospect.errors import InputError
from prospect.evidence.store import Stored
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.polygons import Polygons
from prospect.gis.rasters import Raster, open_raster
from prospect.gis.tiles import Tiles
from prospect.gis.vectors import is_raster, read_features, require_overlap
from prospect.notes import note
from prospect.recipe.schema import GridSpec
from prospect.workers import Workers

_PLASTIC = 1.324717957244746  # steps of 1/ρ and 1/ρ² spread points more evenly than random ones
_MOST_DARTS, _DARTS_AT_ONCE = 2 * 10**7, 10**6


class Boundary:
    """The recipe's `area`: polygons, or a raster that is neither zero nor nodata inside."""

    def __init__(self, path: str, spec: GridSpec, grid: Grid, mapped: Window | None = None) -> None:
        self.path, self.grid = path, grid
        self.shape: Raster | Polygons
        if is_raster(path):
            if spec.where:
                raise InputError(f"{path} is a raster, so [grid] `where` does not apply. Remove it.")
            self.shape = open_raster(path, grid.crs)
            self.shape.require_overlap(grid)
            self.files = self.shape.files_read
            return
        keys = {"layer": spec.layer, "where": spec.where}
        frame = read_features(path, grid, crs=grid.crs, **keys)
        require_overlap(frame, grid, path)
        self.shape, self.files = Polygons(frame.geometry.to_numpy(), 1, grid), frame.attrs["files"]
        if not self.shape:
            raise InputError(
                f"{path} has no polygons, so it cannot be the `area`. Convert its lines to polygons."
            )
        shapes = frame.geometry.to_numpy()
        kept = shapely.clip_by_rect(shapes, *grid.part(mapped or grid.whole).bounds)
        beyond = 1 - shapely.area(kept).sum() / shapely.area(shapes).sum()
        if beyond > 0.01 and not spec.bounds:
            note(
                f"{beyond:.0%} of the `area` {path} lies beyond the raster that gives the grid, so is not "
                "mapped. To map it all, set [grid] `resolution` in place of `like`."
            )

    def read(self, window: Window) -> np.ndarray:
        if isinstance(self.shape, Polygons):
            return self.shape.burn(window, 0) > 0
        return np.nan_to_num(self.shape.read(self.grid, window, [1], classes=True)[0]) != 0


@dataclass(frozen=True)
class StudyArea:
    grid: Grid
    mask: Tiles  # only tiles that hold some of the area
    cells: int
    square_metres: float
    extent: Window  # the box around it

    @property
    def side(self) -> float:
        """Metres along a square as large as the area."""
        return math.sqrt(self.square_metres)

    def holds(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return self.mask.at(rows, cols)[0]

    def chunks(self, side: int) -> list[Window]:
        """The grid's chunks of this side that touch a tile of the area."""
        touched = {part for tile in self.mask.windows for part in tile.snapped(side).split(side, side)}
        return sorted(chunk for part in touched if (chunk := part.overlap(self.grid.whole)))

    def tiles_within(self, metres: float) -> list[Window]:
        reach = math.ceil(metres / min(self.grid.cell_size))
        near = np.zeros((self.grid.height // TILE + 1, self.grid.width // TILE + 1), bool)
        for tile in self.mask.windows:
            around = (tile.overlap(self.extent) or tile).padded(reach)
            top, left, height, width = (cells // TILE for cells in around.snapped(TILE))
            near[max(top, 0) : top + height, max(left, 0) : left + width] = True
        return [tile for tile in self.grid.tiles() if near[tile.row // TILE, tile.col // TILE]]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """About `count` cells, in proportion to true area. Any run of them covers the area evenly."""
        box = self.extent
        by_row = np.cumsum(self.grid.areas(Window(box.row, box.col + box.width // 2, box.height, 1)))
        along = self.grid.areas(Window(box.row + box.height // 2, box.col, 1, box.width))[0]
        by_col = np.cumsum(np.broadcast_to(along, box.width))
        darts = min(int(1.1 * count * box.width * by_row[-1] / self.square_metres), _MOST_DARTS)
        start, steps, hits = rng.random((2, 1)), np.array([[_PLASTIC], [_PLASTIC**2]]), []
        for first in range(0, darts, _DARTS_AT_ONCE):
            down, across = (start + np.arange(first, min(first + _DARTS_AT_ONCE, darts)) / steps) % 1
            rows = box.row + np.searchsorted(by_row, down * by_row[-1])
            cols = box.col + np.searchsorted(by_col, across * by_col[-1])
            hits.append(np.array([rows, cols])[:, self.holds(rows, cols)])
        rows, cols = np.hstack(hits)[:, :count]
        return rows, cols


@dataclass(frozen=True)
class Footprints:
    """Missing cells that connect to the grid's edge are outside a layer. Enclosed ones are gaps in it."""

    grid: Grid
    factor: int
    collars: list[tuple[Tiles, np.ndarray]]  # a layer, and the blocks where its missing cells are outside

    @classmethod
    def of(cls, layers: Sequence[Stored], grid: Grid, workers: Workers) -> "Footprints":
        factor = min(TILE, 2 ** max(1, math.ceil(math.log2(grid.height * grid.width / 2**19) / 2)))
        rasters = [layer.tiles for layer in layers if layer.is_raster]
        collars = workers.map("Finding the study area", _collar, (grid, factor), rasters)
        return cls(grid, factor, [pair for pair in zip(rasters, collars, strict=True) if pair[1].any()])

    def share_outside(self, layer: Stored, window: Window) -> float:
        own = (collar for values, collar in self.collars if values is layer.tiles)
        return next((float(collar[_blocks(window, self.factor)].mean()) for collar in own), 0.0)

    def read(self, tile: Window) -> np.ndarray:
        inside = np.ones(tile.shape, bool)
        for values, collar in self.collars:
            blocks = collar[_blocks(tile, self.factor)]
            if blocks.any():
                cells = blocks.repeat(self.factor, 0).repeat(self.factor, 1)[: tile.height, : tile.width]
                inside &= ~(cells & np.isnan(values.load(tile)).all(axis=0))
        return inside


def _blocks(tile: Window, factor: int) -> tuple[slice, slice]:
    return Window(*(cells // factor for cells in tile.snapped(factor))).within(Window(0, 0, 0, 0))


def _collar(setting: tuple[Grid, int], values: Tiles) -> np.ndarray:
    grid, factor = setting
    empty, holed = np.zeros((2, *grid.coarser(factor).shape), bool)
    for tile in values.windows:
        missing = np.isnan(values.load(tile)).all(axis=0)
        if missing.any():
            padding = [(0, -side % factor) for side in tile.shape]
            rows = np.pad(missing, padding, "edge").reshape(-1, factor, tile.width + padding[1][1])
            counts = rows.sum(axis=1, dtype=np.int32).reshape(len(rows), -1, factor).sum(axis=2)
            empty[_blocks(tile, factor)], holed[_blocks(tile, factor)] = counts == factor**2, counts > 0
    if not holed.any():
        return holed
    from scipy import ndimage

    around = np.ones((3, 3), bool)
    pieces, _ = ndimage.label(np.pad(empty, 1, constant_values=True), around)
    # A collar tapers to less than a block, so it is followed a little way through part-empty blocks.
    return ndimage.binary_dilation(pieces == pieces[0, 0], around, 4, np.pad(holed, 1))[1:-1, 1:-1]


def area_within_footprints(
    layers: Sequence[Stored], grid: Grid, folder: Path, workers: Workers, window: Window | None = None
) -> StudyArea:
    footprints = Footprints.of(layers, grid, workers)
    for layer in layers:
        share = footprints.share_outside(layer, window or grid.whole)
        if share == 1 and all(np.isnan(layer.tiles.load(tile)).all() for tile in layer.tiles.windows):
            raise InputError(
                f"Layer '{layer.name}' has only nodata on the grid. Check its file, or remove it."
            )
        if share > 0.5:
            layer.notes.append(
                f"About {share:.0%} of the grid lies outside layer '{layer.name}', so is not mapped. "
                "To map it from the other layers, set [grid] `area`."
            )
    return find_study_area(footprints, folder, workers, window)


def find_study_area(
    source: Boundary | Footprints, folder: Path, workers: Workers, window: Window | None = None
) -> StudyArea:
    """With a `window`, the rest of the grid is only surroundings."""
    grid, window = source.grid, window or source.grid.whole
    tiles = [tile for tile in grid.tiles() if tile.overlap(window)]
    parts = workers.map("Measuring the study area", _keep_tile, (source, window, Tiles(folder, ())), tiles)
    used = tuple(tile for tile, part in zip(tiles, parts, strict=True) if part)
    if not used and isinstance(source, Boundary):
        raise InputError(f"{source.path} covers no cell of the grid. Check [grid] `area` and `resolution`.")
    if not used:
        raise InputError(
            "No cell has data in every raster layer, so the layers do not overlap. "
            "Remove the stray layer, or set [grid] `area`."
        )
    cells, square_metres, corners = zip(*filter(None, parts), strict=True)
    (top, left), (bottom, right) = (
        np.min(corners, axis=(0, 1)).tolist(),
        np.max(corners, axis=(0, 1)).tolist(),
    )
    extent = Window(top, left, bottom - top + 1, right - left + 1)
    return StudyArea(grid, Tiles(folder, used, blank=False), sum(cells), sum(square_metres), extent)


def _keep_tile(
    job: tuple[Boundary | Footprints, Window, Tiles], tile: Window
) -> tuple[int, float, np.ndarray] | None:
    """The cells and square metres of the area in a tile, and the corner cells of the box around them."""
    source, window, target = job
    inside, part = np.zeros(tile.shape, bool), (tile.overlap(window) or tile).within(tile)
    inside[part] = source.read(tile)[part]
    per_row = np.count_nonzero(inside, axis=1)
    if not per_row.any():
        return None
    target.save(tile, inside)
    rows, cols = tile.row + np.flatnonzero(per_row), tile.col + np.flatnonzero(inside.any(axis=0))
    corners = np.array([[rows[0], cols[0]], [rows[-1], cols[-1]]])
    sizes = source.grid.areas(tile)
    square_metres = per_row @ sizes[:, 0] if sizes.shape[1] == 1 else sizes[inside].sum()
    return int(per_row.sum()), float(square_metres), corners
