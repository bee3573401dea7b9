"""Features from any vector format or table of points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.columns import find_column, folded
from prospect.gis.crs import crs_label, note_unknown_shift, settle_crs, unit_metres
from prospect.gis.datasets import holds_raster
from prospect.gis.geometry import onto_grid, repaired, unwrapped
from prospect.gis.grid import Grid
from prospect.gis.overlap import explain_miss
from prospect.gis.paths import expand, suffix
from prospect.gis.table_shapes import is_zone_column, table_shapes
from prospect.gis.tables import is_table, read_table
from prospect.gis.vector_file import CONTAINERS, VECTORS, companion_files, layer_names, read_layer
from prospect.gis.where import keep_rows

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

RASTERS = {".tif", ".tiff", ".img", ".ers", ".asc", ".grd", ".nc", ".jp2", ".bil", ".bsq", ".adf", ".hgt"}
RASTERS |= {".bip", ".flt", ".gxf", ".rst", ".sdat", ".dem", ".ecw"}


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
    `attrs` has the file's "crs", the "files" that were read, and the "unplaced" rows, which were
    dropped for having no geometry or coordinates.
    """
    from geopandas import GeoDataFrame

    path = _one_file(str(path))
    if is_table(path):
        mentioned = folded(
            " ".join(filter(None, [x, y, where and where.replace('""', '"'), *(columns or ())]))
        )
        table = read_table(
            path,
            layer=layer,
            encoding=encoding,
            expected=(x, y) if x and y else (),
            wanted=lambda name: columns is None or folded(name) in mentioned or is_zone_column(name),
        )
        shapes, own = None, None
    else:
        table, shapes, own = read_layer(
            path, layer, encoding, attributes=columns is None or bool(columns or where)
        )
    if table.index.empty:
        raise InputError(f"{path} holds no features. Check that it is the right file and layer.")
    system = _system(own, crs, shapes, path)
    kept = keep_rows(table, where, path) if where else table
    found = table_shapes(kept, x, y, system, path) if shapes is None else shapes[table.index.isin(kept.index)]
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
    frame.attrs |= {"crs": crs_label(system), "files": companion_files(path)}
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
    note_unknown_shift(path, native.crs, grid.crs)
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


def rounding(frame: GeoDataFrame) -> float:
    """Metres between the values that `read_features` found coordinates rounded to, or 0."""
    _, system, sample = frame.attrs["origin"]
    points = np.frombuffer(sample).reshape(-1, 2)
    for step in 10.0 ** np.arange(5, -4, -1) if np.ptp(points, axis=0).any() else ():
        if np.abs(points / step - np.round(points / step)).max() < 1e-6:
            return step * unit_metres(CRS(system))
    return 0.0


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
