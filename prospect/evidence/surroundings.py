"""The ground around a small map. A model from a large district weighs evidence far beyond its edge."""

from collections.abc import Mapping

import numpy as np

from prospect.evidence.gridding import raster_grid
from prospect.gis.grid import Grid, Window
from prospect.gis.vectors import read_features
from prospect.recipe.schema import CategoriesSpec, LayerSpec, StructuresSpec


def surroundings(grid: Grid, layers: Mapping[str, LayerSpec], cells: int) -> Window:
    """The grid's window, widened by up to `cells` as far as the layers go.

    Past the end of a geological map, ground would seem to have no faults or intrusions. A raster just
    has gaps there, so rasters set the limit only when there is no such map.
    """
    wide = grid.part(widest := grid.whole.padded(cells))
    rasters, maps = [], []
    for spec in layers.values():
        if own := raster_grid(spec):
            rasters.append(_points_on(own, wide))
        elif isinstance(spec, CategoriesSpec | StructuresSpec):
            path = spec.path if isinstance(spec.path, str) else spec.path[0]
            maps.append(read_features(path, wide, **spec.reader_keys()).total_bounds.reshape(2, 2).T)
    rows, cols = grid.rowcol(*np.hstack([grid.outline(), *(maps or rasters)]))
    return _box(rows, cols).overlap(widest) or grid.whole


def _points_on(raster: Grid, wide: Grid) -> np.ndarray:
    """The (2, n) places of a lattice that a raster covers. A world raster's own outline would not project."""
    along = np.linspace(0, 1, 129)
    x, y = np.reshape(wide.xy(along[:, None] * wide.height, along * wide.width), (2, -1))
    with np.errstate(invalid="ignore"):
        rows, cols = raster.rowcol(*raster.receive(x, y, wide.crs))
    return np.array([x, y])[:, (rows >= 0) & (rows <= raster.height) & (cols >= 0) & (cols <= raster.width)]


def _box(rows: np.ndarray, cols: np.ndarray) -> Window:
    known = np.array([rows, cols])[:, np.isfinite(rows + cols)].round(3)
    corner, end = np.floor(known.min(axis=1)), np.ceil(known.max(axis=1))
    return Window(*map(int, corner), *map(int, end - corner))
