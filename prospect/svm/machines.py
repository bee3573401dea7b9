"""Support vector machines with given parameters, as scikit-learn estimators."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from prospect.errors import InputError
from prospect.svm.inputs import classes_and_weights, origin_for, row_weights
from prospect.svm.kernels import Kernel, mean_squared_distance
from prospect.svm.scoring import Expansion
from prospect.svm.solver import check_solver
from prospect.svm.tasks import class_scores, duals_for, merge_alike, pair_signs
from prospect.svm.training import Trainer


class _Machine(BaseEstimator):
    C: float
    kernel: str
    gamma: float | str
    degree: int
    coef0: float
    mix: float
    solver: str
    tol: float
    max_iter: int
    random_state: Any
    support_: np.ndarray

    def _train(
        self, X: np.ndarray, y: np.ndarray, given: np.ndarray, weights: np.ndarray, epsilon: float = 0.0
    ) -> None:
        """Fit to numbers, or to places in `classes_`. `weights` are `given` times any class weights."""
        check_solver(self.solver)
        for name in ("C", "tol", "max_iter"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < np.inf):
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        kept, (given, weights) = merge_alike([y, X], np.array([given, weights]))
        origin = origin_for(self.kernel, X[kept], weights)
        rows, regression = X[kept] - origin, is_regressor(self)
        kernel = Kernel(self.kernel, self._gamma(X[kept], given), self.degree, self.coef0, self.mix)
        targets = y[None, kept] if regression else pair_signs(y[kept], len(self.classes_))
        duals = duals_for(targets, weights[None], regression).scaled(self.C, epsilon)
        seed = 0 if self.solver == "smo" else check_random_state(self.random_state).randint(2**31 - 1)
        found = (
            Trainer(self.solver, self.tol, self.max_iter, seed)
            .use(kernel, rows, once=len(targets) == 1)
            .solve(duals)
        )
        if not found.converged.all():
            message = "The solver did not converge. Scale the features, lower C or raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.n_iter_ = int(found.steps.max())
        self.adopt(kernel, X[kept], origin, found.coefficients, found.bias)
        self.support_ = kept[self.support_]

    def adopt(
        self, kernel: Kernel, X: np.ndarray, origin: np.ndarray, coefficients: np.ndarray, bias: np.ndarray
    ) -> None:
        """Become the model that was solved for on the rows `X - origin`."""
        self.support_ = np.flatnonzero(coefficients.any(axis=0))
        self.support_vectors_, self.dual_coef_ = X[self.support_], coefficients[:, self.support_]
        self.kernel_, self.n_features_in_, self._origin = kernel, X.shape[1], origin
        self._expansion = Expansion(kernel, self.support_vectors_ - origin, self.dual_coef_.T, 0 * bias)
        self._bias = bias  # added in float64, as targets may lie far from zero
        shift = self.dual_coef_ @ (self._expansion.centres @ origin) if kernel.name == "linear" else 0
        self.intercept_ = bias - shift

    def _gamma(self, rows: np.ndarray, weights: np.ndarray) -> float:
        if not isinstance(self.gamma, str):
            return self.gamma
        if self.gamma != "scale":
            raise InputError(f"gamma must be a positive number or 'scale', not {self.gamma!r}.")
        return 2 / rows.shape[1] / mean_squared_distance(rows.reshape(-1, 1), weights.repeat(rows.shape[1]))

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        if self._expansion.rounding_error > self.tol:  # a huge C makes huge weights that nearly cancel
            return self._expansion.score_in_float64(rows - self._origin) + self._bias
        values = self._expansion.score(rows, self._origin) + self._bias
        if not np.isfinite(values).all():
            raise InputError(
                "Some rows are too large to score. Scale them as in training, and remove no-data values."
            )
        return values


class KernelSVC(ClassifierMixin, _Machine):
    """A support vector classifier for two or many classes, like `sklearn.svm.SVC`.

    `kernel` is "rbf", "poly", "linear" or "mixed" (see `Kernel`). `solver` is "smo", or "qpso" or "pso"
    to solve the dual with a swarm, which alone uses `random_state`.

    >>> KernelSVC(C=1.0, gamma=0.1).fit([[0], [1], [4], [5]], list("aabb")).predict([[4.2]])
    array(['b'], dtype='<U1')
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        mix: float = 0.5,
        class_weight: dict | str | None = None,
        solver: str = "smo",
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        random_state: Any = 0,
    ) -> None:
        self.C, self.kernel, self.gamma, self.degree, self.coef0, self.mix = (
            C,
            kernel,
            gamma,
            degree,
            coef0,
            mix,
        )
        self.class_weight, self.solver, self.tol = class_weight, solver, tol
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        given = row_weights(sample_weight, len(y))
        self.classes_, labels, weights = classes_and_weights(y, given, self.class_weight)
        self._train(X, labels, given, weights)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, positive toward `classes_[1]`; for more, each class's one-against-one votes."""
        values = self._values(X)
        return values[:, 0] if len(self.classes_) == 2 else class_scores(values.T, len(self.classes_)).T

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


class KernelSVR(RegressorMixin, _Machine):
    """Epsilon-insensitive support vector regression, like `sklearn.svm.SVR`."""

    def __init__(
        self,
        C: float = 1.0,
        *,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        mix: float = 0.5,
        solver: str = "smo",
        tol: float = 1e-3,
        max_iter: int = 10_000_000,
        random_state: Any = 0,
    ) -> None:
        self.C, self.kernel, self.gamma, self.degree, self.coef0, self.mix = (
            C,
            kernel,
            gamma,
            degree,
            coef0,
            mix,
        )
        self.epsilon, self.solver, self.tol = epsilon, solver, tol
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if not 0 <= self.epsilon < np.inf:
            raise InputError(f"epsilon must be zero or a positive number, not {self.epsilon!r}.")
        weights = row_weights(sample_weight, len(y))
        self._train(X, y.astype(np.float64), weights, weights, self.epsilon)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._values(X)[:, 0]
