"""A trained model: everything needed to score ground, and nothing about where it was trained."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from prospect.model.scaling import Scaling
from prospect.model.terms import Term
from prospect.svm.scoring import Expansion, nearest_squared_distance

# A layer's facts that change what its features mean without changing their names.
DEFINING = "strikes", "transform", "parts", "formulas"


@dataclass(frozen=True)
class SeenFeature:
    """What a feature held in the training area."""

    low: float = 0.0
    high: float = 0.0
    units: tuple[str, ...] = ()  # of a map
    measure: str | None = None  # such as nT or log10

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        margin = (self.high - self.low) / 2
        return (values < self.low - margin) | (values > self.high + margin)


@dataclass(frozen=True)
class SeenLayer:
    kind: str
    radius: float | None  # of its densities; other ground must use the same
    features: dict[str, SeenFeature]  # those that the model uses
    settings: dict[str, Any] = field(default_factory=dict)  # which other ground must share; see DEFINING


@dataclass(frozen=True)
class Model:
    layers: dict[str, SeenLayer]
    terms: tuple[Term, ...]
    scaling: Scaling
    score: Expansion  # one output
    members: Expansion  # each member's departure from the score; its centres typify the training data
    unfamiliar: float  # the squared distance from those centres beyond which ground is unlike that data
    cell_metres: float
    reach: float  # metres beyond the study area at which evidence counts
    training: dict[str, Any]  # for people: the search, the kernel, the check of the reduced set

    def spread(self, columns: np.ndarray) -> np.ndarray:
        """The standard deviation of the members' scores, for scaled (columns, n)."""
        return np.sqrt(np.square(self.members.score_columns(columns)).mean(axis=0))

    def is_unfamiliar(self, columns: np.ndarray) -> np.ndarray:
        return nearest_squared_distance(self.members.centres, columns) > self.unfamiliar
