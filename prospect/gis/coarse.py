"""Smooth fields kept on a coarser grid and interpolated back."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from prospect.gis.grid import Window


@dataclass(frozen=True)
class Coarse:
    """float32 (bands, height, width) in cells `factor` fine cells wide, the first at coarse cell `corner`."""

    values: np.ndarray
    factor: int
    corner: tuple[int, int] = (0, 0)

    def read(self, window: Window, out: np.ndarray | None = None) -> np.ndarray:
        """A single band may come without the first axis, in `values` and `out` alike."""
        out = np.empty((*self.values.shape[:-2], *window.shape), np.float32) if out is None else out
        values, target = (each if each.ndim == 3 else each[None] for each in (self.values, out))
        row, col = window.row - self.corner[0] * self.factor, window.col - self.corner[1] * self.factor
        _enlarge(values, self.factor, row, col, target)
        return out

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(bands, n): what `read` gives at single fine cells."""
        rows, cols = rows - self.corner[0] * self.factor, cols - self.corner[1] * self.factor
        return _pick(self.values, self.factor, rows, cols)


@njit(inline="always")
def _neighbours(fine: int, factor: int, size: int) -> tuple[int, int, np.float32]:
    """The coarse cells either side of a fine cell's centre, and the weight of the second."""
    before, remainder = divmod(2 * fine + 1 - factor, 2 * factor)
    after = before + 1 if remainder else before
    return min(max(before, 0), size - 1), min(max(after, 0), size - 1), np.float32(remainder / (2 * factor))


@njit(cache=True, nogil=True)
def _enlarge(values: np.ndarray, factor: int, row: int, col: int, out: np.ndarray) -> None:
    """Stretch the few coarse rows that are needed, then blend pairs of them in loops that vectorise."""
    bands, height, width = out.shape
    top, bottom, down = _all_neighbours(row, height, factor, values.shape[1])
    left, right, across = _all_neighbours(col, width, factor, values.shape[2])
    first, last = np.int64(top[0]), np.int64(bottom[-1])
    stretched = np.empty((last - first + 1, width), np.float32)
    for band in range(bands):
        for i in range(last - first + 1):
            line, target = values[band, first + i], stretched[i]
            for j in range(width):
                target[j] = line[left[j]] + across[j] * (line[right[j]] - line[left[j]])
        for i in range(height):
            upper, lower, weight = stretched[top[i] - first], stretched[bottom[i] - first], down[i]
            target = out[band, i]
            for j in range(width):
                target[j] = upper[j] + weight * (lower[j] - upper[j])


@njit(nogil=True)
def _all_neighbours(start: int, count: int, factor: int, size: int) -> tuple[np.ndarray, ...]:
    before, after, weight = (
        np.empty(count, np.uint32),
        np.empty(count, np.uint32),
        np.empty(count, np.float32),
    )
    for index in range(count):
        before[index], after[index], weight[index] = _neighbours(start + index, factor, size)
    return before, after, weight


@njit(cache=True, nogil=True)
def _pick(values: np.ndarray, factor: int, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    picked = np.empty((len(values), len(rows)), np.float32)
    for index in range(len(rows)):
        top, bottom, down = _neighbours(rows[index], factor, values.shape[1])
        left, right, across = _neighbours(cols[index], factor, values.shape[2])
        for band in range(len(values)):
            upper = values[band, top, left] + across * (values[band, top, right] - values[band, top, left])
            lower = values[band, bottom, left] + across * (
                values[band, bottom, right] - values[band, bottom, left]
            )
            picked[band, index] = upper + down * (lower - upper)
    return picked


def blur(values: np.ndarray, sigma: tuple[float, float]) -> np.ndarray:
    """A Gaussian blur that takes everything beyond the array as zero. `sigma` is in rows and columns."""
    down, across = (_gaussian(spread) for spread in sigma)
    return _convolve(np.ascontiguousarray(values, np.float32), down, across)


def blur_reach(sigma: float) -> int:
    return math.ceil(3.5 * sigma)


def _gaussian(sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(-blur_reach(sigma), blur_reach(sigma) + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


@njit(cache=True, nogil=True)
def _convolve(values: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Several times as fast as SciPy's filter, because both passes run along rows and vectorise."""
    height, width = values.shape
    result = np.zeros((height, width), np.float32)
    padded = np.zeros(width + len(across) - 1, np.float32)
    line = padded[len(across) // 2 : len(across) // 2 + width]
    for row in range(height):
        line[:] = 0
        for tap in range(len(down)):
            if 0 <= row + tap - len(down) // 2 < height:
                _add_scaled(line, values[row + tap - len(down) // 2], down[tap])
        for tap in range(len(across)):
            _add_scaled(result[row], padded[tap : tap + width], across[tap])
    return result


@njit(inline="always")
def _add_scaled(total: np.ndarray, line: np.ndarray, weight: float) -> None:
    for j in range(len(total)):
        total[j] += weight * line[j]
