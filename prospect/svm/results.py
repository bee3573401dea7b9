"""A search in scikit-learn's terms: its scorers going in, and `cv_results_` coming out."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring

from prospect.errors import InputError
from prospect.svm import metrics
from prospect.svm.search import Candidate, Search
from prospect.svm.space import KERNEL_PARAMETERS, Setting
from prospect.svm.validation import FoldFit


@dataclass(frozen=True)
class FoldScorer:
    """Hands a scikit-learn scorer a real fitted estimator, built from the fold's solution."""

    scorer: Any
    machine: Any
    X: np.ndarray
    y: np.ndarray
    origin: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def unless_built_in(
        cls,
        scoring: Any,
        machine: Any,
        X: np.ndarray,
        y: np.ndarray,
        origin: np.ndarray,
        weights: np.ndarray | None,
    ) -> "FoldScorer | str":
        classifier = is_classifier(machine)
        if scoring is None:
            return "accuracy" if classifier else "r2"
        if not (isinstance(scoring, str) or callable(scoring)):
            raise InputError(f"scoring must be one scorer or its name, not {scoring!r}.")
        if scoring in list(metrics.FOR_CLASSES if classifier else metrics.FOR_REGRESSION):
            return scoring
        scorer = check_scoring(machine, scoring)
        weighs = "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
        return cls(scorer, machine, X, y, origin, weights if weighs else None)

    def __call__(self, fit: FoldFit) -> float:
        setting, model = fit.setting, clone(self.machine)
        model.set_params(**parameters(setting, not is_classifier(model)))
        rows = setting.select(self.X)
        model.adopt(setting.kernel, rows, setting.select(self.origin[None])[0], fit.coefficients, fit.bias)
        if is_classifier(model):
            model.classes_ = np.unique(self.y)
        extra = {} if self.weights is None else {"sample_weight": self.weights[fit.test]}
        return float(self.scorer(model, rows[fit.test], self.y[fit.test], **extra))


def parameters(setting: Candidate | Setting, regression: bool) -> dict[str, float]:
    """The arguments that make `KernelSVC` or `KernelSVR` this model."""
    own = {name: getattr(setting.kernel, name) for name in KERNEL_PARAMETERS[setting.kernel.name]}
    return {"C": setting.C, **own} | ({"epsilon": setting.epsilon} if regression else {})


def cv_results(search: Search, regression: bool) -> dict[str, Any]:
    params = [parameters(candidate, regression) for candidate in search.candidates]
    scores = np.array([candidate.scores for candidate in search.candidates])
    loss = np.nan_to_num([-candidate.fitness for candidate in search.candidates], nan=np.inf)
    results = {
        "params": params,
        **{f"param_{name}": np.ma.array([one[name] for one in params]) for name in params[0]},
        **{f"split{k}_test_score": fold for k, fold in enumerate(scores.T)},
        "mean_test_score": np.array([candidate.score for candidate in search.candidates]),
        "std_test_score": np.ma.masked_invalid(scores).std(axis=1).filled(np.nan),
        "rank_test_score": np.searchsorted(np.sort(loss), loss).astype(np.int32) + 1,
        "converged": np.array([candidate.converged for candidate in search.candidates]),
    }
    if search.best.columns is not None:
        results["features"] = [candidate.columns for candidate in search.candidates]
    return results
