"""One scene: where its bands are, and how their stored values become reflectance."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numba import njit

from prospect.evidence.imagery.delivery import on_disk
from prospect.evidence.imagery.masks import quality_table
from prospect.gis.grid import Grid, Window
from prospect.gis.raster_file import Band
from prospect.gis.rasters import Raster, open_raster

# Where reflectance was measured. A picture stretched for display holds none.
Level = Literal["surface", "top of atmosphere", "unknown", "stretched"]
Scaling = Literal["given", "metadata", "unknown"]  # only given gains and offsets are beyond doubt


class Source(NamedTuple):
    raster: Raster
    band: int = 1
    gain: float = 1.0
    offset: float = 0.0

    @property
    def stored(self) -> Band:
        return self.raster.bands[self.band - 1]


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
    metadata: str | None = None  # the file that describes it
    quality: Quality | None = None
    saturation: Quality | None = None
    date: str | None = None
    cloud_cover: float | None = None  # per cent, by its metadata
    scaling: Scaling = "metadata"
    ceiling: float = math.inf  # stored values above it are saturated
    lacks: str = ""  # why bands that the sensor has are missing
    facts: dict = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """What is read, the metadata first."""
        rasters = (each.raster for each in (*self.sources.values(), self.quality, self.saturation) if each)
        names = (name for raster in rasters for name in raster.files_read)
        return [on_disk(name) for name in (self.metadata, *names) if name]

    @property
    def striped(self) -> bool:
        """Whether it may have the gaps that Landsat 7 has left since its scan line corrector failed."""
        return self.sensor == "etm" and (self.date is None or self.date >= "2003-05-31")

    @cached_property
    def raster(self) -> Raster:
        """The band with the largest cells, on which the scene is worked."""
        rasters = (source.raster for source in self.sources.values())
        return max(rasters, key=lambda raster: round(raster.files[0].grid.cell_metres, 2))

    @cached_property
    def grid(self) -> Grid:
        return self.raster.grid

    def with_factors(self, gains: Iterable[float], offsets: Iterable[float]) -> Scene:
        factors = zip(self.sources.items(), map(float, gains), map(float, offsets), strict=True)
        sources = {role: old._replace(gain=gain, offset=offset) for (role, old), gain, offset in factors}
        return replace(self, sources=sources)

    def ceilings(self, roles: Sequence[str]) -> list[float]:
        """The reflectance at which each band is saturated."""
        return [self.ceiling * self.sources[role].gain + self.sources[role].offset for role in roles]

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
        flags = np.zeros(window.shape, np.uint16)
        for raster, scheme, bands in filter(None, (self.quality, self.saturation)):
            _look_up(
                raster.read(self.grid, window, bands, classes=True, raw=True), quality_table(scheme), flags
            )
        return flags


def sunlight(elevation: float, day: str | None = None) -> float:
    """The share of the sun's irradiance that reaches level ground. With a day, its distance counts too."""
    if not elevation > 0:
        raise ValueError("it was taken at night")
    angle = 2 * math.pi * (date.fromisoformat(day).timetuple().tm_yday - 4) / 365.25 if day else math.pi / 2
    return math.sin(math.radians(elevation)) / (1 - 0.01672 * math.cos(angle)) ** 2


@njit(cache=True, nogil=True)
def _calibrate(bands: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> None:
    for band in range(len(bands)):
        cells, gain, offset = bands[band], gains[band], offsets[band]
        for cell in range(len(cells)):
            cells[cell] = cells[cell] * gain + offset


@njit(cache=True, nogil=True)
def _look_up(stored: np.ndarray, table: np.ndarray, flags: np.ndarray) -> None:
    for row in range(stored.shape[1]):
        for col in range(stored.shape[2]):
            value = 0
            for band in range(len(stored)):
                if not np.isnan(stored[band, row, col]):
                    value |= int(stored[band, row, col]) << band
            flags[row, col] |= table[value & 0xFFFF]


def open_bands(paths: Sequence[str], crs: str | None) -> Raster:
    """Zero is every provider's fill, often undeclared. It must be missing before any resampling."""
    raster = open_raster(paths, crs)
    return raster if all(band.nodata == 0 for band in raster.bands) else raster.with_fills([0])
