"""What the SVM sees of each evidence feature: the cell itself, and its neighbourhood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prospect.errors import InputError
from prospect.evidence.layer import Feature
from prospect.evidence.store import Stored
from prospect.evidence.study_area import StudyArea

Kind = Literal["raw", "anomaly", "mean", "roughness", "units", "fractions", "contacts"]

# A neighbourhood's σ, as a share of the study area's side.
LOCAL, DISTRICT, REGION = 1 / 200, 1 / 30, 1 / 12
REACH = 3 * REGION
Neighbourhoods = dict[str, list[tuple[Kind, float]]]  # by the role of a feature
NEIGHBOURHOODS: Neighbourhoods = {
    "value": [("roughness", LOCAL), ("anomaly", DISTRICT), ("mean", DISTRICT)],
    "distance": [("mean", REGION)],
    "density": [("anomaly", DISTRICT), ("mean", REGION)],
    "class": [("fractions", LOCAL), ("contacts", LOCAL), ("fractions", DISTRICT)],
}
FOR_CLASSES: Neighbourhoods = {"value": [("mean", LOCAL)]}
MOST_COLUMNS = 2500
MOST_UNITS = 64  # rarer units share one code
_RAREST_UNIT = 0.0005


@dataclass(frozen=True)
class Term:
    """One column, or one for each of `units`."""

    layer: str
    feature: str
    kind: Kind
    metres: float = 0.0  # the neighbourhood's σ
    units: tuple[str, ...] = ()
    # Seen from inside a gap, a small neighbourhood is a ring, and gives the gap away.
    needs_cell: bool = False

    @property
    def width(self) -> int:
        return len(self.units) if self.by_unit else 1

    @property
    def by_unit(self) -> bool:
        return self.kind in ("units", "fractions")

    @property
    def source(self) -> tuple[str, str]:
        """One thing on the ground: a band, a map, or a set of structures with its distance and density."""
        return self.layer, self.feature.removesuffix("distance").removesuffix("density")


def column_ranges(terms: Sequence[Term]) -> list[slice]:
    stops = np.cumsum([term.width for term in terms]).tolist()
    return [slice(stop - term.width, stop) for term, stop in zip(terms, stops, strict=True)]


def columns_by_layer(terms: Sequence[Term]) -> dict[str, np.ndarray]:
    owners = np.repeat([term.layer for term in terms], [term.width for term in terms])
    return {layer: np.flatnonzero(owners == layer) for layer in dict.fromkeys(term.layer for term in terms)}


def widest_reach(area: StudyArea) -> float:
    """Metres beyond the study area at which evidence still counts."""
    return REACH * area.side


def plan_terms(
    layers: Sequence[Stored],
    area: StudyArea,
    sampled: Mapping[str, np.ndarray],
    neighbourhoods: Neighbourhoods,
) -> tuple[list[Term], list[str]]:
    """Terms for every feature whose `sampled` values vary, and a note for each that does not."""
    terms, notes = [], []
    for layer in layers:
        for feature, values in zip(layer.features, sampled[layer.name], strict=True):
            if feature.role == "display":
                continue
            values = values[~np.isnan(values)]
            if not len(values) or values.min() == values.max():
                problem = "is the same everywhere" if len(values) else "has no data"
                notes.append(f"'{layer.name}_{feature.name}' {problem} in the study area, so it is left out.")
                continue
            units = _common_units(feature, values)
            if units and (rare := 1 - np.isin(feature.classes, units)[values.astype(int)].mean()) > 0.25:
                notes.append(
                    f"{rare:.0%} of the ground is in units of '{layer.name}' too small to learn from, which "
                    'count as one. Use a broader `field` or, for a measurement, kind = "surface".'
                )
            terms.append(Term(layer.name, feature.name, "units" if units else "raw", units=units))
            for kind, share in neighbourhoods.get(feature.role, []):
                metres = float(f"{max(share * area.side, area.grid.cell_metres):.2g}")
                terms.append(Term(layer.name, feature.name, kind, metres, units, share == LOCAL))
    _require_workable(terms, notes)
    return terms, notes


def _require_workable(terms: list[Term], notes: list[str]) -> None:
    if not terms:
        raise InputError(
            f"No layer varies over the study area, so there is nothing to learn from. {' '.join(notes)}"
        )
    if (width := sum(term.width for term in terms)) > MOST_COLUMNS:
        raise InputError(
            f"The layers give {width:,} features, and the limit is {MOST_COLUMNS:,}. "
            "Remove layers, or choose fewer `bands` or `fields`."
        )


def _common_units(feature: Feature, codes: np.ndarray) -> tuple[str, ...]:
    if feature.role != "class":
        return ()
    counts = np.bincount(codes.astype(int))
    # Ordered by size and then by first appearance, so that renaming the units changes nothing.
    present, first = np.unique(codes.astype(int), return_index=True)
    largest = present[np.lexsort((first, -counts[present]))][:MOST_UNITS]
    return tuple(feature.classes[code] for code in largest if counts[code] >= _RAREST_UNIT * len(codes))
