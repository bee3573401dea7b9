"""Circles in one patch: a circular Radon transform proposes them, and each is then fitted and scored."""

import math

import numpy as np
from numba import njit

from prospect.evidence.detection.contrast import profile

SMALLEST, LARGEST = 10.0, 34.0  # radii in cells; larger rings are found at a coarser scale

_SPACING = 2.0  # cells between samples around a circle
_LEVELS = 32  # contrast is summed as 16-bit integers with this many to the unit
_PROPOSE = 4.2
_ACCEPT = 7.5
_CAP = 1.8
_SUPPORTED = 0.5  # the contrast, over a few samples, of a supported arc
_LEAST_SUPPORT = 0.5


def find_circles(contrast: np.ndarray, smallest: float, largest: float) -> np.ndarray:
    """One row per circle: row, column, radius, score, arc support, mean contrast."""
    radii = np.arange(smallest, largest + 0.75, 1.5)
    margin = math.ceil(radii[-1]) + 1
    padded = np.pad(np.rint(contrast * _LEVELS).astype(np.int16), margin)
    offsets = [np.rint(radius * _compass(radius)).astype(np.int64) + margin for radius in radii]
    starts = np.cumsum([0, *map(len, offsets)])
    best, which = np.zeros(contrast.shape, np.float32), np.zeros(contrast.shape, np.uint8)
    _best_circles(padded, np.concatenate(offsets) @ [padded.shape[1], 1], starts, best, which)
    compasses = [_compass(radius) for radius in radii]
    circles = np.array(
        [
            _fit(contrast, (float(row), float(col), radii[which[row, col]]), compasses[which[row, col]])
            for row, col in zip(*_peaks(best), strict=True)
        ]
    ).reshape(-1, 6)
    return circles[(circles[:, 3] >= _ACCEPT) & (circles[:, 4] >= _LEAST_SUPPORT)]


def _compass(radius: float) -> np.ndarray:
    """Unit vectors to the samples around a circle, a multiple of four of them."""
    angles = np.linspace(0, 2 * np.pi, 4 * round(np.pi / 2 * radius / _SPACING), endpoint=False)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _peaks(best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = np.nonzero(best > _PROPOSE)
    for down, across in np.ndindex(5, 5):
        beside = (
            np.clip(rows + down - 2, 0, best.shape[0] - 1),
            np.clip(cols + across - 2, 0, best.shape[1] - 1),
        )
        highest = best[rows, cols] >= best[beside]
        rows, cols = rows[highest], cols[highest]
    return rows, cols


@njit(cache=True, nogil=True, fastmath=True)
def _best_circles(
    padded: np.ndarray, offsets: np.ndarray, starts: np.ndarray, best: np.ndarray, which: np.ndarray
) -> None:
    """For each centre, the radius whose sum of contrast is furthest from zero for its length."""
    cells, total = padded.reshape(padded.size), np.empty(best.shape[1], np.int16)
    for row in range(len(best)):
        origin = row * padded.shape[1]
        for radius in range(len(starts) - 1):
            for col in range(len(total)):
                total[col] = 0
            for at in range(starts[radius], starts[radius + 1], 4):
                a, b = cells[origin + offsets[at] :], cells[origin + offsets[at + 1] :]
                c, d = cells[origin + offsets[at + 2] :], cells[origin + offsets[at + 3] :]
                for col in range(len(total)):
                    total[col] += a[col] + b[col] + c[col] + d[col]
            gain = np.float32(1 / _LEVELS / math.sqrt(starts[radius + 1] - starts[radius]))
            for col in range(len(total)):
                score = abs(np.float32(total[col])) * gain
                which[row, col] = radius if score > best[row, col] else which[row, col]
                best[row, col] = max(score, best[row, col])


@njit(cache=True, nogil=True, fastmath=True)
def _around(contrast: np.ndarray, circle: tuple[float, ...], compass: np.ndarray, out: np.ndarray) -> float:
    """Put each sample's likeness to the circle's mean profile in `out`, and give that profile's size."""
    row, col, radius = circle
    even = odd = 0.0
    for at in range(len(compass)):
        down, across = compass[at, 0], compass[at, 1]
        out[at, 0], out[at, 1] = profile(contrast, row + radius * down, col + radius * across, down, across)
        even += out[at, 0]
        odd += out[at, 1]
    size = math.sqrt(even * even + odd * odd) + 1e-9
    for at in range(len(compass)):
        out[at, 0] = (out[at, 0] * even + out[at, 1] * odd) / size
    return size / len(compass)


@njit(cache=True, nogil=True, fastmath=True)
def _fit(contrast: np.ndarray, circle: tuple[float, ...], compass: np.ndarray) -> tuple[float, ...]:
    count = len(compass)
    match = np.empty((count, 2))
    size, stride = _around(contrast, circle, compass, match), 1.0
    for _ in range(8):
        before = circle
        for move in range(6):
            shift, axis = stride if move & 1 else -stride, move >> 1
            trial = (
                circle[0] + shift * (axis == 1),
                circle[1] + shift * (axis == 2),
                circle[2] + shift * (axis == 0),
            )
            larger = _around(contrast, trial, compass, match)
            if larger > size:
                size, circle = larger, trial
        if circle == before:
            stride /= 2
            if stride < 0.5:
                break
    _around(contrast, circle, compass, match)
    score, supported = 0.0, 0
    for at in range(count):
        score += min(max(match[at, 0], -_CAP), _CAP)
        supported += match[at - 2, 0] + match[at - 1, 0] + match[at, 0] > 3 * _SUPPORTED
    return circle[0], circle[1], circle[2], score / math.sqrt(count), supported / count, size
