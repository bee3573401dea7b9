"""Lines in one patch: straight seeds from a local Radon transform, then followed as they curve."""

import math

import numpy as np
from numba import njit

from prospect.evidence.detection.contrast import (
    EVEN_GAIN,
    FLANK,
    LEVELS,
    ODD_GAIN,
    as_integers,
    axis_offset,
    profile,
    stretch,
)

STEP = 6  # cells between a line's vertices
WIDTH = 5  # cells either side of a line in which a parallel one is its echo
PARALLEL = math.cos(math.radians(25))

_SLOPES = np.tan(np.radians(np.arange(-45, 45, 6) + 3))
_BAND, _BANDS = 8, 4  # a seed is _BANDS bands of _BAND rows long
_LEAN = _BAND * _BANDS // 2  # how far a seed's ends may lie to the side of its middle
_SEED = 0.85  # the least mean contrast of a seed
_SEED_LENGTH = 30.0

# A line's score is the sum over its cells of contrast less the toll, less the cost of its bends.
_TOLL = 0.48
_FADED = 0.4  # a bold line pays this share of its contrast instead, so it ends where its structure does
_LOW, _CAP = -0.3, 2.2  # limits on the contrast of one step
_BEND = 2.5
_PROMISING = 21.0  # the guessed score for which a seed is followed
_ACCEPT = 24.0
_SLACK = 20.0  # how far the score may fall, in a gap, before the line ends
_TURN = math.radians(2.5)
_AHEAD = 24.0  # cells that choose each turn
_MOST_STEPS = 400


def trace_lines(contrast: np.ndarray) -> np.ndarray:
    """One row per vertex, in order along each line: line number, row, column, contrast."""
    levels = as_integers(contrast)
    seeds = np.concatenate([_seeds(levels), _seeds(levels.T)[:, [1, 0, 3, 2]]])
    seeds = seeds[np.argsort((seeds[:, 0] // 32).astype(np.int16), kind="stable")]  # for the cache's sake
    promise = _weigh(contrast, seeds, np.empty(len(seeds)))
    seeds, promise = seeds[promise >= _PROMISING], promise[promise >= _PROMISING]
    seeds = seeds[np.argsort(-promise, kind="stable")]
    taken = np.zeros((contrast.shape[0] // 2 + 1, contrast.shape[1] // 2 + 1, 2), np.float32)
    vertices = np.empty((contrast.size // STEP + 2 * _MOST_STEPS + 1, 4))
    return vertices[: _trace(contrast, seeds, taken, vertices)].copy()


def _seeds(levels: np.ndarray) -> np.ndarray:
    """Straight stretches within 45° of the columns: row, column and unit direction."""
    padded = np.zeros((len(levels), levels.shape[1] + 2 * _LEAN), np.int16)
    padded[:, _LEAN:-_LEAN] = levels
    found, count = np.empty((levels.size // 16, 4)), 0
    sums = np.empty((_BANDS, padded.shape[1] - _BAND), np.int16)
    for slope in _SLOPES:
        count = _seeds_along(padded, slope, sums, found, count)
    return found[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _seeds_along(padded: np.ndarray, slope: float, sums: np.ndarray, found: np.ndarray, count: int) -> int:
    """Sum each band of rows along this slope, then the last few bands, and keep the peaks."""
    width = padded.shape[1] - 2 * _LEAN
    secant = math.sqrt(1 + slope * slope)
    flank = int(FLANK * secant + 0.5)
    least = np.float32((_SEED * LEVELS * _BAND * _BANDS) ** 2 / secant)
    total, energy = np.empty(width, np.int16), np.empty(width, np.float32)
    for band in range(len(padded) // _BAND):
        for col in range(sums.shape[1]):
            value = 0
            for row in range(_BAND):
                value += padded[
                    band * _BAND + row,
                    np.uint64(col + int(_BAND / 2 + 0.5 + slope * (row - (_BAND - 1) / 2))),
                ]
            sums[band % _BANDS, col] = value
        if band < _BANDS - 1:
            continue
        for col in range(width):
            value = 0
            for part in range(_BANDS):
                shift = int(_LEAN - _BAND / 2 + 0.5 + slope * _BAND * (part - (_BANDS - 1) / 2))
                value += sums[(band + 1 + part) % _BANDS, np.uint64(col + shift)]
            total[col] = value
        for col in range(width - 2 * flank):
            before, after = total[col], total[np.uint64(col + 2 * flank)]
            even = np.float32(EVEN_GAIN) * np.float32(
                np.int32(2 * total[np.uint64(col + flank)] - before - after)
            )
            odd = np.float32(ODD_GAIN) * np.float32(np.int32(before - after))
            energy[col] = even * even + odd * odd
        for col in range(width - 2 * flank - 4):
            peak = energy[col + 2]
            if peak > least and count < len(found):
                if peak < max(max(energy[col], energy[col + 1]), max(energy[col + 3], energy[col + 4])):
                    continue
                found[count, 0], found[count, 1] = (band + 1) * _BAND - _LEAN - 0.5, col + 2 + flank
                found[count, 2], found[count, 3] = 1 / secant, slope / secant
                count += 1
    return count


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weigh(contrast: np.ndarray, seeds: np.ndarray, promise: np.ndarray) -> np.ndarray:
    """Guess each seed's score from itself and its straight continuations, which rules most of them out."""
    for seed in range(len(seeds)):
        row, col, down, across = seeds[seed, 0], seeds[seed, 1], seeds[seed, 2], seeds[seed, 3]
        half = _SEED_LENGTH / 2
        even, odd = stretch(contrast, row - half * down, col - half * across, down, across, _SEED_LENGTH)
        size = math.sqrt(even * even + odd * odd) + 1e-9
        score = size - _TOLL
        for way in (-1.0, 1.0):
            best = _TOLL
            for turn in range(-1, 2):
                y, x = way * (down - turn * 0.05 * across), way * (across + turn * 0.05 * down)
                valley, scarp = stretch(contrast, row + half * y, col + half * x, y, x, _SEED_LENGTH)
                best = max(best, (even * valley + way * odd * scarp) / size)
            score += best - _TOLL
        promise[seed] = score * _SEED_LENGTH
    return promise


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _follow(
    contrast: np.ndarray, start: tuple[float, ...], even: float, odd: float, path: np.ndarray
) -> tuple[int, float]:
    """Walk while the profile stays like (even, odd); give the steps and score of the best stretch."""
    row, col, down, across = start
    size = math.sqrt(even * even + odd * odd) + 1e-9
    even, odd = even / size, odd / size
    toll = max(_TOLL, _FADED * size)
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
        near = profile(contrast, row + STEP / 4 * down, col + STEP / 4 * across, -across, down)
        far = profile(contrast, row + 3 * STEP / 4 * down, col + 3 * STEP / 4 * across, -across, down)
        row, col = row + STEP * down, col + STEP * across
        if not (0 <= row <= contrast.shape[0] - 1 and 0 <= col <= contrast.shape[1] - 1):
            break
        match = (even * (near[0] + far[0]) + odd * (near[1] + far[1])) / 2
        path[step, 0], path[step, 1], path[step, 2] = row, col, match
        score += STEP * (min(max(match, _LOW), _CAP) - toll) - _BEND * turned
        if score > best:
            best, steps = score, step + 1
        elif score < best - _SLACK:
            break
    return steps, best


@njit(cache=True, nogil=True, fastmath=True)
def _centre(contrast: np.ndarray, line: np.ndarray) -> None:
    path = np.empty((len(line), 4))
    for vertex in range(len(line)):
        start = min(vertex, len(line) - 2)
        path[vertex, 0], path[vertex, 1] = line[vertex, 1], line[vertex, 2]
        path[vertex, 2] = (line[start, 2] - line[start + 1, 2]) / STEP
        path[vertex, 3] = (line[start + 1, 1] - line[start, 1]) / STEP
    offset = axis_offset(contrast, path)
    for vertex in range(len(line)):
        line[vertex, 1] += offset * path[vertex, 2]
        line[vertex, 2] += offset * path[vertex, 3]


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
        half = _SEED_LENGTH / 2
        even, odd = stretch(contrast, row - half * down, col - half * across, down, across, _SEED_LENGTH)
        size = math.sqrt(even * even + odd * odd) + 1e-9
        forward, gained = _follow(contrast, (row, col, down, across), even, odd, ahead)
        back, more = _follow(contrast, (row, col, -down, -across), even, -odd, behind)
        line = vertices[count : count + back + forward + 1]
        line[back, 0], line[back, 1], line[back, 2], line[back, 3] = seed, row, col, size
        for step in range(back + forward):
            at, source = (back - 1 - step, behind[step]) if step < back else (step + 1, ahead[step - back])
            line[at, 0], line[at, 1], line[at, 2], line[at, 3] = seed, source[0], source[1], source[2]
        accepted = gained + more >= _ACCEPT
        if accepted:
            _centre(contrast, line)
        _take(taken, line, WIDTH if accepted else 1)
        count += len(line) if accepted else 0
    return count
