"""Cross-validate many settings on fixed folds, sharing kernels and warm starts between them."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prospect.svm.solver import Duals
from prospect.svm.space import Setting
from prospect.svm.tasks import duals_for
from prospect.svm.training import KernelOverflow, Trainer

_VALUES_AT_A_TIME = 1_000_000  # folds are solved together while their arrays stay this small
_REMEMBERED_VALUES = 16_000_000
_FURTHEST_START = 4.0  # octaves


class FoldFit(NamedTuple):
    """A setting fitted to one fold's training rows, as a scoring function receives it."""

    setting: Setting
    coefficients: np.ndarray  # (pairs, rows)
    bias: np.ndarray
    decision: np.ndarray  # (pairs, rows), held-out rows included
    test: np.ndarray


class Outcome(NamedTuple):
    scores: np.ndarray
    converged: bool
    coefficients: np.ndarray | None  # float32 (folds × pairs, rows), if small enough to keep


@dataclass(frozen=True)
class Folds:
    """A table and its folds: all that a worker needs."""

    rows: np.ndarray
    targets: np.ndarray  # (pairs, rows)
    boxes: np.ndarray  # (folds, rows): the weight of each training row, 0 for the others
    tests: Sequence[np.ndarray]
    regression: bool
    score: Callable[[FoldFit], float]
    new_trainer: Callable[[], Trainer]

    def run(self, jobs: Sequence[tuple[Setting, np.ndarray | None]]) -> list[Outcome]:
        """Score (setting, start) pairs. Neighbours with the same kernel and columns share its matrix."""
        trainer, loaded, outcomes = self.new_trainer(), None, []
        together = max(_VALUES_AT_A_TIME // self.targets.size, 1)
        whole = self._duals(slice(None)) if together >= len(self.tests) else None
        for setting, start in jobs:
            try:
                if loaded != (key := (setting.kernel, setting.columns)):
                    loaded = None
                    trainer.use(setting.kernel, setting.select(self.rows))
                    loaded = key
                outcomes.append(self._score(trainer, setting, start, together, whole))
            except KernelOverflow:
                outcomes.append(Outcome(np.full(len(self.tests), np.nan), False, None))
        return outcomes

    def _duals(self, folds: slice) -> Duals:
        return duals_for(self.targets, self.boxes[folds], self.regression)

    def _score(
        self, trainer: Trainer, setting: Setting, start: np.ndarray | None, together: int, whole: Duals | None
    ) -> Outcome:
        pairs, scores, converged = len(self.targets), [], True
        for first in range(0, len(self.tests), together):
            folds = slice(first, first + together)
            found = trainer.solve((whole or self._duals(folds)).scaled(setting.C, setting.epsilon), start)
            converged &= bool(found.converged.all())
            for k, test in enumerate(self.tests[folds]):
                own = slice(k * pairs, (k + 1) * pairs)
                fit = FoldFit(setting, found.coefficients[own], found.bias[own], found.decision[own], test)
                scores.append(self.score(fit))
        return Outcome(np.array(scores), converged, found.coefficients.astype(np.float32) if whole else None)


class Validator:
    """Scores batches of settings. Starts come only from earlier batches, so workers cannot change results."""

    def __init__(self, folds: Folds, n_jobs: int | None) -> None:
        self._folds, self._n_jobs = folds, n_jobs
        capacity = _REMEMBERED_VALUES // (folds.targets.size * len(folds.tests))
        self._solved: deque[tuple[Setting, np.ndarray]] = deque(maxlen=min(capacity, 256))
        self._places: deque[list[float]] = deque(maxlen=self._solved.maxlen)

    def __call__(self, settings: Sequence[Setting]) -> list[Outcome]:
        places = [_place(setting) for setting in settings]
        jobs = list(zip(settings, self._starts(settings, places), strict=True))
        order = sorted(range(len(jobs)), key=lambda k: places[k][::-1])
        outcomes = dict(zip(order, self._run([jobs[k] for k in order]), strict=True))
        for k, setting in enumerate(settings):
            if (coefficients := outcomes[k].coefficients) is not None:
                self._solved.append((setting, coefficients))
                self._places.append(places[k])
        return [outcomes[k] for k in range(len(jobs))]

    def _run(self, jobs: list[tuple[Setting, np.ndarray | None]]) -> list[Outcome]:
        if self._n_jobs == 1 or len(jobs) == 1:
            return self._folds.run(jobs)
        from joblib import Parallel, delayed, effective_n_jobs

        workers = min(effective_n_jobs(self._n_jobs), len(jobs))
        tasks = (delayed(self._folds.run)(jobs[k::workers]) for k in range(workers))
        shares = Parallel(self._n_jobs, prefer="threads", batch_size=1)(tasks)
        return [shares[k % workers][k // workers] for k in range(len(jobs))]

    def _starts(self, settings: Sequence[Setting], places: list[list[float]]) -> list[np.ndarray | None]:
        if not self._solved:
            return [None] * len(settings)
        distances = np.abs(np.array(places)[:, None] - np.array(self._places)).sum(axis=2)
        return [
            _adapted(*self._solved[row.argmin()], setting) if row.min() <= _FURTHEST_START else None
            for setting, row in zip(settings, distances, strict=True)
        ]


def _place(setting: Setting) -> list[float]:
    """Coordinates in which near settings have like solutions."""
    kernel = setting.kernel
    columns = hash(setting.columns or ()) % 2**40 * 2 * _FURTHEST_START
    epsilon = math.log2(setting.epsilon or 1)
    return [
        math.log2(setting.C),
        epsilon,
        math.log2(kernel.gamma),
        4 * kernel.mix,
        2 * kernel.degree,
        columns,
    ]


def _adapted(solved: Setting, coefficients: np.ndarray, wanted: Setting) -> np.ndarray:
    return coefficients * np.float32(wanted.C / solved.C)
