"""Choose the map's grid from the recipe."""

import math
from collections.abc import Mapping

import numpy as np
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.crs import Bounds, describe_extent, near_longitude, reproject, utm_code
from prospect.gis.grid import Grid, grid_over
from prospect.gis.rasters import open_raster
from prospect.gis.vectors import is_raster, read_native
from prospect.recipe.schema import GridSpec, LayerSpec

MAX_CELLS = 10**10
MAX_SIDE = 10**6
_DEFAULT_SIDE = 1000  # cells, when only vectors say anything about the grid

Outline = tuple[np.ndarray, np.ndarray, CRS]


def choose_grid(spec: GridSpec, layers: Mapping[str, LayerSpec]) -> Grid:
    """`like`, else whatever of `crs`, `resolution` and `bounds` is given, with the rest from the layers."""
    if spec.like:
        return _within_limits(open_raster(spec.like, spec.crs).grid)
    complete = spec.crs and spec.resolution and (spec.bounds or spec.area)
    native = None if complete else _first_raster_grid(layers)
    if native and not (spec.resolution or spec.bounds) and (not spec.crs or CRS(spec.crs).equals(native.crs)):
        return _within_limits(native)

    crs = CRS(spec.crs) if spec.crs else native.crs if native else None
    if spec.bounds and crs:
        west, south, east, north = spec.bounds
        bounds = west, south, east + 360 * (crs.is_geographic and east < west), north
    elif spec.bounds:
        raise InputError("[grid] has `bounds` but no `crs` to say what they are in. Add it.")
    else:
        outline = _outline(spec, layers, native, crs)
        crs = crs or _metric_crs(outline)
        bounds = _bounds_in(outline, crs)
    _require_sensible(bounds, crs)
    return _within_limits(
        _cells_over(crs, bounds, spec.resolution or (native.cell_metres if native else None))
    )


def _first_raster_grid(layers: Mapping[str, LayerSpec]) -> Grid | None:
    return next(filter(None, map(raster_grid, layers.values())), None)


def raster_grid(layer: LayerSpec) -> Grid | None:
    """A layer's own cells, if it has any."""
    if layer.kind == "imagery":
        from prospect.evidence.imagery import imagery_grid

        return imagery_grid(layer)
    if layer.kind == "surface" or (layer.kind == "categories" and is_raster(layer.path[0])):
        return open_raster(layer.path, layer.crs).grid
    return None


def _outline(
    spec: GridSpec, layers: Mapping[str, LayerSpec], native: Grid | None, crs: CRS | None
) -> Outline:
    if spec.area and is_raster(spec.area):
        native = open_raster(spec.area, crs).grid
    elif spec.area:
        frame = read_native(spec.area, crs=crs, layer=spec.layer, where=spec.where)
        edges = frame.segmentize(np.ptp(frame.total_bounds[1::2]) / 50 or 1)
        return *edges.get_coordinates().to_numpy().T, frame.crs
    if native:
        return *native.outline(), native.crs
    first = next(iter(layers.values()))
    keys = first.reader_keys()  # type: ignore[union-attr]
    frame = read_native(first.path if isinstance(first.path, str) else first.path[0], **keys)
    return *frame.get_coordinates().to_numpy().T, frame.crs


def _metric_crs(outline: Outline) -> CRS:
    x, y, crs = outline
    if not crs.is_geographic:
        return crs
    longitude = near_longitude(x, x[0])
    return CRS.from_epsg(utm_code((longitude.min() + longitude.max()) / 2, y.min() + y.max() >= 0))


def _bounds_in(outline: Outline, crs: CRS) -> Bounds:
    x, y = reproject(*outline, crs)
    if crs.is_geographic and np.ptp(across := near_longitude(x, 180)) < np.ptp(x) - 1e-6:
        x = across
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def _require_sensible(bounds: Bounds, crs: CRS) -> None:
    west, south, east, north = bounds
    on_earth = not crs.is_geographic or (max(abs(south), abs(north)) <= 90 and east - west <= 360)
    if not (np.isfinite(bounds).all() and west < east and south < north and on_earth):
        raise InputError(
            f"The grid's extent, {describe_extent(bounds, crs)}, is not a piece of ground. In [grid], give "
            "`bounds` as [west, south, east, north] in the grid's CRS, or an `area` whose CRS is right."
        )


def _metres_per_unit(crs: CRS, x: float, y: float) -> tuple[float, float]:
    """Northwards and eastwards. A projection's own unit is kept unless, like Mercator's, it is far out."""
    step = 1e-4 if crs.is_geographic else 1
    north, east = (side / step for side in grid_over(crs, (x, y, x + step, y + step), step, step).cell_size)
    stated = crs.axis_info[0].unit_conversion_factor
    is_far_out = crs.is_geographic or abs(math.sqrt(north * east) / stated - 1) > 0.1
    return (north, east) if is_far_out else (stated, stated)


def _cells_over(crs: CRS, bounds: Bounds, metres: float | None) -> Grid:
    per_y, per_x = _metres_per_unit(crs, (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2)
    if metres is None:
        side = math.sqrt((bounds[2] - bounds[0]) * per_x * (bounds[3] - bounds[1]) * per_y)
        metres = float(f"{side / _DEFAULT_SIDE:.1g}")
    return grid_over(crs, bounds, metres / per_x, metres / per_y)


def _within_limits(grid: Grid) -> Grid:
    size = f"{grid.width:,} × {grid.height:,} cells over {describe_extent(grid.bounds, grid.crs)}"
    if grid.height * grid.width > MAX_CELLS or max(grid.shape) > MAX_SIDE:
        raise InputError(
            f"The grid would be {size}, and the limit is {MAX_CELLS:,} cells, {MAX_SIDE:,} to a side. "
            "[grid] `resolution` is in metres, never degrees: raise it, or map a smaller area."
        )
    if _overhangs_its_map(grid):
        raise InputError(
            f"The grid, {size}, runs past the edge of its projection's map. "
            "Set [grid] `crs` to one centred on the area, such as its UTM zone, with a `resolution`."
        )
    if min(grid.shape) < 2:
        raise InputError(
            f"The grid would be only {size}. "
            "Lower [grid] `resolution`, or check the CRS of its `bounds` or `area`."
        )
    return grid


def _overhangs_its_map(grid: Grid) -> bool:
    """As Web Mercator does past 180°, where other layers would land on the far side of the world."""
    earth = grid.crs.geodetic_crs
    if earth is None or grid.crs.is_geographic:
        return False
    with np.errstate(invalid="ignore"):
        moved = np.abs(reproject(*grid.outline(earth), earth, grid.crs)[0] - grid.outline()[0])
    return bool((moved[np.isfinite(moved)] > 1e7).any())
