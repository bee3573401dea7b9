"""Scores of held-out rows, straight from the solver's decision values. Higher is better.

Each takes `decision` and `targets` (pairs, rows), the held-out row numbers, and every row's weight.
A score that the rows cannot define is NaN.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

from prospect.svm.tasks import class_scores

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], float]


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _mean_auc(decision, signs, test, weights, negatives):  # type: ignore[no-untyped-def]
    total, defined = 0.0, 0
    for pair in range(len(signs)):
        count, negative_weight, positive_weight, wins = 0, 0.0, 0.0, 0.0
        for t in test:
            if signs[pair, t] < 0:
                negatives[0, count], negatives[1, count] = decision[pair, t], weights[t]
                negative_weight += weights[t]
                count += 1
        for t in test:
            if signs[pair, t] > 0:
                value, below = decision[pair, t], 0.0
                for k in range(count):  # counting beats sorting at sizes that an SVM can train on
                    below += negatives[1, k] * ((negatives[0, k] < value) + 0.5 * (negatives[0, k] == value))
                wins += weights[t] * below
                positive_weight += weights[t]
        if positive_weight * negative_weight > 0:
            total += wins / (positive_weight * negative_weight)
            defined += 1
    return total / defined


def roc_auc(decision: np.ndarray, signs: np.ndarray, test: np.ndarray, weights: np.ndarray) -> float:
    """For many classes, the mean over the pairs of classes."""
    return _mean_auc(decision, signs, test, weights, np.empty((2, len(test))))


def accuracy(decision: np.ndarray, signs: np.ndarray, test: np.ndarray, weights: np.ndarray) -> float:
    if len(signs) == 1:
        return _mean((decision[0, test] > 0) == (signs[0, test] > 0), weights[test])
    classes = int((2 * len(signs)) ** 0.5) + 1
    truth = class_scores(signs[:, test], classes).argmax(axis=0)
    return _mean(class_scores(decision[:, test], classes).argmax(axis=0) == truth, weights[test])


def neg_mean_squared_error(
    decision: np.ndarray, targets: np.ndarray, test: np.ndarray, weights: np.ndarray
) -> float:
    return -_mean(np.square(decision[0, test] - targets[0, test]), weights[test])


def r2(decision: np.ndarray, targets: np.ndarray, test: np.ndarray, weights: np.ndarray) -> float:
    truth, weight = targets[0, test], weights[test]
    variance = _mean(np.square(truth - _mean(truth, weight)), weight)
    defined = variance > 0 and np.ptp(truth) > 0
    return 1 + neg_mean_squared_error(decision, targets, test, weights) / variance if defined else np.nan


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    total = weights.sum()
    return float((values * weights).sum() / total) if total > 0 else np.nan


FOR_CLASSES: dict[str, Metric] = {"roc_auc": roc_auc, "accuracy": accuracy}
FOR_REGRESSION: dict[str, Metric] = {"r2": r2, "neg_mean_squared_error": neg_mean_squared_error}
