"""The models that a geologist would otherwise use. Each learns from a table and scores query rows."""

import warnings
from collections.abc import Callable

import numpy as np

from prospect.model.table import Table
from prospect.model.terms import column_ranges

_BACKGROUND = 2000
_TREES = 100


def _sample(table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, labels, and weights under which both classes count alike."""
    deposits, background = table.deposits, table.background[:_BACKGROUND]
    weights = np.r_[deposits.weight / deposits.weight.sum() * len(background), background.weight]
    return (
        np.vstack([deposits.training, background.training]),
        np.arange(len(weights)) < len(deposits),
        weights,
    )


def forest(table: Table, query: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    rows, labels, _ = _sample(table)
    model = RandomForestClassifier(
        _TREES, min_samples_leaf=5, class_weight="balanced_subsample", random_state=seed
    )
    return model.fit(rows, labels).predict_proba(query)[:, 1]


def logistic(table: Table, query: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows, labels, weights = _sample(table)
    weights *= table.deposits.count / weights.mean() / len(weights)  # the evidence of the deposits, no more
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(max_iter=300).fit(rows, labels, weights).decision_function(query)


def weights_of_evidence(table: Table, query: np.ndarray, seed: int) -> np.ndarray:
    """Summed log ratios of the cell's own values, in fifths or by unit, shrunk by one deposit a class."""
    total, weight = np.zeros(len(query)), table.deposits.weight
    for term, columns in zip(table.terms, column_ranges(table.terms), strict=True):
        if term.metres:
            continue
        blocks = [rows[:, columns] for rows in (table.deposits.training, table.background.training, query)]
        if term.by_unit:
            codes = [np.where(block.max(axis=1) >= 0.5, block.argmax(axis=1) + 1, 0) for block in blocks]
        else:
            cuts = np.quantile(blocks[1], [0.2, 0.4, 0.6, 0.8])
            codes = [np.searchsorted(cuts, block[:, 0]) for block in blocks]
        classes = max(term.width + 1, 5)
        found = np.bincount(codes[0], weight, classes)
        expected = np.bincount(codes[1], minlength=classes) / len(codes[1]) * weight.sum()
        total += np.log((found + 1) / (expected + 1))[codes[2]]
    return total


BASELINES: dict[str, Callable[[Table, np.ndarray, int], np.ndarray]] = {
    "random forest": forest,
    "logistic regression": logistic,
    "weights of evidence": weights_of_evidence,
}
