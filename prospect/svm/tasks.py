"""How targets become duals, and how decision values become predictions.

Many classes are split one against one. In each pair the later class is the positive one.
"""

import numpy as np
from numba import njit

from prospect.errors import InputError
from prospect.svm.solver import Duals

_MOST_PAIR_ROWS = 30_000_000


def pair_signs(labels: np.ndarray, classes: int) -> np.ndarray:
    """(pairs, rows): +1 or -1 for the rows of each pair's two classes, 0 for the rest."""
    if classes * (classes - 1) // 2 * len(labels) > _MOST_PAIR_ROWS:
        raise InputError(
            f"{classes} classes on {len(labels)} rows are too many: pairs of classes × rows may not exceed "
            f"{_MOST_PAIR_ROWS:,}. Merge classes or use fewer rows."
        )
    first, second = np.triu_indices(classes, 1)
    return (labels == second[:, None]).astype(np.float64) - (labels == first[:, None])


def merge_alike(columns: list[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row number for each distinct row that has weight, and the totals of `weights` (kinds, rows).

    The order is set by content. A weight of two then gives exactly the result of a repeated row, and
    the order of the rows does not matter.
    """
    used = np.flatnonzero(weights.any(axis=0))
    table = np.ascontiguousarray(np.column_stack(columns)[used], ">f8")
    records = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
    _, first, group = np.unique(records, return_index=True, return_inverse=True)
    return used[first], np.array([np.bincount(group, kind[used]) for kind in weights])


def duals_for(targets: np.ndarray, boxes: np.ndarray, regression: bool) -> Duals:
    """One problem for each row of `boxes` (folds) and, within it, each row of `targets` (pairs)."""
    tiled, box = np.tile(targets, (len(boxes), 1)), np.repeat(boxes, len(targets), axis=0)
    return Duals(tiled, -box, box) if regression else Duals.classification(tiled, box)


def class_scores(decision: np.ndarray, classes: int) -> np.ndarray:
    """Pairwise values (pairs, n) as votes (classes, n), plus under a third of a vote to break ties."""
    return _tally(np.ascontiguousarray(decision, np.float64), np.zeros((2, classes, decision.shape[1])))[0]


@njit(cache=True, nogil=True, error_model="numpy")
def _tally(decision, counts):  # type: ignore[no-untyped-def]
    _, classes, size = counts.shape
    pair = 0
    for first in range(classes):
        for second in range(first + 1, classes):
            for t in range(size):
                value = decision[pair, t]
                counts[0, first, t] += value <= 0
                counts[0, second, t] += value > 0
                counts[1, first, t] -= value
                counts[1, second, t] += value
            pair += 1
        for t in range(size):
            counts[0, first, t] += counts[1, first, t] / (3 * (abs(counts[1, first, t]) + 1))
    return counts
