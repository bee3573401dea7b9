"""Lines in one patch: straight seeds from a local Radon transform, then followed as they curve."""

import math

import numpy as np
from numba import njit

from prospect.evidence.detection.contrast import EVEN_GAIN, FLANK, ODD_GAIN, stretch

STEP = 6  # cells between a line's vertices
WIDTH = 5  # cells either side of a line in which a parallel one is its echo
PARALLEL = math.cos(math.radians(25))

_SLOPES = np.tan(np.radians(np.arange(-45, 45, 6) + 3))
_BAND, _BANDS = 8, 4  # a seed is _BANDS bands of _BAND rows long
_SEED = 0.85  # the mean contrast of a seed
_TOLL = 0.55  # contrast below this counts against a line
_CAP = 2.2
_SLACK = 20.0  # how far a line's score may fall, in a gap, before the line ends
_ACCEPT = 25.0
_TURN = math.radians(2.5)
_AHEAD = 24.0  # cells that choose each turn
_BEND = 2.5  # what a turn costs
_LOW = -0.3
_MOST_STEPS = 400


def trace_lines(contrast: np.ndarray) -> np.ndarray:
    """One row per vertex, in order along each line: line number, row, column, contrast."""
    steep, flat = _seeds(contrast), _seeds(np.ascontiguousarray(contrast.T))
    seeds = np.concatenate([steep, flat[:, [1, 0, 3, 2, 4]]])
    seeds = seeds[np.argsort(-seeds[:, 4], kind="stable")]
    taken = np.zeros((contrast.shape[0] // 2 + 1, contrast.shape[1] // 2 + 1, 2), np.float32)
    vertices = np.empty((contrast.size // STEP + 2 * _MOST_STEPS + 1, 4))
    return vertices[: _trace(contrast, seeds, taken, vertices)].copy()


def _seeds(contrast: np.ndarray) -> np.ndarray:
    """Straight stretches within 45° of the columns: row, column, unit direction, mean contrast."""
    height, width = contrast.shape
    found = np.empty((contrast.size // 16, 5))
    sums = np.empty((height // _BAND, width + height + 2), np.float32)
    count = 0
    for slope in _SLOPES:
        sums.fill(0)
        count = _seeds_along(contrast, slope, sums, np.empty((2, sums.shape[1]), np.float32), found, count)
    return found[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _seeds_along(
    contrast: np.ndarray, slope: float, sums: np.ndarray, work: np.ndarray, found: np.ndarray, count: int
) -> int:
    """Shear the rows so that lines of this slope stand upright, and sum them down the columns."""
    height, width = contrast.shape
    origin = height if slope > 0 else 0
    for row in range(len(sums) * _BAND):
        target = sums[row // _BAND, int(origin - slope * row + 0.5) :]
        for col in range(width):
            target[col] += contrast[row, col]
    secant = math.sqrt(1 + slope * slope)
    flank = int(FLANK * secant + 0.5)
    even_gain, odd_gain = np.float32(EVEN_GAIN / (_BAND * _BANDS)), np.float32(ODD_GAIN / (_BAND * _BANDS))
    total, energy = work[0], work[1]
    middle, after = total[flank:], total[2 * flank :]
    for band in range(len(sums) - _BANDS + 1):
        centre = (band + _BANDS / 2) * _BAND - 0.5
        start = int(origin - slope * centre + 0.5)
        for col in range(width):
            total[col] = 0
        for part in range(band, band + _BANDS):
            source = sums[part, start:]
            for col in range(width):
                total[col] += source[col]
        for col in range(width - 2 * flank):
            even = even_gain * (middle[col] + middle[col] - total[col] - after[col])
            odd = odd_gain * (total[col] - after[col])
            energy[col] = even * even + odd * odd
        for col in range(width - 2 * flank - 4):
            peak = energy[col + 2]
            if peak * secant > _SEED**2 and count < len(found):
                if peak < max(max(energy[col], energy[col + 1]), max(energy[col + 3], energy[col + 4])):
                    continue
                found[count, 0], found[count, 1] = centre, col + 2 + flank + start - origin + slope * centre
                found[count, 2], found[count, 3], found[count, 4] = (
                    1 / secant,
                    slope / secant,
                    math.sqrt(peak),
                )
                count += 1
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _follow(
    contrast: np.ndarray, start: tuple[float, ...], even: float, odd: float, path: np.ndarray
) -> tuple[int, float]:
    """Walk while the profile stays like (even, odd); give the steps and score of the best stretch."""
    row, col, down, across = start
    score, best, steps = 0.0, 0.0, 0
    for step in range(len(path)):
        most, heading, turned = -1e9, (down, across), 0
        for turn in range(-1, 2):
            sine, cosine = turn * math.sin(_TURN), math.cos(_TURN) if turn else 1.0
            trial = down * cosine - across * sine, across * cosine + down * sine
            valley, scarp = stretch(contrast, row, col, trial[0], trial[1], _AHEAD)
            fit = _AHEAD * (even * valley + odd * scarp) - _BEND * abs(turn)
            if fit > most:
                most, heading, turned = fit, trial, abs(turn)
        down, across = heading
        valley, scarp = stretch(contrast, row, col, down, across, float(STEP))
        row, col = row + STEP * down, col + STEP * across
        if not (0 <= row <= contrast.shape[0] - 1 and 0 <= col <= contrast.shape[1] - 1):
            break
        match = even * valley + odd * scarp
        path[step, 0], path[step, 1], path[step, 2] = row, col, match
        score += STEP * (min(max(match, _LOW), _CAP) - _TOLL) - _BEND * turned
        if score > best:
            best, steps = score, step + 1
        elif score < best - _SLACK:
            break
    return steps, best


@njit(cache=True, nogil=True, fastmath=True)
def _take(taken: np.ndarray, line: np.ndarray, width: int) -> None:
    """Mark the line's direction on the ground beside it, in cells of twice the size."""
    for vertex in range(len(line) - 1):
        down, across = (
            (line[vertex + 1, 1] - line[vertex, 1]) / STEP,
            (line[vertex + 1, 2] - line[vertex, 2]) / STEP,
        )
        for along in range(0, STEP * 2, 3):
            for aside in range(-width, width + 1):
                row = int(line[vertex, 1] + along / 2 * down - aside * across) >> 1
                col = int(line[vertex, 2] + along / 2 * across + aside * down) >> 1
                if 0 <= row < taken.shape[0] and 0 <= col < taken.shape[1]:
                    taken[row, col, 0], taken[row, col, 1] = down, across


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _trace(contrast: np.ndarray, seeds: np.ndarray, taken: np.ndarray, vertices: np.ndarray) -> int:
    ahead, behind = np.empty((_MOST_STEPS, 3)), np.empty((_MOST_STEPS, 3))
    count = 0
    for seed in range(len(seeds)):
        row, col, down, across = seeds[seed, 0], seeds[seed, 1], seeds[seed, 2], seeds[seed, 3]
        mark = taken[int(row) >> 1, int(col) >> 1]
        if abs(mark[0] * down + mark[1] * across) > PARALLEL or count + 2 * _MOST_STEPS >= len(vertices):
            continue
        half = 2.5 * STEP
        even, odd = stretch(contrast, row - half * down, col - half * across, down, across, 2 * half)
        size = math.sqrt(even * even + odd * odd) + 1e-9
        forward, gained = _follow(contrast, (row, col, down, across), even / size, odd / size, ahead)
        back, more = _follow(contrast, (row, col, -down, -across), even / size, -odd / size, behind)
        line = vertices[count : count + back + forward + 1]
        line[back, 0], line[back, 1], line[back, 2], line[back, 3] = seed, row, col, size
        for step in range(back + forward):
            at, source = (back - 1 - step, behind[step]) if step < back else (step + 1, ahead[step - back])
            line[at, 0], line[at, 1], line[at, 2], line[at, 3] = seed, source[0], source[1], source[2]
        accepted = gained + more >= _ACCEPT
        _take(taken, line, WIDTH if accepted else 1)
        count += len(line) if accepted else 0
    return count
