"""Cloud-optimised GeoTIFFs, written a window at a time."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import RasterioError

from prospect.gis.grid import Grid, Window

Colour = tuple[int, int, int]
_TRAILER = 4  # bytes that a COG repeats after each block


@dataclass(frozen=True)
class BandInfo:
    description: str
    unit: str = ""
    classes: dict[int, tuple[str, Colour]] = field(default_factory=dict)  # by cell value
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def storage(self) -> tuple[str, float]:
        """The data type and its nodata value."""
        if not self.classes:
            return "float32", np.nan
        return ("uint8", 255) if max(self.classes) < 255 else ("uint16", 65535)


def write_cog(
    path: Path, grid: Grid, band: BandInfo, pieces: Iterable[tuple[Window, np.ndarray]], threads: int = 1
) -> None:
    """Write float pieces, with NaN for nodata. Cells that no piece covers are nodata too."""
    dtype, nodata = band.storage
    plain = path.with_name(f"{path.stem}.plain.tif")  # GDAL makes a COG only as a copy
    profile = {
        "crs": grid.crs.to_wkt(),
        "transform": grid.transform,
        "height": grid.height,
        "width": grid.width,
    }
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "if_safer"}
    statistics = _Statistics()

    def prepared(window: Window, values: np.ndarray) -> tuple[Window, np.ndarray]:
        statistics.add(values)
        return window, np.where(np.isnan(values), np.float32(nodata), values).astype(
            dtype
        ) if band.classes else values

    with rasterio.Env(GDAL_CACHEMAX=128 * 2**20, GDAL_NUM_THREADS=str(threads), GDAL_PAM_ENABLED=False):
        with rasterio.open(
            plain, "w", "GTiff", count=1, dtype=dtype, nodata=nodata, **profile, **layout
        ) as file:
            for window, stored in _one_ahead(starmap(prepared, pieces)):
                file.write(stored, 1, window=((window.row, window.row + window.height), _columns(window)))
            _describe(file, band, statistics.tags(grid.height * grid.width))
            file.build_overviews(_overview_factors(grid), _resampling(band))
        _require_whole(plain, grid, 0)  # or blocks lost while the disk was full would be copied as nodata
        options = {"compress": "deflate", "level": 1, "predictor": "no" if band.classes else "yes"}
        rasterio.shutil.copy(plain, path, driver="COG", bigtiff="if_safer", num_threads=threads, **options)
    _require_whole(path, grid, _TRAILER)
    plain.unlink()


def _one_ahead(pieces: Iterator[tuple[Window, np.ndarray]]) -> Iterator[tuple[Window, np.ndarray]]:
    """The next piece is made while this one is written."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while piece := coming.result():
            coming = pool.submit(next, pieces, None)
            yield piece


def _require_whole(path: Path, grid: Grid, trailer: int) -> None:
    """GDAL writes the last blocks as it closes a file, and does not say if they did not fit on the disk."""
    levels = None, *range(len(_overview_factors(grid)))
    with suppress(RasterioError):
        spans = [span for level in levels for span in _block_spans(path, level)]
        if np.all(spans) and np.sum(spans, axis=1).max() + trailer <= path.stat().st_size:
            return
    raise OSError(errno.ENOSPC, "No space left on device", str(path))


def _block_spans(path: Path, overview: int | None) -> list[list[int]]:
    """Each block's offset and size, which are zero if it was never written."""
    with rasterio.open(path, **{} if overview is None else {"overview_level": overview}) as file:
        return [
            [
                int(file.get_tag_item(f"BLOCK_{item}_{col}_{row}", "TIFF", 1) or 0)
                for item in ("OFFSET", "SIZE")
            ]
            for (row, col), _ in file.block_windows(1)
        ]


def _columns(window: Window) -> tuple[int, int]:
    return window.col, window.col + window.width


def _overview_factors(grid: Grid) -> Sequence[int]:
    return [2**level for level in range(1, 20) if max(grid.shape) > 128 * 2**level]


def _resampling(band: BandInfo) -> rasterio.enums.Resampling:
    """An average of class codes would invent classes."""
    return rasterio.enums.Resampling["nearest" if band.classes else "average"]


def _describe(file: rasterio.io.DatasetWriter, band: BandInfo, statistics: dict[str, str]) -> None:
    file.set_band_description(1, band.description)
    file.set_band_unit(1, band.unit)
    file.update_tags(**band.tags)
    file.update_tags(1, **statistics, **{f"CLASS_{code}": name for code, (name, _) in band.classes.items()})
    if band.classes:
        file.write_colormap(1, {code: (*colour, 255) for code, (_, colour) in band.classes.items()})


class _Statistics:
    """Stored in the file, so that a GIS can stretch it without a scan."""

    def __init__(self) -> None:
        self.count, self.mean, self.squares, self.least, self.most = 0, 0.0, 0.0, np.inf, -np.inf

    def add(self, values: np.ndarray) -> None:
        values = values[~np.isnan(values)]
        if values.size:
            mean, total = float(values.mean()), self.count + values.size
            self.squares += float(values.var()) * values.size
            self.squares += (mean - self.mean) ** 2 * self.count * values.size / total
            self.mean += (mean - self.mean) * values.size / total
            self.count, self.least, self.most = (
                total,
                min(self.least, values.min()),
                max(self.most, values.max()),
            )

    def tags(self, cells: int) -> dict[str, str]:
        if not self.count:
            return {}
        spread, valid = (self.squares / self.count) ** 0.5, 100 * self.count / cells
        names = "MINIMUM", "MAXIMUM", "MEAN", "STDDEV", "VALID_PERCENT"
        figures = self.least, self.most, self.mean, spread, valid
        return {f"STATISTICS_{name}": f"{figure:.9g}" for name, figure in zip(names, figures, strict=True)}
