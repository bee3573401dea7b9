"""Checks and weights that the scikit-learn estimators share."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from prospect.errors import InputError


def row_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(
            f"sample_weight has shape {weights.shape}; it needs one value for each of {count} rows."
        )
    if (weights < 0).any() or not weights.any():
        raise InputError("sample_weight must not be negative, and at least one weight must be above zero.")
    return weights


def classes_and_weights(
    y: np.ndarray, weights: np.ndarray, class_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, each row's place among them, and the weights with `class_weight` applied."""
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    totals = np.bincount(labels, weights)
    if np.count_nonzero(totals) < 2:
        raise InputError("The rows that carry weight hold only one class; at least two are needed.")
    if class_weight == "balanced":
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    else:
        factors = compute_class_weight(class_weight, classes=classes, y=y)
    return classes, labels, row_weights(weights * factors[labels], len(y))


def origin_for(kernel: str, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A point to measure rows from, so that large offsets cost no float32 precision.

    Only the RBF and linear models are the same wherever the origin lies.
    """
    return np.average(rows, axis=0, weights=weights) * (kernel in ("rbf", "linear"))
