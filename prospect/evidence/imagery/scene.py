"""One scene: where its bands are, and how their stored values become reflectance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numba import njit

from prospect.evidence.imagery.masks import quality_table
from prospect.gis.grid import Grid, Window
from prospect.gis.raster_file import RasterFile
from prospect.gis.rasters import Raster, open_raster

# What gain and offset lead to: reflectance at the ground, the same above the haze, or unknown units.
Level = Literal["surface", "top of atmosphere", "unknown"]


class Source(NamedTuple):
    raster: Raster
    band: int = 1
    gain: float = 1.0
    offset: float = 0.0


class Quality(NamedTuple):
    raster: Raster
    scheme: str
    bands: tuple[int, ...] = (1,)  # several bands hold one bit each


@dataclass(frozen=True)
class Scene:
    name: str
    sensor: str
    level: Level
    sources: dict[str, Source]  # by role
    files: tuple[str, ...]
    quality: Quality | None = None
    date: str | None = None  # unknown for a plain file
    lacks: str = ""  # why bands that the sensor has are missing
    facts: dict = field(default_factory=dict)

    @cached_property
    def raster(self) -> Raster:
        """The band with the largest cells, on which the scene is worked."""
        rasters = (source.raster for source in self.sources.values())
        return max(rasters, key=lambda raster: round(raster.files[0].grid.cell_metres, 2))

    @cached_property
    def grid(self) -> Grid:
        return self.raster.grid

    def rescaled(self, roles: Sequence[str], gains: np.ndarray, offsets: np.ndarray) -> Scene:
        """The scene whose values in these bands are this one's × gain + offset."""
        sources = dict(self.sources)
        for role, gain, offset in zip(roles, gains.tolist(), offsets.tolist(), strict=True):
            old = sources[role]
            sources[role] = old._replace(gain=old.gain * gain, offset=old.offset * gain + offset)
        return replace(self, sources=sources)

    def reflectance(self, window: Window, roles: Sequence[str]) -> np.ndarray:
        """(roles, height, width) on the scene's own grid, with NaN for fill."""
        sources = [self.sources[role] for role in roles]
        runs = [list(run) for _, run in groupby(sources, lambda source: id(source.raster))]
        parts = [run[0].raster.read(self.grid, window, [each.band for each in run], raw=True) for run in runs]
        bands = np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
        gains, offsets = np.array([(source.gain, source.offset) for source in sources], np.float32).T.copy()
        _calibrate(bands.reshape(len(roles), -1), gains, offsets)
        return bands

    def flags(self, window: Window) -> np.ndarray:
        """The reason bits that the provider set."""
        if self.quality is None:
            return np.zeros(window.shape, np.uint16)
        raster, scheme, bands = self.quality
        return _look_up(raster.read(self.grid, window, bands, classes=True, raw=True), quality_table(scheme))


@njit(cache=True, nogil=True)
def _calibrate(bands: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> None:
    for band in range(len(bands)):
        cells, gain, offset, blank = bands[band], gains[band], offsets[band], np.float32(np.nan)
        for cell in range(len(cells)):
            cells[cell] = cells[cell] * gain + offset if cells[cell] != 0 else blank


@njit(cache=True, nogil=True)
def _look_up(stored: np.ndarray, table: np.ndarray) -> np.ndarray:
    flags = np.empty(stored.shape[1:], np.uint16)
    for row in range(stored.shape[1]):
        for col in range(stored.shape[2]):
            value = 0
            for band in range(len(stored)):
                if not np.isnan(stored[band, row, col]):
                    value |= int(stored[band, row, col]) << band
            flags[row, col] = table[value & 0xFFFF]
    return flags


def open_bands(paths: Sequence[str], crs: str | None) -> Raster:
    """Zero is every provider's fill, often undeclared. It must be missing before any resampling."""

    def declared(file: RasterFile) -> RasterFile:
        return replace(file, bands=tuple(replace(band, nodata=band.nodata or 0) for band in file.bands))

    raster = open_raster(paths, crs)
    sheets = (
        replace(sheet, placed=[(place, declared(file)) for place, file in sheet.placed])
        for sheet in raster.sheets
    )
    return Raster(tuple(map(declared, raster.files)), tuple(sheets))


def files_of(rasters: Sequence[Raster]) -> tuple[str, ...]:
    return tuple(name for raster in rasters for file in raster.files for name in file.files or [file.path])
