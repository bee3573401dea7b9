"""Tune an SVM by swarm search on fixed folds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.svm import metrics
from prospect.svm.kernels import Kernel, mean_squared_distance
from prospect.svm.solver import check_solver
from prospect.svm.space import Range, Space
from prospect.svm.tasks import merge_alike, pair_signs
from prospect.svm.training import Trainer
from prospect.svm.validation import FoldFit, Folds, Validator
from prospect.swarm.loop import explore

_COST_OF_ALL_FEATURES = 0.01
_STEPS_PER_ROW = 200  # a candidate that needs more is scored as it stands


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting that was tried. `fitness` is `score`, less a small charge for each selected group."""

    C: float
    kernel: Kernel
    epsilon: float
    columns: tuple[int, ...] | None  # None when features were not being selected
    scores: np.ndarray  # one for each fold; NaN where the fold cannot be scored
    score: float  # their mean
    fitness: float
    converged: bool


@dataclass(frozen=True, eq=False)
class Search:
    candidates: list[Candidate]  # in the order tried, each once
    best_index: int
    history: np.ndarray  # the best fitness after the start and after each iteration
    on_bound: tuple[str, ...]  # the best candidate's parameters that lie at an end of their range

    @property
    def best(self) -> Candidate:
        return self.candidates[self.best_index]


def tune(
    rows: np.ndarray,
    targets: np.ndarray,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    *,
    weights: np.ndarray | None = None,
    kernel: str = "rbf",
    C: Range = (2**-3, 2**9),
    gamma: Range | None = None,
    degree: Range = (1, 4),
    mix: Range = (0.0, 1.0),
    epsilon: Range | None = None,
    column_groups: Sequence[Sequence[int]] | None = None,
    method: str = "ipso",
    particles: int = 12,
    iterations: int = 15,
    patience: int | None = 5,
    restarts: int = 1,
    resolution: float = 0.5,
    scoring: str | Callable[[FoldFit], float] = "roc_auc",
    score_weights: np.ndarray | None = None,
    loss: str = "hinge",
    solver: str = "smo",
    tolerance: float = 1e-3,
    seed: Any = 0,
    n_jobs: int | None = 1,
) -> Search:
    """Search for the settings with the best mean score on the held-out rows of `folds`.

    `targets` are class labels (of two, the greater is positive), or numbers to regress on if `epsilon`
    is given. `folds` are (train, test) row numbers. A row's box is C times its weight; held-out rows
    count equally unless `score_weights` is given. A range is (low, high), or one number to fix the
    parameter; gamma defaults to 1/32 to 16 over the mean squared distance between rows. With
    `column_groups`, each group is kept or dropped whole. `loss="squared"` charges box × slack² in place
    of box × slack. The result does not depend on `n_jobs`.
    """
    check_solver(solver)
    rows, regression = np.asarray(rows), epsilon is not None
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)
    if not (len(rows) == len(targets) == len(weights) and np.isfinite(rows).all() and (weights >= 0).all()):
        raise InputError("Each row needs finite features, one target and one weight that is not negative.")
    if gamma is None:
        unit = 1 / mean_squared_distance(rows, weights)
        gamma = (unit / 32, unit * 16)
    ranges = {"C": C, "gamma": gamma, "degree": degree, "mix": mix}
    space = Space(
        kernel, ranges if epsilon is None else {**ranges, "epsilon": epsilon}, resolution, column_groups
    )
    trainer = partial(Trainer, solver, tolerance, _STEPS_PER_ROW * max(len(rows), 100), loss=loss)
    table = _table(
        rows, _numbers(targets, regression), regression, folds, weights, scoring, score_weights, trainer
    )
    validate = Validator(table, n_jobs)
    candidates: list[Candidate] = []

    def evaluate(points: np.ndarray) -> np.ndarray:
        settings = [space.setting(point) for point in points]
        for point, setting, (scores, converged, _) in zip(points, settings, validate(settings), strict=True):
            defined = scores[~np.isnan(scores)]
            score = float(defined.sum() / len(defined)) if len(defined) else np.nan
            charge = _COST_OF_ALL_FEATURES * point[len(space.axes) :].mean() if space.groups else 0.0
            charge *= abs(score) if regression else 1  # errors come in the targets' unit
            candidates.append(Candidate(*setting, scores, score, score - charge, converged))
        return -np.array([candidate.fitness for candidate in candidates[-len(points) :]])

    trace = explore(
        evaluate,
        space.dimensions,
        method=method,
        particles=particles,
        iterations=iterations,
        seed=seed,
        patience=patience,
        restarts=restarts,
        snap=space.snap,
    )
    best = int(trace.values.argmin())
    if np.isnan(candidates[best].score):
        raise InputError(
            "No candidate could be scored. Check that the held-out rows of a fold hold more than one class "
            "or value, and scale the features if the kernel is polynomial."
        )
    return Search(candidates, best, -trace.history, space.on_bound(trace.points[best]))


def _numbers(targets: np.ndarray, regression: bool) -> np.ndarray:
    """The targets as numbers, or as places in the sorted classes."""
    if regression:
        return np.array(targets, np.float64)
    classes, labels = np.unique(targets, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The targets hold only one class; at least two are needed.")
    return labels


def _table(
    rows: np.ndarray,
    y: np.ndarray,
    regression: bool,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    weights: np.ndarray,
    scoring: str | Callable[[FoldFit], float],
    score_weights: np.ndarray | None,
    trainer: Callable[[], Trainer],
) -> Folds:
    numbers, classes = np.arange(len(rows)), int(y.max()) + 1
    # How often each fold trains on, and tests, each row: a bootstrap may list one twice.
    uses = np.array([[np.bincount(numbers[part], minlength=len(rows)) for part in fold] for fold in folds])
    if not len(uses):
        raise InputError("There are no folds to score candidates on.")
    if isinstance(scoring, str):
        counts = np.ones(len(rows)) if score_weights is None else score_weights
        kept, (weights, counts) = merge_alike(
            [y, rows, *uses.transpose(1, 2, 0)], np.array([weights, counts])
        )
        rows, y, uses = rows[kept], y[kept], uses[..., kept]
    targets = y[None] if regression else pair_signs(y, classes)
    if isinstance(scoring, str):
        scoring = partial(_apply, _metric(scoring, regression), targets, counts)
    tests = [np.arange(len(rows)).repeat(times) for times in uses[:, 1]]
    return Folds(rows, targets, uses[:, 0] * weights, tests, regression, scoring, trainer)


def _metric(name: str, regression: bool) -> metrics.Metric:
    known = metrics.FOR_REGRESSION if regression else metrics.FOR_CLASSES
    if name not in known:
        raise InputError(f"Unknown scoring '{name}'. {suggestion(name, known)}")
    return known[name]


def _apply(metric: metrics.Metric, targets: np.ndarray, weights: np.ndarray, fit: FoldFit) -> float:
    return metric(fit.decision, targets, fit.test, weights)
