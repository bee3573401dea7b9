"""The SVM dual solved by a swarm, four coefficients at a time. It reaches SMO's optimum, more slowly."""

import numpy as np
from numba import njit

from prospect.svm.smo import offsets

_SET = 4
_PARTICLES = 20
_ITERATIONS = 30


def random_start(lower: np.ndarray, upper: np.ndarray, seed: int) -> np.ndarray:
    """Up to ten random rows of each sign share one random multiplier."""
    rng, beta = np.random.default_rng(seed), np.zeros(lower.shape)
    for start, low, high in zip(beta, lower, upper, strict=True):
        positive, negative = np.flatnonzero(high > 0), np.flatnonzero((low < 0) & (high == 0))
        if count := min(10, len(positive), len(negative)):
            positive, negative = rng.permutation(positive)[:count], rng.permutation(negative)[:count]
            start[positive] = rng.uniform(0, min(high[positive].min(), -low[negative].max()))
            start[negative] = -start[positive]
    return beta


@njit(nogil=True)
def _project(step, least, most):  # type: ignore[no-untyped-def]
    """Shift and clip a step so that it lies in its box and sums to zero; clipping alone breaks the sum."""
    below, above, sum_below, sum_above = -np.inf, np.inf, 0.0, 0.0
    for k in range(2 * _SET):  # the sum falls with the shift, in straight lines between these corners
        shift, total = step[k // 2] - (most[k // 2] if k % 2 else least[k // 2]), 0.0
        for t in range(_SET):
            total += min(max(step[t] - shift, least[t]), most[t])
        if total >= 0 and shift > below:
            below, sum_below = shift, total
        if total <= 0 and shift < above:
            above, sum_above = shift, total
    shift = below if below > -np.inf else above
    if sum_below > 0 > sum_above:
        shift += (above - below) * sum_below / (sum_below - sum_above)
    for t in range(_SET):
        step[t] = min(max(step[t] - shift, least[t]), most[t])


@njit(nogil=True)
def _best_step(block, slope, least, most, smallest, quantum, rng):  # type: ignore[no-untyped-def]
    """Minimise ½ δᵀ block δ - slopeᵀδ. One particle starts at δ = 0, so the dual never gets worse."""
    x, best, velocity = (
        np.zeros((_PARTICLES, _SET)),
        np.zeros((_PARTICLES, _SET)),
        np.zeros((_PARTICLES, _SET)),
    )
    values, mean, before, leader = np.zeros(_PARTICLES), np.zeros(_SET), np.zeros(_SET), 0
    widest = smallest
    for t in range(_SET):
        widest = max(widest, most[t] - least[t])
    for iteration in range(-1, _ITERATIONS):
        for t in range(_SET):
            mean[t] = 0
            for p in range(_PARTICLES):
                mean[t] += best[p, t] / _PARTICLES
        for p in range(iteration < 0, _PARTICLES):
            own, social = rng.random(), rng.random()
            for t in range(_SET):
                before[t] = x[p, t]
                if iteration < 0:
                    x[p, t] = smallest * (widest / smallest) ** own * (2 * rng.random() - 1)
                elif quantum:
                    reach = (1 - 0.5 * iteration / _ITERATIONS) * abs(mean[t] - x[p, t])
                    centre = best[leader, t] + rng.random() * (best[p, t] - best[leader, t])
                    x[p, t] = centre + reach * np.log(1 - rng.random()) * (1 if rng.random() < 0.5 else -1)
                else:
                    pull = own * (best[p, t] - x[p, t]) + social * (best[leader, t] - x[p, t])
                    x[p, t] += 0.7 * velocity[p, t] + 1.4 * pull
            _project(x[p], least, most)
            value = 0.0
            for t in range(_SET):
                velocity[p, t] = 0.0 if iteration < 0 else x[p, t] - before[t]
                value -= slope[t] * x[p, t]
                for u in range(_SET):
                    value += 0.5 * x[p, t] * block[t, u] * x[p, u]
            if iteration < 0 or value < values[p]:
                values[p] = value
                for t in range(_SET):
                    best[p, t] = x[p, t]
                leader = p if value < values[leader] else leader
    return best[leader]


@njit(cache=True, nogil=True)
def minimise(gram, target, lower, upper, ridge, epsilon, beta, tolerance, limit, quantum, rng):  # type: ignore[no-untyped-def]
    """Improve `beta` in place by QPSO or PSO on the most violating rows; return the working sets used."""
    n = len(gram)
    residual, chosen, block = target.copy(), np.zeros(_SET, np.intp), np.zeros((_SET, _SET))
    slope, floor, ceiling = np.zeros(_SET), np.zeros(_SET), np.zeros(_SET)
    least, most = np.zeros(_SET), np.zeros(_SET)
    for i in range(n):
        residual[i] -= ridge[i] * beta[i]
        for t in range(n):
            residual[t] -= beta[i] * gram[i, t]
    for used in range(limit):
        for k in range(_SET):  # rows to raise and rows to lower, in turn
            chosen[k], urge, raising = -1, -np.inf, k % 2 == 0
            for t in range(n):
                rise, fall = offsets(beta[t], lower[t], upper[t], epsilon)
                wish = residual[t] + rise if raising else -residual[t] - fall
                for earlier in range(k):
                    wish = -np.inf if chosen[earlier] == t else wish
                if wish > urge:
                    chosen[k], urge = t, wish
            i = chosen[k]
            if i < 0 and k < 2:
                return used
            positive = beta[i] > 0 or (beta[i] == 0 and raising)  # stay on one side of the corner of ε|β|
            floor[k], ceiling[k] = (0.0, upper[i]) if positive else (lower[i], 0.0)
            slope[k] = residual[i] - (epsilon if positive else -epsilon)
            least[k], most[k] = (0.0, 0.0) if i < 0 else (floor[k] - beta[i], ceiling[k] - beta[i])
        gap, steepest = slope[0] - slope[1], 1e-12
        if not gap > 0.9 * tolerance:
            return used
        for k in range(_SET):
            for u in range(_SET):
                block[k, u] = gram[chosen[k], chosen[u]]
            block[k, k] += ridge[chosen[k]]
            steepest = max(steepest, block[k, k])
        smallest = 0.1 * min(most[0] - least[0], gap / steepest)
        step = _best_step(block, slope, least, most, smallest, quantum, rng)
        for k in range(_SET):
            i, slack = chosen[k], 1e-12 * (most[k] - least[k])
            if i >= 0:
                at_floor, at_ceiling = step[k] <= least[k] + slack, step[k] >= most[k] - slack
                beta[i] = floor[k] if at_floor else ceiling[k] if at_ceiling else beta[i] + step[k]
                residual[i] -= ridge[i] * step[k]
                for t in range(n):
                    residual[t] -= step[k] * gram[i, t]
    return limit
