"""The loop that every optimiser runs in: memory of past points, history, early stop and restarts."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from prospect.errors import InputError, suggestion
from prospect.swarm import baselines, bats, particles
from prospect.swarm.particles import Evaluate

METHODS: dict[str, Callable[..., Iterator[None]]] = {
    "pso": particles.pso,
    "ipso": particles.ipso,
    "dpso1": particles.dpso1,
    "dpso2": particles.dpso2,
    "qpso": particles.qpso,
    "bat": bats.bat,
    "tsba": bats.tsba,
    "ga": baselines.ga,
    "grid": baselines.grid,
    "random": baselines.random,
}
_BLIND = ("grid", "random")  # they do not converge, so a pause in progress is no reason to stop
_LEAST_PROGRESS = 1e-6  # of the value, when that is under 1


class Trace(NamedTuple):
    """Every distinct point in the order evaluated, and the best value after each iteration."""

    points: np.ndarray
    values: np.ndarray
    history: np.ndarray
    message: str


class _Memory:
    """Evaluates each distinct point once."""

    def __init__(self, evaluate: Evaluate, snap: Callable[[np.ndarray], np.ndarray]) -> None:
        self.evaluate, self.snap = evaluate, snap
        self.values: dict[tuple[float, ...], float] = {}
        self.best_of_run = np.inf

    def __call__(self, points: np.ndarray) -> np.ndarray:
        keys = [tuple(point) for point in self.snap(points).tolist()]
        if new := [key for key in dict.fromkeys(keys) if key not in self.values]:
            values = self.evaluate(np.array(new))
            self.values.update(zip(new, np.where(np.isnan(values), np.inf, values).tolist(), strict=True))
        known = [self.values[key] for key in keys]
        self.best_of_run = min(self.best_of_run, *known)
        return np.array(known)


def explore(
    evaluate: Evaluate,
    dimensions: int,
    *,
    method: str,
    particles: int,
    iterations: int,
    seed: Any,
    patience: int | None = None,
    restarts: int = 1,
    target: float = -np.inf,
    snap: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Trace:
    """Minimise over the unit cube. `evaluate` receives batches of new points, as `snap` has rounded them."""
    if method not in METHODS:
        raise InputError(f"Unknown search method '{method}'. {suggestion(str(method), METHODS)}")
    _check_count("particles", particles, 1)
    _check_count("iterations", iterations, 0)
    _check_count("restarts", restarts, 1)
    if patience is not None:
        _check_count("patience", patience, 1)
    rng, memory = np.random.default_rng(seed), _Memory(evaluate, snap)
    history: list[float] = []
    for _ in range(restarts):
        memory.best_of_run, mark, idle, message = np.inf, np.inf, 0, "Used every iteration."
        for _ in METHODS[method](memory, rng, (particles, dimensions), iterations):
            best = memory.best_of_run
            history.append(min([best, *history[-1:]]))
            mark, idle = (best, 0) if best + _LEAST_PROGRESS * min(abs(best), 1) < mark else (mark, idle + 1)
            if best <= target:
                message = "Reached the target."
                break
            if idle == patience and method not in _BLIND:
                message = f"No progress in {patience} iterations."
                break
        if history[-1] <= target:
            break
    values = np.array(list(memory.values.values()))
    return Trace(np.array(list(memory.values)), values, np.array(history), message)


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def minimize(
    f: Callable[[np.ndarray], float],
    bounds: Any,
    method: str = "ipso",
    particles: int = 40,
    iterations: int = 50,
    seed: Any = 0,
    *,
    patience: int | None = None,
    restarts: int = 1,
    target: float = -np.inf,
) -> Any:
    """Minimise `f` within `bounds`, given as (low, high) pairs or as `scipy.optimize.Bounds`.

    A run ends after `iterations`, after `patience` iterations without progress, or on reaching
    `target`. The best of `restarts` independent runs is kept. NaN counts as the worst value.

    Returns a `scipy.optimize.OptimizeResult` with two more fields: `history`, the best value after
    the start and after each iteration, and `on_bound`, which marks the coordinates of `x` on a bound.

    >>> minimize(lambda x: ((x - 3) ** 2).sum(), [(-10, 10)] * 2).x.round(2)
    array([3., 3.])
    """
    from scipy.optimize import OptimizeResult

    box = np.array(np.column_stack([bounds.lb, bounds.ub]) if hasattr(bounds, "lb") else bounds, dtype=float)
    if box.shape[1:] != (2,) or not len(box) or not np.isfinite(box).all() or (box[:, 0] > box[:, 1]).any():
        raise InputError("bounds must be one finite (low, high) pair for each variable, with low ≤ high.")
    low, high = box.T

    def place(points: np.ndarray) -> np.ndarray:
        return (low * (1 - points) + high * points).clip(low, high)

    trace = explore(
        lambda points: np.array([np.asarray(f(x), dtype=float).item() for x in points]),
        len(box),
        method=method,
        particles=particles,
        iterations=iterations,
        seed=seed,
        patience=patience,
        restarts=restarts,
        target=target,
        snap=place,
    )
    x, fun = trace.points[trace.values.argmin()], float(trace.values.min())
    on_bound = (low < high) & (np.minimum(x - low, high - x) <= 1e-9 * (high - low))
    message = trace.message if fun < np.inf else "No point gave a finite value."
    return OptimizeResult(
        x=x,
        fun=fun,
        nfev=len(trace.values),
        nit=len(trace.history) - 1,
        success=fun < np.inf,
        message=message + (" The best point lies on a bound." if on_bound.any() else ""),
        history=trace.history,
        on_bound=on_bound,
    )
