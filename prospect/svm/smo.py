"""Sequential minimal optimisation of the dual shared by classification and regression.

    minimise ½ βᵀ(K + ridge)β - targetᵀβ + ε Σ|β|   subject to   lower ≤ β ≤ upper,  Σβ constant

Each round picks the coefficients that can still move, works on them in float32, and then brings the
float64 residual (target - (K + ridge)β) of every row up to date. Rows with
lower = upper = 0 are held out.
"""

import numpy as np
from numba import njit

from prospect.svm.pairs import LEAST_CURVATURE, choose_second, step_and_choose_first
from prospect.svm.simd import LANES

_ROUND_GAIN = 0.03  # a round ends when it has cut the gap to this share
_FLOAT32_ERROR = 1e-7

# Called only from compiled code; leaving out the Python wrappers shortens the first run.
_inner = njit(nogil=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]


@_inner
def offsets(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a residual for the gain from raising, and the loss from lowering, its coefficient."""
    rise = -np.inf if beta >= upper else -epsilon if beta >= 0 else epsilon
    fall = np.inf if beta <= lower else -epsilon if beta > 0 else epsilon
    return rise, fall


@_inner
def _catch_up(gram, ridge, beta, known, residual, rows, amounts):  # type: ignore[no-untyped-def]
    """Bring the residual from the coefficients `known` to `beta`, four kernel rows to a pass."""
    count = 0
    for t in range(len(beta)):
        rows[count], amounts[count], known[t] = t, beta[t] - known[t], beta[t]
        residual[t] -= ridge[t] * amounts[count]
        count += amounts[count] != 0
    for k in range(count, count + 3):
        rows[k], amounts[k] = rows[0], 0.0
    for k in range(0, count, 4):
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        wa, wb, wc, wd = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
        for t in range(len(residual)):
            residual[t] -= (wa * gram[a, t] + wb * gram[b, t]) + (wc * gram[c, t] + wd * gram[d, t])


@_inner
def _descend(gram, ridge, active, size, beta, lower, upper, epsilon, tolerance, limit, work, slots, cache):  # type: ignore[no-untyped-def]
    """SMO steps on the active rows. Their kernel rows are gathered on first use, unless all are active."""
    residual, rise, fall, diagonal = work[0], work[1], work[2], work[3]
    whole = size == len(gram)
    matrix = gram.reshape(-1) if whole else cache
    stride, used = (size + LANES - 1) // LANES * LANES, 0
    for k in range(size):
        slots[k] = k * size if whole else -1
    i, top = step_and_choose_first(residual, rise, diagonal, 0, 0, 0.0, stride)
    j, length = i, size if whole else stride
    for steps in range(limit):
        for turn in range(2):
            k = j if turn else i
            if slots[k] < 0:
                source, target = gram[active[k]], cache[used:]
                for t in range(stride):
                    target[t] = source[active[t]]
                slots[k] = used
                used += stride
            if turn == 0:
                j, gap = choose_second(residual, fall, diagonal, matrix, slots[i], i, top, length)
                if not gap > tolerance or j >= size:
                    return steps
        a, b = active[i], active[j]
        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * matrix[slots[i] + j]
        step = (np.float64(top) - residual[j] - fall[j]) / max(curvature, LEAST_CURVATURE)
        if not step > 0:
            return steps
        ceiling = min(0.0, upper[a]) if beta[a] < 0 else upper[a]  # ε|β| has a corner at zero
        floor = max(0.0, lower[b]) if beta[b] > 0 else lower[b]
        step = min(step, min(ceiling - beta[a], beta[b] - floor))
        snap = step * (1 + 1e-12)
        beta[a] = ceiling if snap >= ceiling - beta[a] else beta[a] + step
        beta[b] = floor if snap >= beta[b] - floor else beta[b] - step
        rise[i], fall[i] = offsets(beta[a], lower[a], upper[a], epsilon)
        rise[j], fall[j] = offsets(beta[b], lower[b], upper[b], epsilon)
        residual[i] -= ridge[a] * step
        residual[j] += ridge[b] * step
        i, top = step_and_choose_first(residual, rise, matrix, slots[i], slots[j], step, length)
    return limit


@_inner
def _survey(target, ridge, lower, upper, epsilon, beta, residual):  # type: ignore[no-untyped-def]
    """The best gain from a rise, the least loss from a fall, the bias, and the model's range."""
    top, bottom, highest, lowest, free_sum, free = -np.inf, np.inf, -np.inf, np.inf, 0.0, 0
    for t in range(len(beta)):
        if lower[t] < upper[t]:
            rise, fall = offsets(beta[t], lower[t], upper[t], epsilon)
            top, bottom = max(top, residual[t] + rise), min(bottom, residual[t] + fall)
            value = target[t] - residual[t] - ridge[t] * beta[t]
            highest, lowest = max(highest, value), min(lowest, value)
            if rise == fall:
                free_sum += residual[t] + rise
                free += 1
    bias = free_sum / free if free else (top + bottom) / 2
    if not abs(bias) < np.inf:  # one class, or none
        bias = top if top > -np.inf else bottom if bottom < np.inf else 0.0
    return top, bottom, bias, highest - lowest


@_inner
def _activate(gram, ridge, lower, upper, epsilon, beta, residual, top, bottom, room, active, work):  # type: ignore[no-untyped-def]
    """Load the rows that could be half of a step into `work`; all, if gathering needs more `room`."""
    size = 0
    for t in range(len(beta)):
        rise, fall = offsets(beta[t], lower[t], upper[t], epsilon)
        active[size] = t
        size += (residual[t] + rise >= bottom) | (residual[t] + fall <= top)
    if size * (size + LANES) > room:
        size = len(beta)
        for t in range(size):
            active[t] = t
    for k in range(size):
        t = active[k]
        work[1, k], work[2, k] = offsets(beta[t], lower[t], upper[t], epsilon)
        work[0, k], work[3, k] = residual[t] - (top + bottom) / 2, gram[t, t] + ridge[t]
    for k in range(size, size + LANES):
        active[k], work[0, k], work[1, k], work[2, k], work[3, k] = 0, 0.0, -np.inf, np.inf, 0.0
    return size


@njit(cache=True, nogil=True, error_model="numpy")
def minimise(  # type: ignore[no-untyped-def]
    gram, targets, lowers, uppers, ridges, epsilon, betas, tolerance, limit, residuals, report, scratch
):
    """Solve one problem per row of `betas`, in place, from feasible starts.

    Fills `residuals`, and `report` with each problem's bias, whether it converged, and its steps.
    """
    work, cache, slots, active, rows, amounts, known = scratch
    n = len(gram)
    for p in range(len(betas)):
        target, lower, upper, beta, residual = targets[p], lowers[p], uppers[p], betas[p], residuals[p]
        ridge, least, most, steps, stalled = ridges[p], np.inf, -np.inf, 0, False
        for t in range(n):
            residual[t], known[t] = target[t], 0.0
            least, most = min(least, target[t]), max(most, target[t])
        unit = (most - least) / 2 if most > least else 1.0
        while True:
            _catch_up(gram, ridge, beta, known, residual, rows, amounts)
            top, bottom, bias, spread = _survey(target, ridge, lower, upper, epsilon, beta, residual)
            # A model whose values barely vary is solved more finely, or their order would be noise.
            gap, goal = top - bottom, tolerance * min(1.0, max(spread / unit, 1e-3))
            if not gap > goal or stalled or steps >= limit:
                break
            size = _activate(
                gram, ridge, lower, upper, epsilon, beta, residual, top, bottom, len(cache), active, work
            )
            budget = min(limit - steps, 100 + (n if size == n else 10 * size))
            enough = max(0.9 * goal, _ROUND_GAIN * gap)
            taken = _descend(
                gram, ridge, active, size, beta, lower, upper, epsilon, enough, budget, work, slots, cache
            )
            steps, stalled = steps + taken, taken == 0
            if size == n:  # after small steps the float32 residual is as good as a second pass over the rows
                travel = gap
                for t in range(n):
                    travel += abs(beta[t] - known[t]) * work[3, t]
                if travel * _FLOAT32_ERROR < 0.1 * goal:
                    for t in range(n):
                        residual[t], known[t] = work[0, t] + (top + bottom) / 2, beta[t]
        report[p, 0], report[p, 1], report[p, 2] = bias, gap <= max(goal, tolerance), steps


def scratch_for(n: int) -> tuple[np.ndarray, ...]:
    """Working memory for `minimise`. Gathering rows pays only while well under all of them are active."""
    padded = (n + 2 * LANES) // LANES * LANES
    cache = np.empty(min(n * n // 3, 2048**2), np.float32)
    indices = np.empty(padded, np.intp), np.empty(padded, np.uint32), np.zeros(padded, np.uint32)
    return np.empty((4, padded), np.float32), cache, *indices, np.empty(padded), np.empty(padded)


@njit(cache=True, nogil=True)
def make_feasible(betas, lowers, uppers):  # type: ignore[no-untyped-def]
    """Clip each start to its box, then shrink coefficients of the heavier sign until they sum to zero."""
    for p in range(len(betas)):
        beta, lower, upper = betas[p], lowers[p], uppers[p]
        excess = 0.0
        for t in range(len(beta)):
            if beta[t] >= upper[t] * (1 - 1e-6):
                beta[t] = upper[t]
            elif beta[t] <= lower[t] * (1 - 1e-6):
                beta[t] = lower[t]
            excess += beta[t]
        for spare_bounded in (True, False):
            for t in range(len(beta)):
                if beta[t] * excess > 0 and (not spare_bounded or lower[t] < beta[t] < upper[t]):
                    if abs(excess) < 1e-11 * abs(beta[t]):
                        break
                    cut = beta[t] if abs(beta[t]) < abs(excess) * (1 + 1e-11) else excess
                    beta[t] -= cut
                    excess -= cut
