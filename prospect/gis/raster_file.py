"""One raster file: its metadata, and its cells with every kind of missing value as NaN."""

import math
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import DTypeLike
from pyproj import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import MemoryFile

from prospect.errors import InputError
from prospect.gis.crs import settle_crs
from prospect.gis.fills import CERTAIN, DOUBTFUL, HUGE, standing_alone
from prospect.gis.grid import Grid, Window
from prospect.gis.paths import REMOTE_SETTINGS, is_local, suffix, without_query
from prospect.gis.truncation import count_words, cut_short
from prospect.notes import note

_OPEN_AT_ONCE = 32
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
def _opened(path: str) -> Iterator[rasterio.DatasetReader]:
    with ExitStack() as stack:
        stack.enter_context(reading())
        datasets = _thread.datasets
        try:
            if path not in datasets:
                if len(datasets) >= _OPEN_AT_ONCE:
                    datasets.pop(next(iter(datasets))).close()
                # Cloud guides have users turn this off, and a sidecar's nodata, scale or mask is then lost.
                with rasterio.Env(**{"GDAL_DISABLE_READDIR_ON_OPEN": False} if is_local(path) else {}):
                    datasets[path] = rasterio.open(path)
                    datasets[path].mask_flag_enums  # noqa: B018  (GDAL looks for sidecars on first use)
            yield datasets[path]
        except RasterioError as error:
            raise _unreadable(path, error.__cause__ or error) from None


def _unreadable(path: str, cause: object) -> InputError:
    kind = _PROPRIETARY.get(suffix(path))
    other = f"if it is {kind}, export it as a GeoTIFF" if kind else "if it is no raster, change `kind`"
    return InputError(
        f"{path} cannot be read as a raster ({without_query(str(cause), path)}). "
        f"If it is damaged or was cut short, copy or download it again; {other}."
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
    colour: str  # such as gray, palette or red


@dataclass(frozen=True)
class RasterFile:
    path: str
    grid: Grid
    bands: tuple[Band, ...]  # without the alpha band
    has_mask: bool  # of its own, and not only one that GDAL derives from nodata or alpha
    alpha: int | None
    files: tuple[str, ...]  # everything GDAL reads for it, sidecars too
    fills: tuple[float, ...] | None = None  # what means missing, besides nodata; if None, it is judged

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
                self._blank_missing(band, before, after, doubting=not raw and self.fills is None)
                if not raw and (band.scale, band.offset) != (1, 0):
                    after[:] = after * np.float64(band.scale) + band.offset
            if self.alpha:
                values[:, dataset.read(self.alpha, window=area) == 0] = np.nan
            if self.has_mask:
                values[dataset.read_masks([band.index for band in chosen], window=area) == 0] = np.nan
        return values

    def _blank_missing(self, band: Band, stored: np.ndarray, values: np.ndarray, doubting: bool) -> None:
        for nodata in (band.nodata, *(self.fills or ())):
            if nodata is not None and abs(nodata) < HUGE:
                np.copyto(values, np.nan, where=_is_nodata(stored, nodata))
        if stored.dtype.kind == "u" and (stored.itemsize == 1 or not doubting):
            return
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        for fill in CERTAIN + DOUBTFUL * doubting:
            as_read = values.dtype.type(stored.dtype.type(fill) if stored.dtype.kind == "f" else fill)
            if (
                lowest <= as_read <= highest
                and (fill in CERTAIN or fill in self._lone_fills[band.index])
                and (cells := values == as_read).any()
            ):
                values[cells] = np.nan
                self._note_fill(f"{stored[cells][0] if stored.dtype.kind != 'f' else fill:.12g}")
        if lowest <= -HUGE or highest >= HUGE:
            values[np.abs(values) >= HUGE] = np.nan
            if band.nodata is None or not abs(band.nodata) >= HUGE:
                self._note_fill("values beyond ±1e18")

    @cached_property
    def _lone_fills(self) -> dict[int, list[float]]:
        """Judged from fixed places, so that a cell's value does not depend on the window."""
        sample = self.patches(range(1, len(self.bands) + 1), raw=True)
        return {band.index: standing_alone(own) for band, own in zip(self.bands, sample, strict=True)}

    def patches(self, bands: Sequence[int], raw: bool = False) -> np.ndarray:
        """(bands, patches, rows, columns): small windows from all over the file."""
        sides = [min(side, 64) for side in self.grid.shape]
        rows, cols = (
            np.unique(np.linspace(0, size - side, min(6, size // side + 1)).astype(int)).tolist()
            for size, side in zip(self.grid.shape, sides, strict=True)
        )
        with reading():
            found = [
                self.read(Window(row, col, *sides), bands, np.float32, raw) for row in rows for col in cols
            ]
        return np.stack(found, axis=1)

    def _note_fill(self, fill: str) -> None:
        note(f"{self.path} holds {fill} without declaring it as nodata; those cells are treated as missing.")


def _is_nodata(stored: np.ndarray, nodata: float) -> np.ndarray:
    if stored.dtype.kind != "f" or (float(nodata).is_integer() and abs(nodata) < 1e6):
        return stored == nodata
    slack = abs(nodata) * 5e-6  # headers often keep only six digits of it
    return (stored >= nodata - slack) & (stored <= nodata + slack)


def _alpha_band(dataset: rasterio.DatasetReader) -> int | None:
    """GDAL labels the fourth of four byte bands alpha by default, even when it is the near infrared."""
    if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
        return None
    for sixteenths in (8, 4, 12, 1, 15):  # until a row that is not all fill
        row = rasterio.windows.Window(0, dataset.height * sixteenths // 16, dataset.width, 1)
        if (seen := dataset.read(dataset.count, window=row)).any():
            break
    return None if ((seen > 0) & (seen < 255)).sum() > (seen >= 255).sum() else dataset.count


def _require_whole(dataset: rasterio.DatasetReader, path: str) -> None:
    file, header = dataset.files[0] if dataset.files else path, dataset.tags(ns="ENVI")
    if sign := cut_short(file):
        raise _unreadable(path, sign)
    is_text = dataset.driver in ("AAIGrid", "GSAG", "GRASSASCIIGrid") and is_local(file)
    if is_text and count_words(file) < math.prod(dataset.shape) + _HEADER_WORDS:
        raise _unreadable(path, "it has fewer numbers than cells")
    if dataset.driver == "ENVI" and is_local(file) and header.get("file_compression") != "1":
        cells = math.prod(dataset.shape) * sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        if (size := Path(file).stat().st_size) < (needed := cells + int(header.get("header_offset", 0))):
            raise _unreadable(path, f"it has {size} of its {needed} bytes")


def class_names(path: str) -> dict[float, str]:
    """The names that a class raster gives its codes. rasterio shows GDAL's only by way of a VRT."""
    with _opened(path) as dataset, MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")
        listed = ElementTree.fromstring(copy.read()).iterfind("VRTRasterBand/CategoryNames/Category")
        tags = dataset.tags(1).items()
        names = {float(code): each.text or "" for code, each in enumerate(listed)}
        names |= {float(key[6:]): name for key, name in tags if re.fullmatch(r"CLASS_\d+", key)}
    return {code: name.strip() for code, name in names.items() if name.strip()}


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


def open_file(path: str, crs: str | CRS | None = None) -> RasterFile:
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
        scaling = zip(
            dataset.nodatavals,
            dataset.scales,
            dataset.offsets,
            [c.name for c in dataset.colorinterp],
            strict=True,
        )
        bands = tuple(
            Band(index, description or "", unit or "", dtype, *numbers)
            for (index, description, unit, dtype), numbers in zip(described, scaling, strict=True)
            if index != alpha
        )
        derived = [MaskFlags.all_valid], [MaskFlags.nodata], [MaskFlags.per_dataset, MaskFlags.alpha]
        has_mask = any(flags not in derived for flags in dataset.mask_flag_enums)
        grid = Grid(system, dataset.transform, *dataset.shape)
        return RasterFile(path, grid, bands, has_mask, alpha, tuple(_files_behind(dataset, {})))
