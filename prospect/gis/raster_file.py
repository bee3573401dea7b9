"""One raster file: its metadata, and its cells with every kind of missing value as NaN."""

import math
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import DTypeLike
from pyproj import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from prospect.errors import InputError, without_credentials
from prospect.gis.grid import Grid, Window, settle_crs
from prospect.gis.paths import PATIENCE, is_local, suffix, without_query

UNDECLARED_FILLS = (-9999, -32767, -32768, -99999, -999999)
HUGE = 1e18  # ±3.4e38 and its roundings, Surfer's 1.7e38, Geosoft's -1e32, netCDF's 1e20
_OPEN_AT_ONCE = 32

_thread = threading.local()

# PostGIS and QGIS point PROJ_LIB at their own proj.db, which rasterio's PROJ would obey and fail to read.
if _bundled := PROJDataFinder().search_wheel():
    set_proj_data_search_path(_bundled)
    os.environ.pop("PROJ_LIB", None)  # every rasterio.Env reads these again
    os.environ.pop("PROJ_DATA", None)


@contextmanager
def reading() -> Iterator[set[str]]:
    """Keep files open on this thread, and collect what the user should be told about their cells.

    An open file keeps its decoded blocks, so a striped file is decoded once for a row of tiles.
    """
    if hasattr(_thread, "datasets"):
        yield _thread.notes
        return
    # "One big read" would fill the end of a truncated ERS or BIL file with zeros.
    with rasterio.Env(GDAL_CACHEMAX=192 * 2**20, GDAL_PAM_ENABLED=True, GDAL_ONE_BIG_READ=False, **PATIENCE):
        _thread.datasets, _thread.notes = {}, set()
        try:
            yield _thread.notes
        finally:
            for dataset in _thread.datasets.values():
                dataset.close()
            del _thread.datasets, _thread.notes


@contextmanager
def _opened(path: str) -> Iterator[rasterio.DatasetReader]:
    with ExitStack() as stack:
        stack.enter_context(reading())
        datasets = _thread.datasets
        try:
            if path not in datasets:
                if len(datasets) >= _OPEN_AT_ONCE:
                    datasets.pop(next(iter(datasets))).close()
                datasets[path] = rasterio.open(path)
            yield datasets[path]
        except RasterioError as error:
            raise _unreadable(path, error.__cause__ or error) from None


def _unreadable(path: str, cause: object) -> InputError:
    return InputError(
        f"{path} cannot be read as a raster ({without_query(str(cause), path)}). "
        "If it is damaged or was cut short, copy or download it again; if it is no raster, change `kind`."
    )


@dataclass(frozen=True)
class Band:
    index: int  # from 1, as in GIS programs
    description: str
    unit: str
    dtype: str
    nodata: float | None
    scale: float
    offset: float


@dataclass(frozen=True)
class RasterFile:
    path: str
    grid: Grid
    bands: tuple[Band, ...]  # without the alpha band
    has_mask: bool
    alpha: int | None
    files: tuple[str, ...]  # everything GDAL reads for it, sidecars too

    def read(self, window: Window, bands: Sequence[int], dtype: DTypeLike, raw: bool) -> np.ndarray:
        """(bands, height, width) for a window inside the file. `raw` leaves out scale and offset."""
        area = rasterio.windows.Window(window.col, window.row, window.width, window.height)
        chosen = [self.bands[number - 1] for number in bands]
        with _opened(self.path) as dataset:
            if len({band.dtype for band in chosen}) > 1:  # a VRT may stack several data types
                return np.concatenate([self.read(window, [number], dtype, raw) for number in bands])
            stored = dataset.read([band.index for band in chosen], window=area)
            with np.errstate(over="ignore"):
                values = stored.astype(dtype, copy=False)
            for band, before, after in zip(chosen, stored, values, strict=True):
                self._blank_missing(band, before, after)
                if not raw and (band.scale, band.offset) != (1, 0):
                    after[:] = after * np.float64(band.scale) + band.offset
            if self.alpha:
                values[:, dataset.read(self.alpha, window=area) == 0] = np.nan
            if self.has_mask:
                values[:, dataset.read_masks(1, window=area) == 0] = np.nan
        return values

    def _blank_missing(self, band: Band, stored: np.ndarray, values: np.ndarray) -> None:
        if band.nodata is not None and abs(band.nodata) < HUGE:
            np.copyto(values, np.nan, where=_is_nodata(stored, band.nodata))
        if stored.dtype.kind == "u":
            return
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        for fill in UNDECLARED_FILLS:
            if lowest <= fill and (cells := values == fill).any():
                values[cells] = np.nan
                self._note_fill(str(fill))
        if lowest <= -HUGE or highest >= HUGE:
            values[np.abs(values) >= HUGE] = np.nan
            if band.nodata is None or not abs(band.nodata) >= HUGE:
                self._note_fill("values beyond ±1e18")

    def _note_fill(self, fill: str) -> None:
        note = f"{self.path} holds {fill} without declaring it as nodata; those cells are treated as missing."
        _thread.notes.add(without_credentials(note))


def _is_nodata(stored: np.ndarray, nodata: float) -> np.ndarray:
    if stored.dtype.kind != "f" or (float(nodata).is_integer() and abs(nodata) < 1e6):
        return stored == nodata
    slack = abs(nodata) * 5e-6  # headers often keep only six digits of it
    return (stored >= nodata - slack) & (stored <= nodata + slack)


def _alpha_band(dataset: rasterio.DatasetReader) -> int | None:
    """GDAL labels the fourth of four byte bands alpha by default, even when it is the near infrared."""
    if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
        return None
    middle = rasterio.windows.Window(0, dataset.height // 2, dataset.width, 1)
    seen = dataset.read(dataset.count, window=middle)
    return None if ((seen > 0) & (seen < 255)).sum() > (seen >= 255).sum() else dataset.count


def _require_whole(dataset: rasterio.DatasetReader, path: str) -> None:
    """GDAL reads the missing end of these uncompressed formats as zeros."""
    if dataset.driver not in ("ENVI", "netCDF") or not dataset.files or not is_local(dataset.files[0]):
        return
    file = Path(dataset.files[0])
    with file.open("rb") as stream:
        start = stream.read(3)
    compressed = start != b"CDF" if dataset.driver == "netCDF" else start.startswith(b"\x1f\x8b")
    needed = math.prod(dataset.shape) * sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
    if not compressed and file.stat().st_size < needed:
        raise _unreadable(path, f"it has {file.stat().st_size} bytes but its cells need {needed}")


def holds_raster(path: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), _opened(path):
            return True
    except InputError:
        return False


def _files_behind(dataset: rasterio.DatasetReader, found: dict[str, None]) -> dict[str, None]:
    """GDAL lists a VRT's sources, but not their own sources or headers."""
    names = [name for name in dataset.files if name not in found]
    found |= dict.fromkeys(names)
    for name in names if dataset.driver == "VRT" else ():
        if name != dataset.name and is_local(name) and suffix(name) not in (".tif", ".tiff"):
            with suppress(RasterioError), rasterio.open(name) as source:
                _files_behind(source, found)
    return found


def open_file(path: str, crs: str | None = None) -> RasterFile:
    """Read a raster's metadata. `crs` stands in when the file has none."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), _opened(path) as dataset:
        if dataset.count == 0:
            names = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
            raise InputError(f"{path} holds several rasters. Set `path` to one of: {', '.join(names)}")
        if dataset.transform.is_identity or dataset.transform.is_degenerate:
            raise InputError(
                f"{path} is not georeferenced. Georeference it in a GIS and save it as a GeoTIFF."
            )
        if dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds complex numbers. Save their amplitude as a GeoTIFF and use that.")
        _require_whole(dataset, path)
        system = settle_crs(CRS(dataset.crs.to_wkt(version="WKT2_2019")) if dataset.crs else None, crs, path)
        alpha = _alpha_band(dataset)
        described = zip(dataset.indexes, dataset.descriptions, dataset.units, dataset.dtypes, strict=True)
        scaling = zip(dataset.nodatavals, dataset.scales, dataset.offsets, strict=True)
        bands = tuple(
            Band(index, description or "", unit or "", dtype, *numbers)
            for (index, description, unit, dtype), numbers in zip(described, scaling, strict=True)
            if index != alpha
        )
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        grid = Grid(system, dataset.transform, *dataset.shape)
        return RasterFile(path, grid, bands, has_mask, alpha, tuple(_files_behind(dataset, {})))
