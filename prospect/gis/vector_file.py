"""One vector file as GDAL reads or writes it: its layers, its sidecars and its features."""

from __future__ import annotations

import codecs
import io
import os
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pyproj import CRS

from prospect.errors import InputError
from prospect.gis.columns import clean_cell
from prospect.gis.paths import REMOTE_SETTINGS, is_local, require_unpacked_size, suffix, without_query
from prospect.gis.tables import choose_layer
from prospect.gis.truncation import cut_short

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

CONTAINERS = {".gpkg", ".gdb", ".tab", ".sqlite"}  # these may hold features or rasters
VECTORS = {".shp", ".geojson", ".json", ".geojsonl", ".kml", ".kmz", ".gml", ".fgb", ".mif", ".dxf", ".gpx"}
_SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".dbf": (".cpg",),
    ".mif": (".mid",),
    ".gml": (".xsd", ".gfs"),
}


def companion_files(path: str) -> list[str]:
    """Every file whose content makes up this input, itself included."""
    file = Path(path)
    if not is_local(path) or not file.exists():
        return [path]
    if file.is_dir():
        return sorted(str(each) for each in file.rglob("*") if each.is_file() and each.suffix != ".lock")
    if suffix(path) == ".vrt":  # its sources may be anything, so they are given a name with no fingerprint
        return [path, f"{path} (its sources)"]
    names = {(file.stem + ending).casefold() for ending in _SIDECARS.get(suffix(path), ())}
    names.add(f"{file.name}-wal".casefold())
    beside = (each for each in file.parent.iterdir() if each.name.casefold() in names)
    return [path, *sorted(str(each) for each in beside if each.stat().st_size)]


def _unreadable(path: str, error: object) -> InputError:
    cause = without_query(str(error).partition("; It might help")[0], path)
    return InputError(
        f"{path} cannot be read as a vector file ({cause}). If it is damaged or incomplete, copy it again; "
        "a shapefile needs its .shx and .dbf beside it. If it is a raster, change `kind`."
    )


def _sources(path: str) -> list[str]:
    """The names under which GDAL opens the file. It does not look into an archive's folders itself."""
    if not is_local(path):  # pyogrio misses a zip's extension before a query
        return [
            f"/vsizip/{{/vsicurl/{path}}}" if suffix(path) == ".zip" and path.startswith("http") else path
        ]
    if suffix(path) != ".zip":
        # As a "subfile", pyogrio does not take the name for a URL, and GDAL leaves no .gfs beside a GML.
        return [f"/vsisubfile/0,{path}" if set(path) & set("!;") or suffix(path) == ".gml" else path]
    with zipfile.ZipFile(path) as archive:
        require_unpacked_size(path, archive)
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    inner = {name.partition(".gdb/")[0] + ".gdb" if ".gdb/" in name else name for name in members}
    return [f"/vsizip/{path}/{name}" for name in sorted(inner) if suffix(name) in VECTORS | CONTAINERS]


def layer_names(path: str) -> dict[str, str]:
    """Each layer with geometry, and the name under which GDAL opens its file."""
    import pyogrio

    if not is_local(path):
        pyogrio.set_gdal_config_options(REMOTE_SETTINGS)
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote a URL with its credentials
            return {
                name: source
                for source in _sources(path)
                for name, kind in pyogrio.list_layers(source)
                if kind
            }
    except (RuntimeError, OSError, zipfile.BadZipFile) as error:
        raise _unreadable(path, error) from None


def _require_whole(path: str, features: int) -> None:
    sidecars = companion_files(path)[1:]
    for file in sidecars:  # GDAL would go on without it
        if Path(file).exists() and not os.access(file, os.R_OK):
            raise InputError(f"{file} cannot be read. Check its permissions.")
    if sign := cut_short(path):
        raise _unreadable(path, sign)
    for table in sidecars if suffix(path) == ".mif" else ():
        if features < (rows := len(Path(table).read_bytes().strip().splitlines())):
            raise _unreadable(path, f"it has {features} features for the {rows} rows of its .mid")


def _read(path: str, source: str, encoding: str | None, **choice: object) -> GeoDataFrame:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):  # about measures and winding order
            return pyogrio.read_dataframe(
                source,
                encoding=encoding and codecs.lookup(encoding).name,  # GDAL knows fewer spellings
                force_2d=True,
                fid_as_index=True,
                on_invalid="fix",
                **choice,
            )
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} has text in another encoding. Name it with the `encoding` key, "
            'such as encoding = "cp1252" or "gbk".'
        ) from None
    except (RuntimeError, ValueError) as error:
        raise _unreadable(path, error) from None


def read_attributes(path: str, encoding: str | None) -> DataFrame:
    """A dBase table that stands alone."""
    return _read(path, _sources(path)[0], encoding)


def read_layer(
    path: str, layer: str | None, encoding: str | None, attributes: bool
) -> tuple[DataFrame, np.ndarray, CRS | None]:
    """The attributes, indexed by feature number; the geometries; and the CRS."""
    if not (layers := layer_names(path)):
        raise InputError(f"{path} holds no layer with geometry. Check that it is the right file.")
    name = choose_layer(list(layers), layer, path)
    frame = _read(path, layers[name], encoding, layer=name, columns=None if attributes else [])
    _require_whole(path, len(frame))
    for column in frame.select_dtypes(["object", "string"]):
        frame[column] = frame[column].map(clean_cell)
    if suffix(layers[name]) not in (".gpkg", ".gdb"):  # only these show their own numbers in a GIS
        frame.index = np.arange(1, len(frame) + 1)
    return frame.drop(columns=frame.geometry.name).rename_axis(None), frame.geometry.to_numpy(), frame.crs


def write_geopackage(frame: GeoDataFrame, path: Path, layer: str, geometry_type: str | None = None) -> None:
    """Version 1.2, which older programs open. It is made in memory, so any path and any disk will do."""
    options = {"geometry_type": geometry_type, "dataset_options": {"VERSION": "1.2"}}
    frame.to_file(content := io.BytesIO(), "GPKG", layer=layer, **options)
    path.write_bytes(content.getbuffer())
