"""A raster layer together with the lineaments and rings that are found in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prospect.evidence.layer import Layer
from prospect.evidence.structures import Nearness, Traces, default_radius, rose
from prospect.gis.grid import Window
from prospect.workers import Workers


class WithDetection(Layer):
    is_raster = True

    def __init__(self, base: Layer, searched: Any, wanted: Sequence[str], radius: float | None) -> None:
        """`searched` is `base`, or the same layer on a coarser grid."""
        super().__init__(base.name, base.grid)
        self.base, self.searched, self.wanted = base, searched, wanted
        self.files, self.facts, self.notes = base.files, base.facts, base.notes
        self.radius = self.facts["radius"] = radius or default_radius(base.grid)

    def prepare(self, workers: Workers) -> None:
        from prospect.evidence.detection.lineaments import find_lineaments
        from prospect.evidence.detection.rings import find_rings

        for layer in dict.fromkeys((self.base, self.searched)):
            layer.prepare(workers)
        image = self.searched.brightness, self.searched.grid
        self.facts, self.notes = self.facts | self.base.facts, list(self.base.notes)
        sets = {}
        if "lineaments" in self.wanted:
            lines = self.vectors["lineaments"] = find_lineaments(*image, workers)
            sets = {f"{order}_lineaments": lines[lines["order"] == order] for order in ("major", "minor")}
            self.facts["rose"] = rose(Traces.of(lines.geometry.to_numpy(), self.grid))
        if "rings" in self.wanted:
            sets["rings"] = self.vectors["rings"] = find_rings(*image, workers)

        self.sets = []
        for label, found in sets.items():
            self.facts[label] = len(found)
            if len(found):
                traces = Traces.of(found.geometry.to_numpy(), self.grid)
                self.sets.append(Nearness(f"{label}_", traces, self.radius, self.grid))
            else:
                self.notes.append(f"No {label.replace('_', ' ')} were found in layer '{self.name}'.")
        self.features = (*self.base.features, *(feature for near in self.sets for feature in near.features))

    def read(self, window: Window) -> np.ndarray:
        own = self.base.read(window)
        values = np.stack([*own, *(values for near in self.sets for values in near.read(window))])
        values[len(own) :, np.isnan(own).all(axis=0)] = np.nan  # nothing can be seen where there is no data
        return values
