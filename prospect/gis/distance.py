"""Exact distance from every cell to the nearest of many segments, wherever they lie."""

import math

import numpy as np
from numba import njit

from prospect.gis.grid import STEP, Grid, Window

_FEW = 3  # segments that are sooner measured than sifted
_DOWN, _ACROSS = np.indices((STEP, STEP), np.float32).reshape(2, -1) / STEP


def distance_to(segments: np.ndarray, grid: Grid, window: Window) -> np.ndarray:
    """Metres from each cell's centre to (n, 4) segments in the grid's plane. A point is a segment too."""
    frame = window.snapped(STEP)
    metres = np.empty(frame.shape, np.float32)
    _fill(segments, *grid.to_plane(*grid.lattice(window)), metres)
    return metres[window.within(frame)]


@njit(cache=True, nogil=True)
def _fill(segments: np.ndarray, xs: np.ndarray, ys: np.ndarray, metres: np.ndarray) -> None:
    """Split the lattice into quarters again and again, each keeping only segments that can matter in it."""
    pending = [(0, xs.shape[0] - 1, 0, xs.shape[1] - 1, segments)]
    scratch = np.empty((3, STEP * STEP), np.float32)
    while pending:
        top, bottom, left, right, near = pending.pop()
        x, y = (xs[top, left] + xs[bottom, right]) / 2, (ys[top, left] + ys[bottom, right]) / 2
        squared = 0.0
        for i in range(top, bottom + 1):  # all round the edge, since a grid in degrees is curved
            for j in range(left, right + 1, 1 if i in (top, bottom) else right - left):
                squared = max(squared, (xs[i, j] - x) ** 2 + (ys[i, j] - y) ** 2)
        if len(near) > _FEW:
            near = _possibly_nearest(near, x, y, 1.02 * math.sqrt(squared))
        if bottom - top == 1 and right - left == 1:
            _measure(near, xs, ys, top * STEP, left * STEP, scratch, metres)
            continue
        middle, centre = (top + bottom) // 2, (left + right) // 2
        for first, last in ((top, middle), (middle, bottom)):
            for start, stop in ((left, centre), (centre, right)):
                if first < last and start < stop:
                    pending.append((first, last, start, stop, near))


@njit(inline="always")
def _away_from(segments: np.ndarray, index: int, x: float, y: float) -> tuple[float, float]:
    """The step from a segment's nearest point to (x, y)."""
    px, py = x - segments[index, 0], y - segments[index, 1]
    dx, dy = segments[index, 2] - segments[index, 0], segments[index, 3] - segments[index, 1]
    along = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
    return px - along * dx, py - along * dy


@njit(nogil=True, error_model="numpy")
def _possibly_nearest(segments: np.ndarray, x: float, y: float, radius: float) -> np.ndarray:
    """Distance to a segment is convex, so its tangent plane bounds it from below within `radius`."""
    least, best_x, best_y = np.inf, 0.0, 0.0
    for index in range(len(segments)):
        away_x, away_y = _away_from(segments, index, x, y)
        if away_x**2 + away_y**2 < least:
            least, best_x, best_y = away_x**2 + away_y**2, away_x, away_y
    least = math.sqrt(least) + 1e-9
    kept, count = np.empty(len(segments), np.int64), 0
    for index in range(len(segments)):
        away_x, away_y = _away_from(segments, index, x, y)
        length = math.sqrt(away_x**2 + away_y**2) + 1e-9
        if length - least <= 2 * radius:
            turn = math.sqrt(
                (away_x / length - best_x / least) ** 2 + (away_y / length - best_y / least) ** 2
            )
            if length - least <= turn * radius + radius**2 / (2 * least):
                kept[count] = index
                count += 1
    near = np.empty((count, 4))
    for index in range(count):
        for column in range(4):
            near[index, column] = segments[kept[index], column]
    return near


@njit(nogil=True, fastmath=True, error_model="numpy")
def _measure(
    segments: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    row: int,
    col: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """One square of the lattice, in float32 about its own corner so that the loop over cells vectorises."""
    x, y, squared = scratch[0], scratch[1], scratch[2]
    i, j = row // STEP, col // STEP
    corner_x, corner_y = xs[i, j], ys[i, j]
    _offsets(xs, i, j, x)
    _offsets(ys, i, j, y)
    for cell in range(len(squared)):
        squared[cell] = 1e30
    zero, one = np.float32(0), np.float32(1)
    for index in range(len(segments)):
        x0, y0 = np.float32(segments[index, 0] - corner_x), np.float32(segments[index, 1] - corner_y)
        dx = np.float32(segments[index, 2] - segments[index, 0])
        dy = np.float32(segments[index, 3] - segments[index, 1])
        inverse = one / (dx * dx + dy * dy + np.float32(1e-12))
        for cell in range(len(x)):
            px, py = x[cell] - x0, y[cell] - y0
            along = min(max((px * dx + py * dy) * inverse, zero), one)
            px, py = px - along * dx, py - along * dy
            squared[cell] = min(squared[cell], px * px + py * py)
    for cell in range(len(squared)):
        squared[cell] = np.sqrt(squared[cell])
    for down in range(STEP):
        line = out[row + down, col : col + STEP]
        for across in range(STEP):
            line[across] = squared[down * STEP + across]


@njit(inline="always")
def _offsets(lattice: np.ndarray, i: int, j: int, out: np.ndarray) -> None:
    """One coordinate of each cell in a square of the lattice, less that of its first."""
    down, across = (
        np.float32(lattice[i + 1, j] - lattice[i, j]),
        np.float32(lattice[i, j + 1] - lattice[i, j]),
    )
    twist = np.float32(lattice[i + 1, j + 1] - lattice[i + 1, j] - lattice[i, j + 1] + lattice[i, j])
    for cell in range(len(out)):
        out[cell] = _DOWN[cell] * down + _ACROSS[cell] * (across + _DOWN[cell] * twist)
