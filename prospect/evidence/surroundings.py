"""The ground around a small map. A model from a large district weighs evidence far beyond its edge."""

from collections.abc import Mapping

import numpy as np

from prospect.evidence.gridding import raster_grid
from prospect.gis.grid import Grid, Window
from prospect.gis.vectors import is_raster, read_features
from prospect.recipe.schema import LayerSpec


def surroundings(grid: Grid, layers: Mapping[str, LayerSpec], cells: int) -> Window:
    """The grid's window, widened by up to `cells` as far as the layers go.

    Past the end of a geological map, ground would seem to have no faults or intrusions. A raster just
    has gaps there, so rasters set the limit only when there is no such map.
    """
    wide = grid.part(widest := grid.whole.padded(cells))
    places = np.hstack([grid.outline(), *(_map_corners(layers, wide) or _on_rasters(layers, wide))])
    rows, cols = grid.rowcol(*places[:, np.isfinite(places).all(axis=0)])
    return Window.around(rows, cols).overlap(widest) or grid.whole


def _map_corners(layers: Mapping[str, LayerSpec], wide: Grid) -> list[np.ndarray]:
    corners = []
    for spec in layers.values():
        if spec.kind == "structures" or (spec.kind == "categories" and not is_raster(spec.path[0])):
            path = spec.path if isinstance(spec.path, str) else spec.path[0]
            corners.append(read_features(path, wide, **spec.reader_keys()).total_bounds.reshape(2, 2).T)
    return corners


def _on_rasters(layers: Mapping[str, LayerSpec], wide: Grid) -> list[np.ndarray]:
    """The places of a lattice that each raster covers. A world raster's own outline would not project."""
    x, y = wide.spread(129)
    grids = filter(None, map(raster_grid, layers.values()))
    return [np.array([x, y])[:, own.holds(x, y, wide.crs)] for own in grids]
