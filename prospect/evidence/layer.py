"""What every kind of evidence offers to the rest of the pipeline."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from prospect.gis.grid import Grid, Window
from prospect.workers import Workers

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# value: a measurement. distance, density: nearness to structures. class: an index into `classes`.
# display: class indices for people to look at (masks, anomaly grades), which the model never sees.
Role = Literal["value", "distance", "density", "class", "display"]


@dataclass(frozen=True)
class Feature:
    name: str  # unique in its layer; letters, digits and underscores
    role: Role
    unit: str = ""
    classes: tuple[str, ...] = ()


class Layer(ABC):
    """One recipe layer on one grid.

    Making a layer checks its inputs and reads no pixel. `prepare` does whatever needs a pass over
    the whole layer, and `read` then gives any window. A prepared layer must pickle.
    """

    features: tuple[Feature, ...]  # known once prepared
    is_raster = False  # if so, its footprint (cells where any feature is not NaN) limits the study area

    def __init__(self, name: str, grid: Grid) -> None:
        self.name, self.grid = name, grid
        self.files: list[str] = []  # every file read, so that a change to any is noticed
        self.facts: dict[str, Any] = {}  # JSON for the report: crs, resolution, coverage, loadings, ...
        self.notes: list[str] = []  # whole sentences that the user should read
        self.vectors: dict[str, GeoDataFrame] = {}  # in the grid's CRS; written as <layer>_<key>.gpkg

    def prepare(self, workers: Workers) -> None:  # noqa: B027
        """Nothing, for a layer that needs no pass over the whole."""

    @abstractmethod
    def read(self, window: Window) -> np.ndarray:
        """(features, height, width) float32 with NaN for gaps. A cell's value never depends on the window."""
