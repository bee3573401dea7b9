"""How much of something lies near each cell, per square kilometre."""

import math

import numpy as np
from numba import njit

from prospect.gis.coarse import Coarse, blur, blur_reach
from prospect.gis.grid import Grid, Window


def density_of(
    segments: np.ndarray, amounts: np.ndarray, radius: float, grid: Grid, window: Window
) -> np.ndarray:
    """Amounts spread along (n, 4) segments, given in rows and columns, under a Gaussian of σ `radius` metres.

    The field is smooth, so it is worked out on cells a third of σ wide and interpolated.
    """
    factor = max(1, int(radius / max(grid.cell_size) / 3))
    sigma = radius / grid.cell_size[0] / factor, radius / grid.cell_size[1] / factor
    frame = Window(*(cells // factor for cells in window.snapped(factor))).padded(blur_reach(max(sigma)) + 2)
    totals = np.zeros(frame.shape)
    _spread(segments, amounts, factor, frame.row, frame.col, totals)
    square_km = np.maximum(grid.areas(frame, factor) * factor**2 / 1e6, 1e-12)
    smooth = blur(np.maximum(totals, 0) / square_km, sigma)
    return Coarse(smooth[None], factor, (frame.row, frame.col)).read(window)[0]


@njit(cache=True, nogil=True)
def _spread(
    segments: np.ndarray, amounts: np.ndarray, factor: int, row: int, col: int, totals: np.ndarray
) -> None:
    """Bilinear weights, integrated exactly cell by cell, so that extra vertices on a line change nothing."""
    height, width = totals.shape
    for index in range(len(segments)):
        y0, x0 = segments[index, 0] / factor - 0.5, segments[index, 1] / factor - 0.5
        y1, x1 = segments[index, 2] / factor - 0.5, segments[index, 3] / factor - 0.5
        if max(y0, y1) < row or min(y0, y1) > row + height or max(x0, x1) < col or min(x0, x1) > col + width:
            continue
        dy, dx, start = y1 - y0, x1 - x0, 0.0
        next_y, next_x = math.floor(y0) + (dy > 0), math.floor(x0) + (dx > 0)
        while start < 1:
            to_y, to_x = (next_y - y0) / dy if dy else np.inf, (next_x - x0) / dx if dx else np.inf
            stop = min(to_y, to_x, 1.0)
            share, middle = stop - start, (start + stop) / 2
            y, x = y0 + dy * middle, x0 + dx * middle
            i, j = math.floor(y) - row, math.floor(x) - col
            if 0 <= i < height - 1 and 0 <= j < width - 1:
                down, across, amount = y - math.floor(y), x - math.floor(x), amounts[index] * share
                both = down * across + dy * dx * share**2 / 12  # the mean of their product along the piece
                totals[i, j] += amount * (1 - down - across + both)
                totals[i, j + 1] += amount * (across - both)
                totals[i + 1, j] += amount * (down - both)
                totals[i + 1, j + 1] += amount * both
            next_y += (to_y == stop) * (1 if dy > 0 else -1)
            next_x += (to_x == stop) * (1 if dx > 0 else -1)
            start = stop
