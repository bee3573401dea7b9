"""Features from any vector format or table of points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.columns import coordinate_pairs, find_column
from prospect.gis.geometry import onto_grid, repaired, unwrapped
from prospect.gis.grid import Grid, crs_label, settle_crs
from prospect.gis.numerals import coordinates
from prospect.gis.overlap import explain_miss
from prospect.gis.paths import expand, suffix
from prospect.gis.raster_file import holds_raster
from prospect.gis.tables import is_table, read_table
from prospect.gis.vector_file import CONTAINERS, VECTORS, companion_files, layer_names, read_layer
from prospect.gis.where import keep_rows

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

__all__ = ["companion_files", "is_raster", "read_features", "read_native", "require_overlap"]

RASTERS = {".tif", ".tiff", ".img", ".ers", ".asc", ".grd", ".nc", ".jp2", ".bil", ".bsq", ".adf", ".hgt"}


def is_raster(path: str) -> bool:
    """Whether the file holds a raster. A container that holds features too counts as a vector file."""
    if suffix(path) in RASTERS:
        return True
    if suffix(path) in VECTORS or is_table(path):
        return False
    path = expand(path)[0]
    try:
        return not layer_names(path)
    except InputError:
        return suffix(path) not in CONTAINERS or holds_raster(path)


def read_native(
    path: str,
    *,
    crs: str | CRS | None = None,
    where: str | None = None,
    layer: str | None = None,
    x: str | None = None,
    y: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = (),
) -> GeoDataFrame:
    """Valid 2-D features in the file's own CRS; `crs` stands in when it has none.

    The index is the row or feature number that the user sees. `columns=None` keeps every column.
    `attrs["unplaced"]` lists the rows that were dropped for having no geometry or coordinates.
    """
    from geopandas import GeoDataFrame

    path = _one_file(str(path))
    if is_table(path):
        table = read_table(path, layer=layer, encoding=encoding, expected=(x, y) if x and y else ())
        shapes, own = None, None
    else:
        table, shapes, own = read_layer(
            path, layer, encoding, attributes=columns is None or bool(columns or where)
        )
    if table.index.empty:
        raise InputError(f"{path} holds no features. Check that it is the right file and layer.")
    system = _system(own, crs, shapes, path)
    kept = keep_rows(table, where, path) if where else table
    found = _points(kept, x, y, system, path) if shapes is None else shapes[table.index.isin(kept.index)]
    found = repaired(unwrapped(found) if system.is_geographic else found)
    placed = ~shapely.is_missing(found)
    if not placed.any():
        raise InputError(f"{path}: none of its {len(kept)} rows has a geometry or coordinates.")
    if columns is not None:
        kept = kept[[find_column(name, kept.columns, path) for name in dict.fromkeys(columns)]]
        kept = kept.set_axis(list(dict.fromkeys(columns)), axis=1)
    kept = kept.loc[:, ~kept.columns.duplicated() & (kept.columns != "geometry")]
    frame = GeoDataFrame(kept[placed], geometry=found[placed], crs=system)
    frame.attrs["unplaced"] = kept.index[~placed].tolist()
    frame.attrs["crs"] = crs_label(system)
    return frame


def read_features(path: str, grid: Grid, **keys: Any) -> GeoDataFrame:
    """`read_native`, with the same keys, in the grid's CRS.

    Features too far away to be projected are dropped and listed in `attrs["distant"]`.
    """
    native = read_native(path, **keys)
    shapes = native.geometry.to_numpy()
    moved = onto_grid(shapes, native.crs, grid)
    near = ~shapely.is_missing(moved)
    points = shapely.get_coordinates(shapes)
    bounds, points = tuple(native.total_bounds), points[:: len(points) // 200 + 1]
    if not near.any():
        raise InputError(explain_miss(path, bounds, native.crs, points, grid))
    frame = native[near].set_crs(grid.crs, allow_override=True).set_geometry(moved[near], crs=grid.crs)
    origin = bounds, native.crs.srs, points.tobytes()  # to explain a miss; pandas cannot compare arrays here
    frame.attrs = {**native.attrs, "distant": native.index[~near].tolist(), "origin": origin}
    return frame


def require_overlap(frame: GeoDataFrame, grid: Grid, path: str, margin: float = 0.0) -> None:
    """Refuse features from `read_features` if none comes within `margin` metres of the grid."""
    cells = int(np.ceil(margin / min(grid.cell_size)))
    ground = grid.part(grid.whole.padded(cells)).polygon()
    shapely.prepare(ground)
    shapes = frame.geometry.to_numpy()
    if not shapely.intersects(ground, shapes).any():
        own = tuple(frame.total_bounds), grid.crs.srs, shapely.get_coordinates(shapes).tobytes()
        bounds, crs, points = frame.attrs.get("origin", own)
        raise InputError(explain_miss(path, bounds, CRS(crs), np.frombuffer(points).reshape(-1, 2), grid))


def _one_file(path: str) -> str:
    first, *others = expand(path)
    if others:
        raise InputError(f"{path} matches {len(others) + 1} files. Name one, or merge them in a GIS.")
    return first


def _system(own: CRS | None, given: str | CRS | None, shapes: np.ndarray | None, path: str) -> CRS:
    # GDAL calls any GeoJSON that names no CRS longitude and latitude, even if it is in metres.
    if own and given and own.is_geographic and np.abs(shapely.get_coordinates(shapes)).max(initial=0) > 720:
        own = None
    return settle_crs(own, given, path)


def _points(table: DataFrame, x: str | None, y: str | None, crs: CRS, path: str) -> np.ndarray:
    names = [name and find_column(name, table.columns, path) for name in (x, y)]
    if not all(names):
        pairs = [
            p
            for p in coordinate_pairs(table.columns)
            if names[0] in (None, p[0]) and names[1] in (None, p[1])
        ]
        pairs = [pair for pair in pairs if pair[2] == crs.is_geographic] or pairs
        if len(pairs) != 1:
            raise InputError(
                f"{path} has {'several pairs of' if pairs else 'no usual'} coordinate columns. "
                f"Name them with the `x` and `y` keys. Its columns: {', '.join(table.columns[:40])}."
            )
        names = list(pairs[0][:2])
    east, north = (
        coordinates(table[find_column(str(n), table.columns, path)], path).to_numpy() for n in names
    )
    points = shapely.points(east, north)
    points[(east == 0) & (north == 0) & crs.is_geographic] = None  # how databases write "unknown"
    return points
