"""Solve SVM duals on a kernel matrix that many problems share."""

from typing import NamedTuple

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.svm import smo, swarm_solver

SOLVERS = ("smo", "qpso", "pso")


class Solution(NamedTuple):
    """A two-class model: decision = gram @ (alpha * signs) + bias, for held-out rows too."""

    alpha: np.ndarray
    bias: float
    decision: np.ndarray


class Duals(NamedTuple):
    """Problems over the same rows, one to a row of each (problems, rows) float64 array.

    Each is: minimise ½ βᵀ(K + ridge)β - targetᵀβ + epsilon Σ|β| with lower ≤ β ≤ upper and Σβ = 0.
    """

    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float = 0.0
    ridge: np.ndarray | None = None  # added to the kernel's diagonal

    @classmethod
    def classification(cls, signs: np.ndarray, box: np.ndarray) -> "Duals":
        """Rows whose sign or box is zero take no part."""
        signs = np.ascontiguousarray(signs, np.float64)
        return cls(signs, np.where(signs < 0, -box, 0.0), np.where(signs > 0, box, 0.0))

    def scaled(self, factor: float, epsilon: float = 0.0) -> "Duals":
        return Duals(self.targets, self.lower * factor, self.upper * factor, epsilon)

    def with_squared_loss(self) -> "Duals":
        """The same rows, each costing box × slack² instead of box × slack (as in `LinearSVC`)."""
        box = np.maximum(self.upper, -self.lower)
        ridge = np.divide(0.5, box, out=np.zeros_like(box), where=box > 0)
        # No row can cost more than the whole of the model f = 0 does, so these bounds are never reached.
        reach = 4 * np.sqrt(box * (box * self.targets**2).sum(axis=1, keepdims=True))
        return Duals(
            self.targets, np.sign(self.lower) * reach, np.sign(self.upper) * reach, self.epsilon, ridge
        )


class Solutions(NamedTuple):
    """For each problem: decision = gram @ coefficients + bias."""

    coefficients: np.ndarray
    bias: np.ndarray
    decision: np.ndarray
    converged: np.ndarray
    steps: np.ndarray


def solve(
    gram: np.ndarray,
    signs: np.ndarray,
    box: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
    solver: str = "smo",
) -> Solution:
    """Fit a two-class SVM.

    `signs` are ±1 and `box` is each row's C; a row with a box of zero is held out. `start` is any
    earlier alpha, feasible or not; after a change of C, scale it by the same factor.
    """
    signs = np.asarray(signs, np.float64)
    duals = Duals.classification(signs[None], np.asarray(box, np.float64))
    found = solve_all(gram, duals, None if start is None else (start * signs)[None], tolerance, solver)
    return Solution(np.abs(found.coefficients[0]), float(found.bias[0]), found.decision[0])


def solve_all(
    gram: np.ndarray,
    duals: Duals,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
    solver: str = "smo",
    max_steps: int = 10_000_000,
    seed: int = 0,
) -> Solutions:
    """Solve every problem, from the coefficients `start` if given."""
    check_solver(solver)
    if start is None:
        swarm = solver != "smo"
        start = (
            swarm_solver.random_start(duals.lower, duals.upper, seed) if swarm else _cold_start(gram, duals)
        )
    return descend(gram, duals, feasible_start(duals, start), tolerance, solver, max_steps, seed)


def check_solver(solver: str) -> None:
    if solver not in SOLVERS:
        raise InputError(f"Unknown solver '{solver}'. {suggestion(str(solver), SOLVERS)}")


def _cold_start(gram: np.ndarray, duals: Duals) -> np.ndarray | None:
    """With a small C most multipliers end on their bound, and it is quicker to start them there."""
    if duals.ridge is not None or len(gram) < 300 or len(gram) != duals.targets.shape[1]:
        return None
    full = duals.lower + duals.upper
    sample = np.einsum("pn,sn->ps", full.astype(np.float32), gram[:: len(gram) // 16])
    return full * (sample.std(axis=1, keepdims=True) < 3)  # margins far past 1 would have to be undone


def feasible_start(duals: Duals, start: np.ndarray | None) -> np.ndarray:
    if start is None:
        return np.zeros(duals.targets.shape)
    beta = np.array(start, np.float64, order="C").reshape(duals.targets.shape)
    smo.make_feasible(beta, duals.lower, duals.upper)
    return beta


def descend(
    gram: np.ndarray, duals: Duals, beta: np.ndarray, tolerance: float, solver: str, max_steps: int, seed: int
) -> Solutions:
    """Improve `beta` in place, keeping each problem's sum of coefficients."""
    gram = np.require(gram, np.float32, ["C", "W"])
    if gram.shape != (beta.shape[1],) * 2:
        raise ValueError(f"Expected a square kernel matrix for {beta.shape[1]} rows, got {gram.shape}.")
    residuals, report = np.empty(beta.shape), np.empty((len(beta), 3))
    epsilon, tolerance, max_steps = float(duals.epsilon), float(tolerance), int(max_steps)
    bias, converged, steps = report.T
    ridge, swarm_steps = np.zeros(beta.shape) if duals.ridge is None else duals.ridge, []
    if solver != "smo":
        rng, quantum = np.random.default_rng(seed), solver == "qpso"
        swarm_steps = [
            swarm_solver.minimise(
                gram, target, low, high, extra, epsilon, own, tolerance, max_steps, quantum, rng
            )
            for target, low, high, extra, own in zip(*duals[:3], ridge, beta, strict=True)
        ]
        max_steps = 0  # SMO is left only to work out the bias and the decision values
    smo.minimise(
        gram,
        duals.targets,
        duals.lower,
        duals.upper,
        ridge,
        epsilon,
        beta,
        tolerance,
        max_steps,
        residuals,
        report,
        smo.scratch_for(len(gram)),
    )
    steps = np.array(swarm_steps) if swarm_steps else steps
    return Solutions(
        beta, bias, duals.targets - residuals - ridge * beta + bias[:, None], converged > 0, steps
    )
