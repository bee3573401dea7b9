"""One raster file: its metadata, and its cells with every kind of missing value as NaN."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rasterio
from numpy.typing import DTypeLike
from pyproj import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from prospect.errors import InputError
from prospect.gis.crs import settle_crs
from prospect.gis.datasets import files_behind, opened, reading, require_whole
from prospect.gis.fills import CERTAIN, DOUBTFUL, HUGE, is_blended, standing_alone
from prospect.gis.grid import Grid, Window
from prospect.notes import note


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
    padding: tuple[int, float] | None = None  # a band, and its value where every band is missing

    def read(self, window: Window, bands: Sequence[int], dtype: DTypeLike, raw: bool) -> np.ndarray:
        """(bands, height, width) for a window inside the file. `raw` leaves out scale and offset."""
        area = rasterio.windows.Window(window.col, window.row, window.width, window.height)
        chosen = [self.bands[number - 1] for number in bands]
        with opened(self.path) as dataset:
            if len({band.dtype for band in chosen}) > 1:  # a VRT may stack several data types
                return np.concatenate([self.read(window, [number], dtype, raw) for number in bands])
            stored = dataset.read([band.index for band in chosen], window=area)
            with np.errstate(over="ignore"):
                values = stored.astype(dtype, copy=False)
            for band, before, after in zip(chosen, stored, values, strict=True):
                self._blank_missing(band, before, after, doubting=not raw and self.fills is None)
                if not raw and (band.scale, band.offset) != (1, 0):
                    after[:] = after * np.float64(band.scale) + band.offset
            if self.padding:
                number, fill = self.padding
                values[:, dataset.read(self.bands[number - 1].index, window=area) == fill] = np.nan
            if self.alpha:
                values[:, dataset.read(self.alpha, window=area) == 0] = np.nan
            if self.has_mask:
                values[dataset.read_masks([band.index for band in chosen], window=area) == 0] = np.nan
        return values

    def _blank_missing(self, band: Band, stored: np.ndarray, values: np.ndarray, doubting: bool) -> None:
        holes = {}
        for nodata in (band.nodata, *(self.fills or ())):
            if nodata is not None and abs(nodata) < HUGE and (cells := _is_nodata(stored, nodata)).any():
                values[cells], holes[nodata] = np.nan, cells
        if stored.dtype.kind == "u" and (stored.itemsize == 1 or not doubting):
            return
        holes |= self._blank_undeclared(band, stored, values, doubting)
        is_measured = values.dtype == np.float32  # class codes come as float64, and may jump anywhere
        for fill, cells in holes.items() if doubting and is_measured else ():
            if is_blended(values, cells, fill):
                raise InputError(
                    f"{self.path} seems to have been resampled with its fill of {fill:.12g} taken as data: "
                    "the cells beside it lie far toward it. Resample the original with that as nodata, or "
                    "mask those cells in a GIS. If they are real, set `nodata = []`."
                )

    def _blank_undeclared(
        self, band: Band, stored: np.ndarray, values: np.ndarray, doubting: bool
    ) -> dict[float, np.ndarray]:
        """Gives the cells of each fill that was found."""
        holes = {}
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        for fill in CERTAIN + DOUBTFUL * doubting:
            as_read = values.dtype.type(stored.dtype.type(fill) if stored.dtype.kind == "f" else fill)
            if not (lowest <= as_read <= highest and (cells := values == as_read).any()):
                continue
            if fill in CERTAIN or fill in self._lone_fills[band.index]:
                held = fill if stored.dtype.kind == "f" else stored[cells][0].item()
                self._note_fill(f"{held:.12g}", fill in CERTAIN)
                values[cells], holes[held] = np.nan, cells
        if lowest <= -HUGE or highest >= HUGE:
            values[np.abs(values) >= HUGE] = np.nan
            if band.nodata is None or not abs(band.nodata) >= HUGE:
                self._note_fill("values beyond ±1e18", True)
        return holes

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

    def _note_fill(self, fill: str, certain: bool) -> None:
        told = f"{self.path} holds {fill} without declaring it as nodata; those cells are treated as missing."
        note(told if certain else f"{told} If they are data, set `nodata = []`.")


def _is_nodata(stored: np.ndarray, nodata: float) -> np.ndarray:
    if stored.dtype.kind != "f" or (float(nodata).is_integer() and abs(nodata) < 1e6):
        return stored == nodata
    slack = abs(nodata) * 5e-6  # headers often keep only six digits of it
    return (stored >= nodata - slack) & (stored <= nodata + slack)


def _alpha_band(dataset: rasterio.DatasetReader) -> int | None:
    """GDAL labels the fourth of four byte bands alpha by default, even when it is the near infrared."""
    if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
        return None
    if not re.search("^$|alpha|mask", dataset.descriptions[-1] or "", re.IGNORECASE):
        return None
    for sixteenths in (8, 4, 12, 1, 15):  # until a row that is not all fill
        row = rasterio.windows.Window(0, dataset.height * sixteenths // 16, dataset.width, 1)
        if (seen := dataset.read(dataset.count, window=row)).any():
            break
    return None if ((seen > 0) & (seen < 255)).sum() > (seen >= 255).sum() else dataset.count


def open_file(path: str, crs: str | CRS | None = None) -> RasterFile:
    """Read a raster's metadata. `crs` stands in when the file has none."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), opened(path) as dataset:
        if dataset.count == 0:
            names = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
            raise InputError(f"{path} holds several rasters. Set `path` to one of: {', '.join(names)}")
        if dataset.transform.is_identity or dataset.transform.is_degenerate:
            raise InputError(
                f"{path} is not georeferenced. Georeference it in a GIS and save it as a GeoTIFF."
            )
        if dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds complex numbers. Save their amplitude as a GeoTIFF and use that.")
        require_whole(dataset, path)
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
        return RasterFile(path, grid, bands, has_mask, alpha, tuple(files_behind(dataset, {})))
