"""Columns brought to a common scale: each value's rank in the study area, from a few quantiles."""

from dataclasses import dataclass

import numpy as np
from numba import njit

RANKS = np.r_[0.001, 0.01, np.linspace(0.05, 0.95, 11), 0.99, 0.999]
_UNIT_LENGTH = 0.5  # two units then lie about as far apart as the ends of a ranked column


@dataclass(frozen=True)
class Scaling:
    """For each column, a rising line through (`knots`, `levels`) that is flat beyond its ends."""

    knots: np.ndarray  # (columns, knots); unused ones repeat the last
    levels: np.ndarray
    neutral: np.ndarray  # the scaled value that stands in for a gap

    @classmethod
    def fit(cls, sample: np.ndarray, by_unit: np.ndarray, ranked: bool) -> "Scaling":
        """From (columns, n) values of the study area. Unranked columns go straight from least to most."""
        lines = [_line(column, unit, ranked) for column, unit in zip(sample, by_unit, strict=True)]
        knots, levels = (
            np.array([np.pad(part, (0, len(RANKS) - len(part)), "edge") for part in parts], np.float32)
            for parts in zip(*lines, strict=True)
        )
        scaled = sample.copy()
        cls(knots, levels, np.full(len(sample), np.nan, np.float32)).apply(scaled)
        known = np.count_nonzero(~np.isnan(scaled), axis=1)
        return cls(knots, levels, (np.nansum(scaled, axis=1) / np.maximum(known, 1)).astype(np.float32))

    def times(self, weights: np.ndarray) -> "Scaling":
        weights = weights.astype(np.float32)
        return Scaling(self.knots, self.levels * weights[:, None], self.neutral * weights)

    def apply(self, columns: np.ndarray, keep_gaps: bool = False) -> np.ndarray:
        """Scale contiguous float32 (columns, n) in place. Returns which cells had a gap."""
        gaps = np.zeros(columns.shape[1], np.uint8)
        _scale(columns, self.knots, self.levels, self.neutral * np.nan if keep_gaps else self.neutral, gaps)
        return gaps.view(bool)


def _line(column: np.ndarray, by_unit: bool, ranked: bool) -> tuple[np.ndarray, np.ndarray]:
    if by_unit:
        return np.array([0, 1]), np.array([0, _UNIT_LENGTH])
    ordered = np.sort(column[~np.isnan(column)]).astype(float)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.zeros(1), np.zeros(1)
    if not ranked:
        return ordered[[0, -1]], np.array([0, 1])
    knots = ordered[(RANKS * len(ordered)).astype(int)]
    knots = knots if knots[0] < knots[-1] else ordered[[0, -1]]
    # Values that differ only by rounding are one value, which takes the middle of their ranks.
    tie = 1e-4 * (knots[-3] - knots[2] if len(knots) > 2 else 0) + 1e-9 * (knots[-1] - knots[0])
    knots = knots[np.r_[True, np.diff(knots) > tie]]
    below, up_to = np.searchsorted(ordered, knots - tie), np.searchsorted(ordered, knots + tie, "right")
    return knots, (below + up_to) / (2 * len(ordered))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"nsz"})
def _scale(
    columns: np.ndarray, knots: np.ndarray, levels: np.ndarray, fill: np.ndarray, gaps: np.ndarray
) -> None:
    """A sum of clipped ramps, which vectorises where a search for the right knot would not."""
    count = columns.shape[1]
    total = np.empty(1024, np.float32)
    for column in range(len(columns)):
        for start in range(0, count, len(total)):
            values, flags = columns[column, start : start + len(total)], gaps[start : start + len(total)]
            total[:] = levels[column, 0]
            for knot in range(knots.shape[1] - 1):
                low, high = knots[column, knot], knots[column, knot + 1]
                if high > low:
                    slope = (levels[column, knot + 1] - levels[column, knot]) / (high - low)
                    for i in range(len(values)):
                        raised = values[i] if values[i] > low else low
                        total[i] += slope * ((raised if raised < high else high) - low)
            neutral = fill[column]
            for i in range(len(values)):
                missing = values[i] != values[i]
                flags[i] |= missing
                values[i] = neutral if missing else total[i]
