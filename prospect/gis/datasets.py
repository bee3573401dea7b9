"""GDAL's raster datasets: opening them safely, and asking what rasterio does not tell."""

import math
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import rasterio
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from prospect.errors import InputError
from prospect.gis.paths import REMOTE_SETTINGS, is_local, suffix, without_query
from prospect.gis.truncation import count_words, cut_short

_OPEN_AT_ONCE = 32
_TEXT_GRIDS = "AAIGrid", "GSAG", "GRASSASCIIGrid"
_HEADER_WORDS = 9  # the fewest that a text grid starts with
_SETTINGS = REMOTE_SETTINGS | {
    "GDAL_CACHEMAX": 192 * 2**20,
    "GDAL_PAM_ENABLED": True,
    # These short cuts would fill the end of a truncated ERS, BIL or PNG file with zeros.
    "GDAL_ONE_BIG_READ": False,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
}
_PROPRIETARY = {
    ".grd": "a Geosoft grid",
    ".ecw": "an ECW image",
    ".sid": "a MrSID image",
    ".mrr": "a MapInfo raster",
}

_thread = threading.local()

# PostGIS and QGIS point PROJ_LIB at their own proj.db, which rasterio's PROJ would obey and fail to read.
if _bundled := PROJDataFinder().search_wheel():
    set_proj_data_search_path(_bundled)
    os.environ.pop("PROJ_LIB", None)  # every rasterio.Env reads these again
    os.environ.pop("PROJ_DATA", None)


@contextmanager
def reading() -> Iterator[None]:
    """Keep files open on this thread.

    An open file keeps its decoded blocks, so a striped file is decoded once for a row of tiles.
    """
    if hasattr(_thread, "datasets"):
        yield
        return
    with rasterio.Env(**_SETTINGS):
        _thread.datasets = {}
        try:
            yield
        finally:
            for dataset in _thread.datasets.values():
                dataset.close()
            del _thread.datasets


@contextmanager
def opened(path: str) -> Iterator[rasterio.DatasetReader]:
    with reading():
        datasets = _thread.datasets
        try:
            if path not in datasets:
                if "://" in path and suffix(path) in (".nc", ".h5"):
                    raise _not_over_network(path)  # and HDF5 would print the whole URL
                if len(datasets) >= _OPEN_AT_ONCE:
                    datasets.pop(next(iter(datasets))).close()
                # Cloud guides have users turn this off, and a sidecar's nodata, scale or mask is then lost.
                with rasterio.Env(**{"GDAL_DISABLE_READDIR_ON_OPEN": False} if is_local(path) else {}):
                    datasets[path] = rasterio.open(path)
                    datasets[path].mask_flag_enums  # noqa: B018  (GDAL looks for sidecars on first use)
            yield datasets[path]
        except (RasterioError, UnicodeError) as error:  # GDAL's message may quote binary data
            raise _unreadable(path, error.__cause__ or error) from None


def _not_over_network(path: str) -> InputError:
    return InputError(
        f"{path} is in a format that cannot be checked for a lost end over the network. "
        "Download it, or serve it as a GeoTIFF."
    )


def _unreadable(path: str, cause: object) -> InputError:
    kind = _PROPRIETARY.get(suffix(path))
    other = f"if it is {kind}, export it as a GeoTIFF" if kind else "if it is no raster, change `kind`"
    return InputError(
        f"{path} cannot be read as a raster ({without_query(str(cause), path)}). "
        f"If it is damaged or was cut short, copy or download it again; {other}."
    )


def require_whole(dataset: rasterio.DatasetReader, path: str) -> None:
    file, header = dataset.files[0] if dataset.files else path, dataset.tags(ns="ENVI")
    if sign := cut_short(file):
        raise _unreadable(path, sign)
    if "://" in path and dataset.driver in ("ENVI", "netCDF", *_TEXT_GRIDS):
        raise _not_over_network(path)
    if (
        dataset.driver in _TEXT_GRIDS
        and is_local(file)
        and count_words(file) < math.prod(dataset.shape) + _HEADER_WORDS
    ):
        raise _unreadable(path, "it has fewer numbers than cells")
    if dataset.driver == "ENVI" and is_local(file) and header.get("file_compression") != "1":
        cells = math.prod(dataset.shape) * sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        if (size := Path(file).stat().st_size) < (needed := cells + int(header.get("header_offset", 0))):
            raise _unreadable(path, f"it has {size} of its {needed} bytes")


def holds_raster(path: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), opened(path):
            return True
    except InputError:
        return False


def files_behind(dataset: rasterio.DatasetReader, found: dict[str, None]) -> dict[str, None]:
    """GDAL lists a VRT's sources, but not their own sources or headers."""
    names = [name for name in dataset.files if name not in found]
    found |= dict.fromkeys(names)
    for name in names if dataset.driver == "VRT" else ():
        if name != dataset.name and is_local(name) and suffix(name) not in (".tif", ".tiff"):
            with suppress(RasterioError), rasterio.open(name) as source:
                files_behind(source, found)
    return found
