"""Where the rows of a table are: from coordinate columns, or from geometries written as text."""

import re

import numpy as np
import shapely
from pandas import DataFrame, Series
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.columns import coordinate_pairs, find_column, folded
from prospect.gis.numerals import coordinates

_ZONES_APART = 4  # a `zone` column with other numbers holds something else, such as ore zones


def table_shapes(table: DataFrame, x: str | None, y: str | None, crs: CRS, path: str) -> np.ndarray:
    names = [name and find_column(name, table.columns, path) for name in (x, y)]
    if not all(names):
        pairs = [
            p
            for p in coordinate_pairs(table.columns)
            if names[0] in (None, p[0]) and names[1] in (None, p[1])
        ]
        pairs = [pair for pair in pairs if pair[2] == crs.is_geographic] or pairs
        if not any(names) and (column := _wkt_column(table, any_name=not pairs)) is not None:
            return _from_wkt(column, path)
        if len(pairs) != 1:
            raise InputError(
                f"{path} has {'several pairs of' if pairs else 'no usual'} coordinate columns. "
                f"Name them with the `x` and `y` keys. Its columns: {', '.join(table.columns[:40])}."
            )
        names = list(pairs[0][:2])
    _require_one_zone(table, crs, path)
    east, north = (
        coordinates(table[find_column(str(n), table.columns, path)], path).to_numpy() for n in names
    )
    points = shapely.points(east, north)
    points[(east == 0) & (north == 0) & crs.is_geographic] = None  # how databases write "unknown"
    return points


def is_zone_column(name: str) -> bool:
    return bool(
        re.fullmatch(
            r"((utm|mga|amg|gda|agd|wgs|nad|map|grid)\d*)*(zone|zona|huso|fuso)(no|number)?", folded(name)
        )
    )


def _require_one_zone(table: DataFrame, crs: CRS, path: str) -> None:
    """Rows from the next UTM zone have plausible eastings, and would land in this one."""
    if not (own := re.search(r"zone[ _]?(\d\d?)", f"{crs.name} zone {crs.utm_zone}", re.IGNORECASE)):
        return
    for name, column in table.items():
        if is_zone_column(str(name)):
            zones = column.dropna().astype("string").str.extract(r"(\d+)\D*$", expand=False).astype(float)
            away = (zones[zones.between(1, 60)] - int(own[1])).abs()
            if away.le(_ZONES_APART).sum() > len(zones) / 2 and away.any():
                raise InputError(
                    f"{path}: column '{name}' puts row {away.idxmax()} in zone {zones[away.idxmax()]:g}, "
                    f"but `crs` is zone {own[1]}. Keep one zone with `where`, correct `crs`, or use "
                    "longitude and latitude."
                )


def _wkt_column(table: DataFrame, any_name: bool) -> Series | None:
    """A column of geometries as text. Beside coordinates, only a GIS's own, of lines or polygons, counts."""
    kinds = "LINESTRING|POLYGON|GEOMETRYCOLLECTION" + "|POINT" * any_name
    for name, column in table.select_dtypes(["object", "string"]).items():
        if not (any_name or re.fullmatch("wkt|wktgeom|(the)?geom(etry)?|shape", folded(name))):
            continue
        if column.dropna().head(1).astype("string").str.match(rf"(?i)(MULTI)?({kinds}) ?Z?M? ?\(").any():
            return column
    return None


def _from_wkt(column: Series, path: str) -> np.ndarray:
    texts = column.astype("string").to_numpy(object, na_value=None)
    shapes = shapely.from_wkt(texts, on_invalid="ignore")
    if (unread := column.index[shapely.is_missing(shapes) & column.notna().to_numpy()]).size:
        raise InputError(
            f"{path}: column '{column.name}', row {unread[0]}, is not a geometry in WKT. "
            "A spreadsheet cuts long cells short, so save the layer as a GeoPackage."
        )
    return shapes
