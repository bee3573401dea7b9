"""Support vector machines that tune themselves by swarm search, as scikit-learn estimators."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from prospect.errors import InputError
from prospect.svm.inputs import classes_and_weights, origin_for, row_weights
from prospect.svm.kernels import mean_squared_distance
from prospect.svm.machines import KernelSVC, KernelSVR
from prospect.svm.results import FoldScorer, cv_results, parameters
from prospect.svm.search import tune
from prospect.svm.space import Range

__all__ = ["KernelSVC", "KernelSVR", "SwarmSVC", "SwarmSVR"]

_SEARCH_OPTIONS = (
    *("method", "kernel", "particles", "iterations", "patience", "restarts"),
    *("gamma", "degree", "mix", "resolution", "solver", "n_jobs"),
)


class _SwarmMachine(BaseEstimator):
    cv: Any
    kernel: str
    random_state: Any
    scoring: Any
    select_features: Any

    def _fit(
        self,
        machine: KernelSVC | KernelSVR,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None,
        groups: Any,
        weights: np.ndarray,
        **ranges: Any,
    ) -> Self:
        """Search with the boxes `weights`, then refit `machine` on every row."""
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        origin, folds = origin_for(self.kernel, X, weights), self._folds(X, y, groups)
        search = tune(
            X - origin,
            y,
            folds,
            weights=weights,
            column_groups=self._column_groups(),
            scoring=FoldScorer.unless_built_in(self.scoring, machine, X, y, origin, sample_weight),
            score_weights=sample_weight,
            seed=seed,
            **ranges,
            **{name: getattr(self, name) for name in _SEARCH_OPTIONS},
        )
        regression = not is_classifier(self)
        self.cv_results_, self.n_splits_ = cv_results(search, regression), len(folds)
        self.best_index_, self.best_score_ = search.best_index, search.best.score
        self.best_params_ = parameters(search.best, regression)
        self.history_, self.on_bound_ = search.history, search.on_bound
        self.selected_features_ = np.array(search.best.columns or range(X.shape[1]))
        machine.set_params(**self.best_params_, random_state=seed)
        self.best_estimator_: Any = machine.fit(X[:, self.selected_features_], y, sample_weight)
        return self

    def _folds(self, X: np.ndarray, y: np.ndarray, groups: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        cv, classifier = 5 if self.cv is None else self.cv, is_classifier(self)
        if isinstance(cv, Integral):  # a small table gets as many folds as it can fill
            most = np.unique(y, return_counts=True)[1].max() if classifier else len(y)
            if groups is None:
                cv = min(int(cv), max(most, 2))
            else:
                count = min(int(cv), max(min(most, len(np.unique(groups))), 2))
                cv = StratifiedGroupKFold(count) if classifier else GroupKFold(count)
        return list(check_cv(cv, y, classifier=classifier).split(X, y, groups))

    def _column_groups(self) -> list[list[int]] | None:
        count = self.n_features_in_
        if self.select_features is None or isinstance(self.select_features, bool | np.bool_):
            return [[column] for column in range(count)] if self.select_features else None
        names = np.asarray(self.select_features)
        if names.shape != (count,):
            raise InputError(
                f"select_features must be True, False or a group label for each of {count} columns."
            )
        return [np.flatnonzero(names == name).tolist() for name in np.unique(names)]

    def _selected(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        return rows if len(self.selected_features_) == rows.shape[1] else rows[:, self.selected_features_]

    def predict(self, X: Any) -> np.ndarray:
        rows = self._selected(X)
        return self.best_estimator_.predict(rows)


class SwarmSVC(ClassifierMixin, _SwarmMachine):
    """A `KernelSVC` whose parameters a swarm chooses by cross-validation. Scale the features first.

    `cv` and `scoring` are as in `GridSearchCV`, and so are `best_params_`, `best_score_`,
    `best_estimator_` and `cv_results_`. `C`, `gamma`, `degree` and `mix` are (low, high) ranges, or one
    number to fix them. `select_features` is True, or a label for each column to keep or drop whole groups.

    >>> from sklearn.datasets import load_iris
    >>> SwarmSVC().fit(*load_iris(return_X_y=True)).best_score_ > 0.95
    True
    """

    def __init__(
        self,
        method: str = "ipso",
        *,
        kernel: str = "rbf",
        particles: int = 12,
        iterations: int = 15,
        patience: int | None = 5,
        restarts: int = 1,
        cv: Any = 5,
        scoring: Any = "accuracy",
        C: Range = (2**-3, 2**9),
        gamma: Range | None = None,
        degree: Range = (1, 4),
        mix: Range = (0.0, 1.0),
        resolution: float = 0.5,
        select_features: Any = False,
        class_weight: dict | str | None = None,
        solver: str = "smo",
        n_jobs: int | None = 1,
        random_state: Any = 0,
    ) -> None:
        self.method, self.kernel, self.cv, self.scoring = method, kernel, cv, scoring
        self.particles, self.iterations, self.patience, self.restarts = (
            particles,
            iterations,
            patience,
            restarts,
        )
        self.C, self.gamma, self.degree, self.mix, self.resolution = C, gamma, degree, mix, resolution
        self.select_features, self.class_weight, self.solver = select_features, class_weight, solver
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """With `groups` and a number for `cv`, no fold splits a group."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        given = row_weights(sample_weight, len(y))
        self.classes_, _, weights = classes_and_weights(y, given, self.class_weight)
        machine = KernelSVC(kernel=self.kernel, class_weight=self.class_weight, solver=self.solver)
        return self._fit(machine, X, y, None if sample_weight is None else given, groups, weights, C=self.C)

    def decision_function(self, X: Any) -> np.ndarray:
        rows = self._selected(X)
        return self.best_estimator_.decision_function(rows)


class SwarmSVR(RegressorMixin, _SwarmMachine):
    """Support vector regression tuned as in `SwarmSVC`, with `epsilon` searched too.

    The default ranges of `C` and `epsilon` follow the spread of the targets, so their unit does not matter.
    """

    def __init__(
        self,
        method: str = "ipso",
        *,
        kernel: str = "rbf",
        particles: int = 12,
        iterations: int = 15,
        patience: int | None = 5,
        restarts: int = 1,
        cv: Any = 5,
        scoring: Any = "neg_mean_squared_error",
        C: Range | None = None,
        epsilon: Range | None = None,
        gamma: Range | None = None,
        degree: Range = (1, 4),
        mix: Range = (0.0, 1.0),
        resolution: float = 0.5,
        select_features: Any = False,
        solver: str = "smo",
        n_jobs: int | None = 1,
        random_state: Any = 0,
    ) -> None:
        self.method, self.kernel, self.cv, self.scoring = method, kernel, cv, scoring
        self.particles, self.iterations, self.patience, self.restarts = (
            particles,
            iterations,
            patience,
            restarts,
        )
        self.C, self.gamma, self.degree, self.mix, self.resolution = C, gamma, degree, mix, resolution
        self.epsilon, self.select_features, self.solver = epsilon, select_features, solver
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        weights = row_weights(sample_weight, len(y))
        spread = (mean_squared_distance(y[:, None], weights) / 2) ** 0.5
        return self._fit(
            KernelSVR(kernel=self.kernel, solver=self.solver, tol=1e-3 * spread),
            X,
            y,
            None if sample_weight is None else weights,
            groups,
            weights,
            C=(spread / 8, spread * 128) if self.C is None else self.C,
            epsilon=(spread / 128, spread / 2) if self.epsilon is None else self.epsilon,
            tolerance=1e-3 * spread,
        )
