"""Coordinate reference systems: choosing a file's, naming one, and moving between two."""

from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from prospect.errors import InputError
from prospect.gis.columns import folded
from prospect.notes import note

LON_LAT = CRS("OGC:CRS84")

Bounds = tuple[float, float, float, float]
Coordinates = tuple[np.ndarray, np.ndarray]


class _Route(NamedTuple):
    legs: tuple[Transformer, ...]
    shifts_datum: bool


@lru_cache(maxsize=64)
def _route(source: str, target: str) -> _Route:
    """PROJ's own choice silently leaves out some datum shifts, such as the 200 m from AGD66 to GDA2020."""
    if same_mine_grid(CRS(source), CRS(target)):
        return _Route((), True)
    published = partial(Transformer.from_crs, always_xy=True, allow_ballpark=False)
    with suppress(ProjError):
        return _Route((published(source, target),), True)
    with suppress(ProjError):
        return _Route((published(source, LON_LAT), published(LON_LAT, target)), True)
    try:
        return _Route((Transformer.from_crs(source, target, always_xy=True),), False)
    except ProjError:
        raise InputError(
            f"Coordinates in '{CRS(source).name}' cannot be converted to '{CRS(target).name}'. A local "
            "mine grid is not tied to the Earth: give every input the same CRS, or reproject it in a GIS."
        ) from None


def same_mine_grid(one: CRS, other: CRS) -> bool:
    """Each format rewrites a local CRS in its own way, and keeps only its name and unit."""
    kept = {(folded(crs.name), round(crs.axis_info[0].unit_conversion_factor, 5)) for crs in (one, other)}
    return one.is_engineering and other.is_engineering and len(kept) == 1


def reproject(x: ArrayLike, y: ArrayLike, source: CRS, target: CRS) -> Coordinates:
    for leg in _route(source.srs, target.srs).legs if source.srs != target.srs else ():
        x, y = leg.transform(x, y)
    return np.asarray(x, float), np.asarray(y, float)


def note_unknown_shift(path: str, own: CRS, target: CRS) -> None:
    """Spheres are left out: maps such as MODIS's use one only to project WGS 84 coordinates."""
    radii = [
        each.semi_major_metre
        for each in (own.ellipsoid, target.ellipsoid)
        if each and each.inverse_flattening
    ]
    if len(radii) == 2 and abs(radii[0] - radii[1]) > 0.5 and not _route(own.srs, target.srs).shifts_datum:
        note(
            f"No datum shift is published from {path} ({crs_label(own)}) to the grid ({crs_label(target)}), "
            "so it may lie a few hundred metres out. Convert it in a GIS with your survey's parameters."
        )


def unit_metres(crs: CRS) -> float:
    """The length of one unit of its coordinates; for a degree, that along a meridian of a round Earth."""
    return crs.axis_info[0].unit_conversion_factor * (6.371e6 if crs.is_geographic else 1)


def near_longitude(longitude: np.ndarray, centre: float) -> np.ndarray:
    """The same meridians, named within half a turn of `centre`, so 181° stays next to 179°."""
    with np.errstate(invalid="ignore"):
        return longitude - 360 * np.round((longitude - centre) / 360)


def settle_crs(own: CRS | None, given: str | CRS | None, path: str) -> CRS:
    """A file's horizontal CRS. `given` stands in where it has none, or only a placeholder.

    As text, `given` is the recipe's `crs` key, and the user is told if the file overrules it.
    """
    if own is not None and own.name.casefold().startswith(("undefined", "arbitrary")):
        own = None
    if given is not None and (own is None or own.is_engineering):
        own = CRS(given)
    if own is None:
        raise InputError(
            f"{path} has no CRS. Give it one with the `crs` key, "
            'such as crs = "EPSG:4326" for longitude and latitude or "EPSG:32750" for a UTM zone.'
        )
    own = _horizontal(own)
    if isinstance(given, str) and not own.equals(stated := _horizontal(CRS(given)), ignore_axis_order=True):
        note(
            f"{path} is read in its own CRS, {crs_label(own)}, and not in the recipe's {crs_label(stated)}. "
            "If the file's is wrong, correct it in a GIS; if not, remove the `crs` key."
        )
    return own


def _horizontal(crs: CRS) -> CRS:
    return crs.to_2d() if len(crs.axis_info) > 2 else crs


def utm_code(longitude: float, north: bool) -> int:
    """The EPSG code of the WGS 84 UTM zone that holds a meridian."""
    return (32600 if north else 32700) + int((longitude + 180) // 6) % 60 + 1


def describe_extent(bounds: Bounds, crs: CRS) -> str:
    west, south, east, north = (f"{value:.8g}" for value in bounds)
    return f"x {west} to {east}, y {south} to {north} ({crs_label(crs)})"


def crs_code(crs: CRS) -> str | None:
    """Such as EPSG:32750, if the CRS states one."""
    identifier = crs.to_json_dict().get("id")
    return identifier and f"{identifier['authority']}:{identifier['code']}"


def crs_label(crs: CRS) -> str:
    projection = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    if crs.name.casefold() in ("unnamed", "unknown") and projection:
        return f"custom {projection.method_name}"
    return crs_code(crs) or crs.name
