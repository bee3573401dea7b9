"""Solve duals straight from the rows, in bounded memory."""

import numpy as np

from prospect.errors import InputError
from prospect.svm.kernels import Kernel
from prospect.svm.scoring import Expansion
from prospect.svm.solver import Duals, Solutions, descend, feasible_start, solve_all

MOST_ROWS_IN_MEMORY = 8192  # a kernel matrix of 256 MiB
_WORKING_ROWS = 2048


class Trainer:
    """Holds the matrix of the latest kernel, or for a large table only a working set's part of it."""

    def __init__(
        self, solver: str = "smo", tolerance: float = 1e-3, max_steps: int = 10_000_000, seed: int = 0
    ) -> None:
        self._settings = tolerance, solver, max_steps, seed
        self._gram: np.ndarray | None = None

    def use(self, kernel: Kernel, rows: np.ndarray) -> "Trainer":
        """Set the kernel and the rows for the calls to `solve` that follow."""
        self._kernel, self._rows = kernel, rows
        if len(rows) > MOST_ROWS_IN_MEMORY:
            self._gram = None
        else:
            reusable = self._gram is not None and len(self._gram) == len(rows)
            self._gram = self._matrix(rows, self._gram if reusable else None)
        return self

    def solve(self, duals: Duals, start: np.ndarray | None = None) -> Solutions:
        if self._gram is not None:
            return solve_all(self._gram, duals, start, *self._settings)
        betas = feasible_start(duals, start)
        parts = [
            self._by_working_sets(*problem, duals.epsilon) for problem in zip(*duals[:3], betas, strict=True)
        ]
        return Solutions(betas, *(np.array(field) for field in zip(*parts, strict=True)))

    def _matrix(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        gram = self._kernel.matrix(rows, out=out)
        if not np.isfinite(gram.diagonal()).all():
            raise KernelOverflow(
                f"{self._kernel} overflows on these rows. Scale the features, or lower the degree."
            )
        return gram

    def _values(self, indices: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        used = coefficients != 0
        part = Expansion(self._kernel, self._rows[indices[used]], coefficients[used, None], np.zeros(1))
        return part.score(self._rows)[:, 0].astype(np.float64)

    def _by_working_sets(
        self, target: np.ndarray, lower: np.ndarray, upper: np.ndarray, beta: np.ndarray, epsilon: float
    ) -> tuple[float, np.ndarray, bool, int]:
        """Solve again and again for the rows that most want to rise or fall, until they no longer move."""
        tolerance, solver, max_steps, seed = self._settings
        members = np.flatnonzero(lower < upper)
        values, steps = self._values(members, beta[members]), 0
        while True:
            residual = target - values
            gain = np.where(beta < upper, residual - np.where(beta >= 0, epsilon, -epsilon), -np.inf)[members]
            loss = np.where(beta > lower, residual - np.where(beta > 0, epsilon, -epsilon), np.inf)[members]
            half = _WORKING_ROWS // 2
            chosen = members[np.union1d(np.argsort(-gain)[:half], np.argsort(loss)[:half])]
            gram = self._matrix(self._rows[chosen])
            own = np.einsum("ij,j->i", gram, beta[chosen])
            part = Duals((residual[chosen] + own)[None], lower[None, chosen], upper[None, chosen], epsilon)
            enough = max(tolerance, 0.1 * (gain.max(initial=-np.inf) - loss.min(initial=np.inf)))
            found = descend(gram, part, beta[None, chosen], enough, solver, max_steps - steps, seed)
            if not found.steps[0]:
                return found.bias[0], values + found.bias[0], found.converged[0], steps
            values += self._values(chosen, found.coefficients[0] - beta[chosen])
            beta[chosen], steps = found.coefficients[0], steps + int(found.steps[0])


class KernelOverflow(InputError):
    """A polynomial kernel's values are too large for float32."""
