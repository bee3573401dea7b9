"""Crosta's method: the principal component that sets a mineral's bright band against its dark one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from prospect.evidence.imagery.moments import Moments
from prospect.evidence.imagery.tables import Target
from prospect.gis.grid import TILE, Window

_LEAST_LOADING, _LEAST_CONTRAST = 0.1, 0.5
_LEAST_VARIANCE = 1e-9  # of the total; below it a component is rounding error


@dataclass(frozen=True)
class Component:
    weights: np.ndarray  # over every band read; with `constant`, they give standard deviations
    constant: float
    grades: tuple[float, ...]
    facts: dict[str, Any]

    def score(self, bands: np.ndarray, out: np.ndarray) -> None:
        _project(bands.reshape(len(bands), -1), self.weights, self.constant, out.reshape(-1))


def fit_component(target: Target, roles: Sequence[str], moments: Moments) -> Component | None:
    """None if no component has large loadings of opposite sign on the target's pair of bands."""
    places = [roles.index(role) for role in target.roles]
    variances, vectors = np.linalg.eigh(moments.covariance[np.ix_(places, places)])
    variances, vectors = variances[::-1], vectors.T[::-1]
    reflects, absorbs = (target.roles.index(role) for role in (target.reflects, target.absorbs))
    vectors = vectors * np.where(vectors[:, [reflects]] < 0, -1, 1)
    up, down = vectors[:, reflects], -vectors[:, absorbs]
    fit = (np.minimum(up, down) >= _LEAST_LOADING) & (up + down >= _LEAST_CONTRAST)
    fit &= variances > _LEAST_VARIANCE * max(variances.sum(), 1e-3)
    if not fit.any():
        return None
    best = int(np.argmax(fit * up * down))
    weights = np.zeros(len(roles), np.float32)
    weights[places] = vectors[best] / np.sqrt(variances[best])
    facts = {
        "component": best + 1,
        "loadings": dict(zip(target.roles, vectors[best].round(4).tolist(), strict=True)),
        "variance_share": float(variances[best] / variances.sum()),
        "grades": list(target.grades),
    }
    return Component(weights, -float(weights @ moments.mean), target.grades, facts)


@njit(cache=True, nogil=True)
def _project(bands: np.ndarray, weights: np.ndarray, constant: float, out: np.ndarray) -> None:
    out[:] = constant
    for band in range(len(bands)):
        weight, cells = weights[band], bands[band]
        if weight != 0:
            for cell in range(len(out)):
                out[cell] += weight * cells[cell]


def graded(scores: np.ndarray, window: Window, thresholds: tuple[float, ...]) -> np.ndarray:
    """How many thresholds the median of each cell's valid 3 × 3 neighbourhood reaches.

    Neighbourhoods stop at the grid's tiles: a rim of one cell would have every tile decode its eight
    neighbours' blocks too.
    """
    grades = np.empty(window.shape, np.float32)
    for tile in window.snapped(TILE).split(TILE, TILE):
        if part := window.overlap(tile):
            cells = part.within(window)
            grades[cells] = _grade(np.ascontiguousarray(scores[cells]), *np.array(thresholds, np.float32))
    return grades


@njit(cache=True, nogil=True)
def _grade(scores: np.ndarray, weak: float, moderate: float, strong: float) -> np.ndarray:
    height, width = scores.shape
    # One byte each counts the valid cells and those that reach each threshold.
    votes = np.zeros((height + 2, width + 2), np.uint32)
    for row in range(height):
        line, tally = scores[row], votes[row + 1, 1:]
        for col in range(width):
            z = line[col]
            tally[col] = (z == z) | (z >= weak) << 8 | (z >= moderate) << 16 | (z >= strong) << 24
    grades, columns = np.empty((height, width), np.float32), np.empty(width + 2, np.uint32)
    for row in range(height):
        for col in range(width + 2):
            columns[col] = votes[row, col] + votes[row + 1, col] + votes[row + 2, col]
        middle, right = columns[1:], columns[2:]
        for col in range(width):
            total = np.int32(columns[col] + middle[col] + right[col])
            half = (total & 255) >> 1
            grade = ((total >> 8) & 255 > half) + ((total >> 16) & 255 > half) + (total >> 24 > half)
            grades[row, col] = np.float32(np.nan) if np.isnan(scores[row, col]) else np.float32(grade)
    return grades
