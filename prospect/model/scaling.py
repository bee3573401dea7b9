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


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"nsz", "contract"})
def _scale(
    columns: np.ndarray, knots: np.ndarray, levels: np.ndarray, fill: np.ndarray, gaps: np.ndarray
) -> None:
    """A sum of clipped ramps, which vectorises where a search for the right knot would not."""
    held = np.empty(1024, np.float32)
    for column in range(len(columns)):
        ends, heights, neutral = knots[column], levels[column], fill[column]
        for start in range(0, columns.shape[1], len(held)):
            values, flags = columns[column, start : start + len(held)], gaps[start : start + len(held)]
            low, high, slope = _ramp(ends, heights, 0)
            base, missing = heights[0], np.int32(0)
            for i in range(len(values)):
                held[i] = values[i]
                missing = np.int32(missing | (held[i] != held[i]))
                values[i] = base + slope * (_clipped(held[i], low, high) - low)
            for knot in range(1, len(ends) - 1):
                low, high, slope = _ramp(ends, heights, knot)
                for i in range(len(values) if slope else 0):
                    values[i] += slope * (_clipped(held[i], low, high) - low)
            for i in range(len(values) if missing else 0):
                flags[i] |= held[i] != held[i]
                values[i] = values[i] if held[i] == held[i] else neutral


@njit(inline="always")
def _ramp(ends: np.ndarray, heights: np.ndarray, knot: int) -> tuple[float, float, np.float32]:
    low, high = ends[knot], ends[knot + 1]
    return low, high, np.float32((heights[knot + 1] - heights[knot]) / (high - low) if high > low else 0)


@njit(inline="always")
def _clipped(value: float, low: float, high: float) -> float:
    raised = low if value < low else value
    return high if raised > high else raised
