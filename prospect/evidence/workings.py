"""Imagery with mine workings blanked. Pits and dumps look like strong alteration, and would be learned."""

from typing import Any

import numpy as np
from pyproj import CRS

from prospect.errors import InputError
from prospect.evidence.layer import Layer
from prospect.gis.grid import Window
from prospect.gis.polygons import Polygons
from prospect.gis.vectors import read_features, require_overlap
from prospect.workers import Workers


class WithoutWorkings(Layer):
    is_raster = True

    def __init__(self, base: Any, path: str, crs: str | None) -> None:
        super().__init__(base.name, base.grid)
        frame = read_features(path, base.grid, crs=CRS(crs) if crs else None)
        require_overlap(frame, base.grid, path)
        self.base, self.workings = base, Polygons(frame.geometry.to_numpy(), 1, base.grid)
        if not self.workings:
            raise InputError(f"{path} has no polygons. `workings` needs the outlines of pits and dumps.")
        self.files, self.facts, self.notes = [*base.files, *frame.attrs["files"]], base.facts, base.notes

    def prepare(self, workers: Workers) -> None:
        self.base.prepare(workers)
        self.features, self.facts, self.notes = (
            self.base.features,
            self.facts | self.base.facts,
            self.base.notes,
        )

    def read(self, window: Window) -> np.ndarray:
        values, mined = self.base.read(window), self.workings.burn(window, 0) > 0
        for feature, band in zip(self.features, values, strict=True):
            if feature.name != "mask":  # the mask is the scene's footprint
                band[mined] = np.nan
        return values

    def brightness(self, window: Window) -> np.ndarray:
        return np.where(self.workings.burn(window, 0) > 0, np.float32(np.nan), self.base.brightness(window))
