"""Continuous rasters: each band is evidence."""

import numpy as np

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import feature_names
from prospect.evidence.screening import picture_notes, require_tiles, without_padding
from prospect.evidence.sources import attach_raster
from prospect.gis.datasets import reading
from prospect.gis.grid import Grid, Window
from prospect.recipe.schema import SurfaceSpec
from prospect.workers import Workers

MAX_BANDS = 250


class Surface(Layer):
    def __init__(self, name: str, spec: SurfaceSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        self.raster = attach_raster(self, spec.path, spec.crs, spec.nodata)
        count = len(self.raster.bands)
        self.numbers = list(dict.fromkeys(spec.bands or range(1, count + 1)))
        if max(self.numbers) > count:
            raise InputError(
                f"{self.raster.name} has {count} band(s), but `bands` asks for {max(self.numbers)}."
            )
        if len(self.numbers) > MAX_BANDS:
            raise InputError(
                f"{self.raster.name} has {count} bands. Choose at most {MAX_BANDS} with `bands`."
            )
        bands = [self.raster.bands[number - 1] for number in self.numbers]
        labels = ["value"] if count == 1 else [band.description or f"band{band.index}" for band in bands]
        self.features = tuple(
            Feature(name, "value", band.unit) for name, band in zip(feature_names(labels), bands, strict=True)
        )

    def prepare(self, workers: Workers) -> None:
        band = self.numbers[0]
        with reading():
            if self.raster.files[0].fills is None:
                self.raster, notes = without_padding(self.raster, band)
                self.notes += notes
            require_tiles(self.raster, band)
            self.notes += picture_notes(self.raster, band)

    def read(self, window: Window) -> np.ndarray:
        return self.raster.read(self.grid, window, self.numbers)

    def brightness(self, window: Window) -> np.ndarray:
        """The band that structures are detected in."""
        return self.raster.read(self.grid, window, self.numbers[:1])[0]
