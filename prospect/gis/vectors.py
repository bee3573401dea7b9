"""Features from any vector format or table of points."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.columns import coordinate_pairs, find_column
from prospect.gis.geometry import onto_grid, repaired, unwrapped
from prospect.gis.grid import Grid
from prospect.gis.numerals import coordinates
from prospect.gis.overlap import explain_miss
from prospect.gis.paths import expand, is_local, suffix
from prospect.gis.tables import choose_layer, is_table, read_table
from prospect.gis.where import keep_rows

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

VECTORS = {".shp", ".geojson", ".json", ".geojsonl", ".kml", ".kmz", ".gml", ".fgb", ".mif", ".dxf", ".gpx"}
RASTERS = {".tif", ".tiff", ".img", ".ers", ".asc", ".grd", ".nc", ".jp2", ".bil", ".bsq", ".adf", ".hgt"}
_SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
}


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
        return suffix(path) not in (".gpkg", ".gdb", ".tab", ".sqlite")


def companion_files(path: str) -> list[str]:
    """Every file whose content makes up this input, itself included."""
    file = Path(path)
    if not is_local(path) or not file.exists():
        return [path]
    if file.is_dir():
        return sorted(str(each) for each in file.rglob("*") if each.is_file() and each.suffix != ".lock")
    names = {(file.stem + ending).casefold() for ending in _SIDECARS.get(suffix(path), ())}
    names.add(f"{file.name}-wal".casefold())
    beside = (each for each in file.parent.iterdir() if each.name.casefold() in names)
    return [path, *sorted(str(each) for each in beside if each.stat().st_size)]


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
        table, shapes, own = _read_layer(path, layer, encoding, attributes=columns != () or bool(where))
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
    origin = tuple(native.total_bounds), native.crs.srs, points[:: len(points) // 200 + 1].copy()
    if not near.any():
        raise InputError(explain_miss(path, origin[0], native.crs, origin[2], grid))
    frame = native[near].set_crs(grid.crs, allow_override=True).set_geometry(moved[near], crs=grid.crs)
    frame.attrs = {**native.attrs, "distant": native.index[~near].tolist(), "origin": _Origin(*origin)}
    return frame


class _Origin:
    """Where features lay in their own CRS, kept to explain why they miss the grid."""

    def __init__(self, bounds: tuple, crs: str, points: np.ndarray) -> None:
        self.bounds, self.crs, self.points = bounds, crs, points


def require_overlap(frame: GeoDataFrame, grid: Grid, path: str, margin: float = 0.0) -> None:
    """Refuse features from `read_features` if none comes within `margin` metres of the grid."""
    cells = int(np.ceil(margin / min(grid.cell_size)))
    ground = shapely.Polygon(np.column_stack(grid.part(grid.whole.padded(cells)).outline()))
    shapely.prepare(ground)
    shapes = frame.geometry.to_numpy()
    if not shapely.intersects(ground, shapes).any():
        own = _Origin(tuple(frame.total_bounds), grid.crs.srs, shapely.get_coordinates(shapes))
        origin = frame.attrs.get("origin", own)
        raise InputError(explain_miss(path, origin.bounds, CRS(origin.crs), origin.points, grid))


def _one_file(path: str) -> str:
    first, *others = expand(path)
    if others:
        raise InputError(f"{path} matches {len(others) + 1} files. Name one, or merge them in a GIS.")
    return first


def _unreadable(path: str, error: Exception) -> InputError:
    cause = str(error).partition("; It might help")[0]
    return InputError(
        f"{path} cannot be read as a vector file ({cause}). If it is damaged or incomplete, copy it again; "
        "a shapefile needs its .shx and .dbf beside it."
    )


def _sources(path: str) -> list[str]:
    """The names under which GDAL opens the file. It does not look into an archive's folders itself."""
    if suffix(path) != ".zip" or not is_local(path):
        return [path]
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    inner = {name.partition(".gdb/")[0] + ".gdb" if ".gdb/" in name else name for name in members}
    return [
        f"/vsizip/{path}/{name}"
        for name in sorted(inner)
        if suffix(name) in VECTORS | {".gpkg", ".gdb", ".tab"}
    ]


def layer_names(path: str) -> dict[str, str]:
    """Each layer with geometry, and the name under which GDAL opens its file."""
    import pyogrio

    try:
        return {
            name: source for source in _sources(path) for name, kind in pyogrio.list_layers(source) if kind
        }
    except (RuntimeError, OSError, zipfile.BadZipFile) as error:
        raise _unreadable(path, error) from None


def _read_layer(
    path: str, layer: str | None, encoding: str | None, attributes: bool
) -> tuple[DataFrame, np.ndarray, CRS | None]:
    import pyogrio

    with warnings.catch_warnings(action="ignore"):  # about measures and winding order, which do not matter
        if not (layers := layer_names(path)):
            raise InputError(f"{path} holds no layer with geometry. Check that it is the right file.")
        name = choose_layer(list(layers), layer, path)
        try:
            frame = pyogrio.read_dataframe(
                layers[name],
                layer=name,
                encoding=encoding,
                columns=None if attributes else [],
                force_2d=True,
                fid_as_index=True,
                on_invalid="fix",
            )
        except (UnicodeError, LookupError):
            raise InputError(
                f"{path} has text in another encoding. Name it with the `encoding` key, "
                'such as encoding = "cp1252" or "gbk".'
            ) from None
        except (RuntimeError, ValueError) as error:
            raise _unreadable(path, error) from None
    if suffix(layers[name]) not in (".gpkg", ".gdb"):  # only these show their own numbers in a GIS
        frame.index = np.arange(1, len(frame) + 1)
    return frame.drop(columns=frame.geometry.name).rename_axis(None), frame.geometry.to_numpy(), frame.crs


def _system(own: CRS | None, given: str | CRS | None, shapes: np.ndarray | None, path: str) -> CRS:
    if own is not None and own.name.lower().startswith("undefined"):  # a GeoPackage's way to have none
        own = None
    # GDAL calls any GeoJSON that names no CRS longitude and latitude, even if it is in metres.
    if own and given and own.is_geographic and np.abs(shapely.get_coordinates(shapes)).max(initial=0) > 720:
        own = None
    if own is None and given is None:
        raise InputError(
            f"{path} has no CRS. Give it one with the `crs` key, "
            'such as crs = "EPSG:4326" for longitude and latitude or "EPSG:32750" for a UTM zone.'
        )
    system = own or CRS(given)
    return system.to_2d() if len(system.axis_info) > 2 else system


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
