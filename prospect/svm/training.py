"""Solve duals straight from the rows, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.svm.kernels import Kernel
from prospect.svm.scoring import Expansion
from prospect.svm.solver import Duals, Solutions, descend, feasible_start, solve_all

_LOSSES = ("hinge", "squared")
MOST_ROWS_IN_MEMORY = 8192  # a kernel matrix of 256 MiB
_MOST_ROWS_FOR_ONE_FIT = (
    1500  # with no folds or class pairs to share it, most of a larger matrix is never read
)
_FIRST_WORKING_ROWS = 256
_GROWTH = 1.1  # easy problems end while their working sets are still small


class KernelOverflow(InputError):
    """A polynomial kernel's values are too large for float32."""


@dataclass
class Trainer:
    """Holds the matrix of the latest kernel, or for a large table only a working set's part of it."""

    solver: str = "smo"
    tolerance: float = 1e-3
    max_steps: int = 10_000_000
    seed: int = 0
    loss: str = "hinge"  # or "squared"
    _gram: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.loss not in _LOSSES:
            raise InputError(f"Unknown loss '{self.loss}'. {suggestion(self.loss, _LOSSES)}")

    def use(self, kernel: Kernel, rows: np.ndarray, once: bool = False) -> "Trainer":
        """Set the kernel and the rows for the calls to `solve` that follow, or for just one problem."""
        self._kernel, self._rows = kernel, rows
        if len(rows) > (_MOST_ROWS_FOR_ONE_FIT if once else MOST_ROWS_IN_MEMORY):
            self._gram = None
        else:
            reusable = self._gram is not None and len(self._gram) == len(rows)
            self._gram = self._matrix(rows, self._gram if reusable else None)
        return self

    def solve(self, duals: Duals, start: np.ndarray | None = None) -> Solutions:
        if self.loss == "squared":
            duals = duals.with_squared_loss()
        if self._gram is not None:
            return solve_all(self._gram, duals, start, self.tolerance, self.solver, self.max_steps, self.seed)
        betas, outcomes = feasible_start(duals, start), []
        ridges = np.zeros(betas.shape) if duals.ridge is None else duals.ridge
        for target, lower, upper, ridge, beta in zip(*duals[:3], ridges, betas, strict=True):
            members = np.flatnonzero(lower < upper)
            own = Duals(target[members], lower[members], upper[members], duals.epsilon)
            beta[members], *outcome = self._by_working_sets(
                self._rows[members], own, ridge[members], beta[members]
            )
            outcomes.append(outcome)
        bias, converged, steps = np.array(outcomes).T
        used = betas.any(axis=0)
        values = Expansion(self._kernel, self._rows[used], betas[:, used].T, 0 * bias).score(self._rows)
        return Solutions(betas, bias, np.ascontiguousarray((values + bias).T), converged > 0, steps)

    def _matrix(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        gram = self._kernel.matrix(rows, out=out)
        if not np.isfinite(gram.diagonal()).all():
            raise KernelOverflow(
                f"{self._kernel} overflows on these rows. Scale the features, or lower the degree."
            )
        return gram

    def _by_working_sets(
        self, rows: np.ndarray, dual: Duals, ridge: np.ndarray, beta: np.ndarray
    ) -> tuple[np.ndarray, float, bool, int]:
        """Solve again and again for the rows that most want to rise or fall, until they no longer move."""
        columns, residual, steps = np.ascontiguousarray(rows.T, np.float32), dual.targets.copy(), 0
        moved, change = np.flatnonzero(beta), beta[beta != 0]
        size = _FIRST_WORKING_ROWS
        while True:
            residual -= Expansion(self._kernel, rows[moved], change[:, None], np.zeros(1)).score_columns(
                columns
            )[0]
            residual[moved] -= ridge[moved] * change
            chosen, gap = _working_set(residual, dual, beta, size)
            size = min(int(size * _GROWTH), MOST_ROWS_IN_MEMORY // 2)
            gram = self._matrix(rows[chosen])
            targets = (
                residual[chosen] + np.einsum("ij,j->i", gram, beta[chosen]) + ridge[chosen] * beta[chosen]
            )
            part = Duals(
                targets[None],
                dual.lower[None, chosen],
                dual.upper[None, chosen],
                dual.epsilon,
                ridge[None, chosen],
            )
            whole = len(chosen) == len(rows)
            enough = self.tolerance if whole else max(self.tolerance, 0.1 * gap)
            found = descend(
                gram, part, beta[None, chosen], enough, self.solver, self.max_steps - steps, self.seed
            )
            change = found.coefficients[0] - beta[chosen]
            moved, change = chosen[change != 0], change[change != 0]
            beta[chosen], steps = found.coefficients[0], steps + int(found.steps[0])
            if whole or not found.steps[0]:
                return beta, found.bias[0], found.converged[0], steps


def _working_set(residual: np.ndarray, dual: Duals, beta: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    """About `size` rows that gain most by moving, as many again off their bounds, and the widest gap.

    Without the free rows, each round would undo much of the one before.
    """
    rising = np.where(beta < dual.upper, residual - np.where(beta >= 0, dual.epsilon, -dual.epsilon), -np.inf)
    falling = np.where(beta > dual.lower, np.where(beta > 0, dual.epsilon, -dual.epsilon) - residual, -np.inf)
    gap = rising.max(initial=-np.inf) + falling.max(initial=-np.inf)
    if len(beta) <= size:
        return np.arange(len(beta)), gap
    free = np.flatnonzero((dual.lower < beta) & (beta < dual.upper) & (beta != 0))
    half = size // 2
    ends = [np.argpartition(gain, -half)[-half:] for gain in (rising, falling)]
    if len(free) > size:
        free = free[np.argsort(rising[free])[np.r_[:half, -half:0]]]
    return np.unique(np.concatenate([*ends, free])), gap
