"""Resampling whose result at a cell does not depend on the window that was asked for.

GDAL's warper approximates its transform per window, so chunks disagree. Here the transform is
exact on a lattice fixed to the grid, and each cell is computed on its own.
"""

import math

import numpy as np
from numba import njit

from prospect.gis.grid import STEP

NEAREST, BILINEAR, AVERAGE = range(3)


@njit(inline="always")
def between(lattice: np.ndarray, row: int, col: int) -> float:
    """The value at a cell, from a lattice that has one every STEP cells."""
    i, j = row // STEP, col // STEP
    down, across = (row - i * STEP) / STEP, (col - j * STEP) / STEP
    left = lattice[i, j] + down * (lattice[i + 1, j] - lattice[i, j])
    right = lattice[i, j + 1] + down * (lattice[i + 1, j + 1] - lattice[i, j + 1])
    return left + across * (right - left)


@njit(inline="always")
def _bilinear(source: np.ndarray, y: float, x: float) -> float:
    top, left = math.floor(y - 0.5), math.floor(x - 0.5)
    down, across = y - 0.5 - top, x - 0.5 - left
    anchor = np.float64(source[int(y), int(x)])  # summing differences keeps flat ground exactly flat
    total = weights = 0.0
    for i in range(2):
        for j in range(2):
            value = source[top + i, left + j]
            if not math.isnan(value):
                weight = (down if i else 1 - down) * (across if j else 1 - across)
                total += weight * (value - anchor)
                weights += weight
    return anchor + total / weights


@njit(inline="always")
def _average(source: np.ndarray, y: float, x: float, half_height: float, half_width: float) -> float:
    top, bottom, left, right = y - half_height, y + half_height, x - half_width, x + half_width
    total = weights = 0.0
    for i in range(int(top), math.ceil(bottom)):
        share = min(i + 1, bottom) - max(i, top)
        for j in range(int(left), math.ceil(right)):
            if not math.isnan(source[i, j]):
                weight = share * (min(j + 1, right) - max(j, left))
                total += weight * source[i, j]
                weights += weight
    return total / weights if weights > 1e-6 else np.nan


@njit(cache=True, nogil=True, error_model="numpy")
def fill_from(
    source: np.ndarray,
    corner: tuple[int, int],
    lattice: tuple[np.ndarray, np.ndarray],
    skip: tuple[int, int],
    method: int,
    reach: tuple[float, float],
    out: np.ndarray,
) -> None:
    """Fill the NaN cells of `out` from `source`, whose first cell is at `corner` of its own grid.

    `lattice` holds source rows and columns; `out` starts `skip` cells into it. `reach` is half an
    output cell in source cells, and `source` must have a margin of that much plus one.
    """
    rows, cols = lattice
    margin_y, margin_x = max(reach[0], 0.5), max(reach[1], 0.5)
    for row in range(out.shape[0]):
        for col in range(out.shape[1]):
            # The nudge sends a centre that lies on a cell edge the same way whatever the rounding.
            y = between(rows, row + skip[0], col + skip[1]) - corner[0] + 1e-7
            x = between(cols, row + skip[0], col + skip[1]) - corner[1] + 1e-7
            inside = margin_y <= y < source.shape[0] - margin_y and margin_x <= x < source.shape[1] - margin_x
            if not inside or not math.isnan(out[row, col]):
                continue
            if method == AVERAGE:
                out[row, col] = _average(source, y, x, margin_y, margin_x)
            elif method == BILINEAR:
                out[row, col] = _bilinear(source, y, x)
            else:
                out[row, col] = source[int(y), int(x)]
