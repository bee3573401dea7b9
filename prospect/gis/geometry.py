"""Repairing geometries, and moving them into the grid's CRS."""

import math
from functools import partial

import numpy as np
import shapely
from pyproj import CRS

from prospect.gis.crs import LON_LAT, Bounds, near_longitude, reproject, same_mine_grid, unit_metres
from prospect.gis.grid import EDGE_METRES, Grid

NEARBY = 15  # degrees around the grid within which its projection is trusted
_MOST_PIECES = 20_000


def repaired(geometries: np.ndarray) -> np.ndarray:
    """Valid 2-D geometries of the same dimension; None where nothing is left."""
    geometries = shapely.force_2d(geometries)
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~(np.abs(points) < 1e30).all(axis=1)]] = None
    broken = ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    geometries[shapely.is_empty(geometries)] = None
    return geometries


def unwrapped(geometries: np.ndarray) -> np.ndarray:
    """Features in degrees that step from 179° to -179° made to go the short way."""
    geometries = geometries.copy()
    west, _, east, _ = shapely.bounds(geometries).T
    for index in np.flatnonzero((east - west > 180) & (east <= 180) & (west >= -180)):
        longitudes = shapely.get_coordinates(geometries[index])[:, 0]
        if 0 < np.ptp(longitudes % 360) < 60:
            geometries[index] = shapely.transform(
                geometries[index], lambda x, y: (x % 360, y), interleaved=False
            )
    return geometries


def onto_grid(geometries: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    """The geometries in the grid's CRS. What is too far away to project is cut off, or None."""
    if crs.is_projected and crs.equals(grid.crs, ignore_axis_order=True):
        return geometries
    if crs.geodetic_crs is None or grid.crs.geodetic_crs is None:
        return geometries if same_mine_grid(crs, grid.crs) else np.full(len(geometries), None)
    earth = crs if crs.is_geographic else LON_LAT
    dense = _densified(geometries if crs.is_geographic else _cut_from_poles(geometries, crs, grid), crs)
    with np.errstate(invalid="ignore"):
        angular = unwrapped(
            shapely.transform(dense, partial(reproject, source=crs, target=earth), interleaved=False)
        )
        region = _surroundings(grid, earth)
        whole = _within(angular, region) | (shapely.get_type_id(geometries) == shapely.GeometryType.POINT)
    moved = np.empty(len(geometries), object)
    moved[whole] = _received(dense[whole], crs, grid)
    moved[~whole] = _received(_densified(_clipped(repaired(angular[~whole]), region), earth), earth, grid)
    return repaired(moved)


def _cut_from_poles(geometries: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    """A ring around a pole is no ring in degrees, so such polygons are first cut down to the grid."""
    geometries = geometries.copy()
    for x, y in zip(*reproject([0, 0], [-90, 90], LON_LAT, crs), strict=True):
        around = shapely.contains_xy(geometries, x, y)
        if around.any():
            ground = np.column_stack(grid.part(grid.whole.padded(max(grid.shape) // 2)).outline(crs))
            hull = shapely.multipoints(ground[np.isfinite(ground).all(axis=1)]).convex_hull
            geometries[around] = shapely.intersection(geometries[around], hull)
    return geometries


def _received(geometries: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    return shapely.transform(geometries, partial(grid.receive, crs=crs), interleaved=False)


def _densified(geometries: np.ndarray, crs: CRS) -> np.ndarray:
    lengths, step = shapely.length(geometries), EDGE_METRES / unit_metres(crs)
    long = lengths > step
    dense = geometries.copy()
    dense[long] = shapely.segmentize(geometries[long], np.maximum(step, lengths[long] / _MOST_PIECES))
    return dense


def _surroundings(grid: Grid, earth: CRS) -> Bounds:
    longitudes, latitudes = grid.outline(earth)
    centre, middle = map(float, reproject(*grid.centre, grid.crs, earth))
    known = np.isfinite(longitudes + latitudes)
    longitudes, latitudes = (
        np.r_[near_longitude(longitudes[known], centre), centre],
        np.r_[latitudes[known], middle],
    )
    south, north = latitudes.min() - NEARBY, latitudes.max() + NEARBY
    reach = np.abs(longitudes - centre).max() + NEARBY / max(math.cos(math.radians(middle)), 0.3)
    if grid.crs.is_projected and (reach > 170 or max(-south, north) > 80 + NEARBY):  # around a pole
        return centre - 180, -90 if south < -90 else south, centre + 180, 90 if north > 90 else north
    reach = min(reach, 180 - 1e-9)
    return centre - reach, max(south, -90), centre + reach, min(north, 90)


def _within(geometries: np.ndarray, region: Bounds) -> np.ndarray:
    west, south, east, north = shapely.bounds(geometries).T
    centre, reach = (region[0] + region[2]) / 2, (region[2] - region[0]) / 2
    offset = np.abs(near_longitude((west + east) / 2, centre) - centre)
    across = (offset + (east - west) / 2 <= reach) | (reach > 180 - 1e-10)
    return across & (south >= region[1]) & (north <= region[3])


def _clipped(geometries: np.ndarray, region: Bounds) -> np.ndarray:
    pieces = []
    for turn in (0, -360, 360):
        turned = shapely.transform(geometries, lambda points, turn=turn: points + np.array([turn, 0]))
        piece = shapely.intersection(turned, shapely.box(*region))
        piece[shapely.is_empty(piece) | (shapely.get_dimensions(piece) < shapely.get_dimensions(turned))] = (
            None
        )
        pieces.append(piece)
    return shapely.union_all(np.array(pieces), axis=0)
