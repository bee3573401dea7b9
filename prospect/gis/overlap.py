"""How inputs lie against each other, and why one misses the grid."""

from collections.abc import Sequence

import numpy as np
import shapely
from pyproj import CRS

from prospect.gis.crs import LON_LAT, Bounds, crs_label, describe_extent, utm_code
from prospect.gis.grid import Grid


def explain_miss(path: str, bounds: Bounds, crs: CRS, points: np.ndarray, grid: Grid) -> str:
    """Both extents and the likely cause. `points` are (n, 2) places of the input, in its own `crs`."""
    extents = (
        f"It covers {describe_extent(bounds, crs)}; the grid covers {describe_extent(grid.bounds, grid.crs)}."
    )
    return (
        f"{path} does not overlap the grid. {extents} {_likely_cause(points[:, 0], points[:, 1], crs, grid)}"
    )


def _lands(x: np.ndarray, y: np.ndarray, crs: CRS, grid: Grid) -> bool:
    with np.errstate(invalid="ignore"):
        rows, cols = grid.rowcol(*grid.receive(x, y, crs))
    return bool(((rows >= 0) & (rows <= grid.height) & (cols >= 0) & (cols <= grid.width)).any())


def _likely_cause(x: np.ndarray, y: np.ndarray, crs: CRS, grid: Grid) -> str:
    if crs.geodetic_crs is None or grid.crs.geodetic_crs is None:
        return "A local mine grid is not tied to the Earth, so every input must be in the same one."
    like_degrees = np.median(np.abs(x)) <= 360 and np.median(np.abs(y)) <= 360
    if _lands(y, x, crs, grid):
        axes = "Longitude and latitude" if crs.is_geographic else "Easting and northing"
        return f"{axes} look swapped: exchange `x` and `y`."
    if like_degrees and not crs.is_geographic:
        return f'Its coordinates look like degrees, but {crs_label(crs)} is not. Try crs = "EPSG:4326".'
    if like_degrees:
        if any(_lands(east * x, north * y, crs, grid) for east, north in ((1, -1), (-1, 1), (-1, -1))):
            return "A minus sign looks lost: southern latitudes and western longitudes are negative."
        return "Check that it is the right file and that its CRS is right."
    cause = (
        "Its coordinates look like metres, but its CRS is in degrees"
        if crs.is_geographic
        else "Its CRS or UTM zone looks wrong"
    )
    for candidate in (grid.crs, *_utm_zones(grid)):
        if _lands(x, y, candidate, grid):
            return (
                f"{cause}: it would fit in {crs_label(candidate)} ({candidate.name}). "
                "Correct the `crs` key or, if the file has a CRS of its own, that one in a GIS."
            )
    return (
        f"{cause}."
        if crs.is_geographic
        else "Check that it is the right file and that its CRS (the UTM zone, say) is right."
    )


def _utm_zones(grid: Grid) -> list[CRS]:
    longitudes = grid.outline(LON_LAT)[0]
    meridians = {utm_code(longitude, True): longitude for longitude in longitudes[np.isfinite(longitudes)]}
    return [CRS(utm_code(meridians[code], north)) for code in sorted(meridians) for north in (True, False)]


def overlapping(grids: Sequence[Grid]) -> list[tuple[int, int, float]]:
    """Each pair of grids that meet, both ways round, with the share of the first that the second covers."""
    boxes = shapely.convex_hull([shapely.linestrings(*grid.outline(grids[0].crs)) for grid in grids])
    one, other = shapely.STRtree(boxes).query(boxes)
    shares = shapely.area(shapely.intersection(boxes[one], boxes[other])) / shapely.area(boxes[one])
    return [
        pair for pair in zip(one.tolist(), other.tolist(), shares.tolist(), strict=True) if pair[0] != pair[1]
    ]
