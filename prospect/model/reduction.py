"""A few dozen fitted centres in place of thousands of support vectors, checked against them on every run."""

from dataclasses import dataclass

import numpy as np

from prospect.svm.kernels import Kernel, mean_squared_distance
from prospect.svm.scoring import Expansion

LEAST_CORRELATION, LEAST_TOP_KEPT = 0.999, 0.98
_SIZES = 24, 48, 96, 192, 384
_ROWS_A_CENTRE = 100  # with fewer, the centres fit these rows and not the ground
_RIDGE = 1e-3


@dataclass(frozen=True)
class Reduction:
    expansion: Expansion
    rank_correlation: float = 1.0
    top_kept: float = 1.0  # the share of the exact top 1% that stays in it


def reduced(exact: Expansion, ground: np.ndarray, deposits: np.ndarray, cells: int) -> Reduction:
    """The smallest set that, fitted to half of the `ground` rows, ranks the other half as `exact` does.

    No set is tried that would take longer to fit than it could save on a map of `cells`.
    """
    count, width = exact.centres.shape
    saving = cells * count * (width + 20)
    sizes = [size for size in _SIZES if 3 * size < count and _work_to_fit(size, width, len(ground)) < saving]
    if not sizes:
        return Reduction(exact)
    scores = exact.score(ground)[:, 0]
    half = len(ground) // 2
    best = np.argsort(-scores[:half])[: half // 20]  # the top of the map is what gets drilled
    pool = np.vstack([deposits[:: len(deposits) // 300 + 1], ground[best], ground[:half]])
    targets = np.r_[exact.score(pool[: -len(best) - half])[:, 0], scores[best], scores[:half]]
    kernel = exact.kernel if exact.kernel.name == "rbf" else Kernel(gamma=1 / mean_squared_distance(pool))
    centres = pool[:0]
    for size in sizes:
        rows, target = (each[: len(pool) - half + _ROWS_A_CENTRE * size] for each in (pool, targets))
        added = rows[np.linspace(0, len(rows) - 1 - size, size - len(centres)).astype(int) + len(centres)]
        centres = _moved(kernel, np.vstack([centres, added]), rows, target)
        candidate = fitted_on(kernel, centres, rows, target[:, None])
        agreement = _agreement(scores[half:], candidate.score(ground[half:])[:, 0])
        if agreement[0] >= LEAST_CORRELATION and agreement[1] >= LEAST_TOP_KEPT:
            return Reduction(candidate, *agreement)
    return Reduction(exact)


def _steps(size: int) -> int:
    return 70 + size // 3


def _work_to_fit(size: int, width: int, ground: int) -> int:
    """In multiply-adds, doubled because they run on one core and not on all."""
    return 2 * _steps(size) * min(_ROWS_A_CENTRE * size + 1000, ground // 2) * size * (size + 3 * width + 60)


def fitted_on(kernel: Kernel, centres: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> Expansion:
    """The expansion on these centres that comes nearest to (n, k) targets."""
    basis = kernel.matrix(rows, centres).astype(float)
    weights = _least_squares(basis - basis.mean(axis=0), targets - targets.mean(axis=0))
    return Expansion(kernel, centres, weights, targets.mean(axis=0) - basis.mean(axis=0) @ weights)


def _least_squares(basis: np.ndarray, targets: np.ndarray) -> np.ndarray:
    normal = (basis.T @ basis).astype(float)
    normal[np.diag_indices_from(normal)] += _RIDGE
    return np.linalg.solve(normal, basis.T @ targets).astype(basis.dtype)


def _moved(kernel: Kernel, centres: np.ndarray, rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Centres slid downhill on the squared error, with the weights solved afresh at each step."""
    from scipy.optimize import minimize

    target, length = target - target.mean(), kernel.gamma**-0.5
    columns = np.ascontiguousarray(rows.T)

    def error(flat: np.ndarray) -> tuple[float, np.ndarray]:
        at = (flat.reshape(centres.shape) * length).astype(np.float32)
        values = kernel.matrix(at, columns.T)
        basis = (values - values.mean(axis=1, keepdims=True)).T
        weights = _least_squares(basis, target)
        misfit = basis @ weights - target
        values *= misfit
        slope = 4 / length * weights[:, None] * (values @ rows - values.sum(axis=1)[:, None] * at)
        return float(misfit @ misfit + _RIDGE * weights @ weights), slope.ravel().astype(float)

    found = minimize(
        error,
        centres.ravel() / length,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _steps(len(centres))},
    )
    return (found.x.reshape(centres.shape) * length).astype(np.float32)


def _agreement(exact: np.ndarray, approximate: np.ndarray) -> tuple[float, float]:
    ranks = [np.searchsorted(np.sort(scores), scores) for scores in (exact, approximate)]
    tops = [scores >= np.quantile(scores, 0.99) for scores in (exact, approximate)]
    return float(np.asarray(np.corrcoef(ranks))[0, 1]), float(tops[1][tops[0]].mean())
