"""Continuous rasters: each band is evidence."""

import numpy as np

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import feature_names
from prospect.gis.grid import Grid, Window, crs_label
from prospect.gis.rasters import Raster, open_raster
from prospect.recipe.schema import SurfaceSpec

MAX_BANDS = 250


def attach_raster(layer: Layer, paths: list[str], crs: str | None) -> Raster:
    """Open a layer's raster, check that it meets the grid, and record where it came from."""
    raster = open_raster(paths, crs)
    raster.require_overlap(layer.grid)
    own = raster.files[0].grid
    layer.is_raster = True
    layer.files += [name for file in raster.files for name in file.files or [file.path]]
    layer.facts |= {
        "crs": crs_label(own.crs),
        "resolution": round(own.cell_metres, 2),
        "coverage": raster.coverage(layer.grid),
    }
    return raster


class Surface(Layer):
    def __init__(self, name: str, spec: SurfaceSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        self.raster = attach_raster(self, spec.path, spec.crs)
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

    def read(self, window: Window) -> np.ndarray:
        return self.raster.read(self.grid, window, self.numbers)

    def brightness(self, window: Window) -> np.ndarray:
        """The band that structures are detected in."""
        return self.raster.read(self.grid, window, self.numbers[:1])[0]
