"""The training table: deposit cells and background cells, with where each lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prospect.model.terms import Term, column_ranges

_CANDIDATES = 24


@dataclass(frozen=True)
class Rows:
    features: np.ndarray  # (n, columns), scaled, with gaps neutral as on the map
    training: np.ndarray  # the same with each gap filled from a random other place
    position: np.ndarray  # (n, 2) metres; all cells of one deposit share its first cell's
    weight: np.ndarray
    owner: np.ndarray  # the deposit of each row; background rows are their own

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Rows":
        return replace(self, **{name: values[chosen] for name, values in vars(self).items()})

    @property
    def count(self) -> int:
        """Of deposits, not cells."""
        return len(np.unique(self.owner))

    def at_most(self, count: int, rng: np.random.Generator) -> "Rows":
        return self if len(self) <= count else self[np.sort(rng.choice(len(self), count, replace=False))]


@dataclass(frozen=True)
class Table:
    terms: Sequence[Term]
    deposits: Rows
    background: Rows  # unlabelled, not barren; any run of rows covers the area evenly
    side: float  # of the study area, in metres


def filled_at_random(
    values: np.ndarray, donors: np.ndarray, terms: Sequence[Term], rng: np.random.Generator
) -> np.ndarray:
    """Gaps take the values of a random background cell with like surroundings.

    A constant would be a code for "missing", and the model would learn that deposits lie in gaps
    (pits, towns, unsurveyed leases) wherever they happen to. So would values at odds with
    their surroundings.
    """
    if not np.isnan(values).any():
        return values
    filled = values.copy()
    groups: dict[tuple[str, str], list[int]] = {}
    for term, columns in zip(terms, column_ranges(terms), strict=True):
        groups.setdefault(term.source, []).extend(range(columns.start, columns.stop))
    for group in groups.values():
        own, pool = filled[:, group], donors[:, group]
        if (holed := np.isnan(own).any(axis=1)).any():
            known = np.count_nonzero(~np.isnan(pool), axis=1)
            drawn = _lookalikes(own[holed], np.nan_to_num(pool[known == known.max()]), rng)
            own[holed] = np.where(np.isnan(own[holed]), drawn, own[holed])
            filled[:, group] = own
    return filled


def _lookalikes(rows: np.ndarray, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, the nearest of a few random donors in the columns that it has."""
    candidates = rng.integers(len(pool), size=(len(rows), _CANDIDATES))
    misfit = np.array([np.nansum(np.square(pool[each] - rows), axis=1) for each in candidates.T])
    return pool[candidates[np.arange(len(rows)), misfit.argmin(axis=0)]]
