"""Polygons burnt onto a grid by cell centre, a window at a time and without the GIL."""

import math

import numpy as np
import shapely
from numba import njit
from numpy.typing import ArrayLike

from prospect.gis.grid import Grid, Window

POINT, LINE, POLYGON = range(3)


def single_parts(geometries: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons inside any geometries, and the geometry that each came from."""
    parts = np.asarray(geometries)
    owners = np.arange(len(parts))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        owners = owners[index]
    return parts, owners


def lines_of(parts: np.ndarray) -> np.ndarray:
    """The lines among single parts, and the rings of the polygons."""
    kind = shapely.get_dimensions(parts)
    return np.concatenate([parts[kind == LINE], shapely.get_rings(parts[kind == POLYGON])])


def edges_of(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4) straight pieces x0, y0, x1, y1 of single lines or rings, and the line that each came from."""
    vertices, line = shapely.get_coordinates(lines, return_index=True)
    joined = line[1:] == line[:-1]
    return np.hstack([vertices[:-1][joined], vertices[1:][joined]]), line[1:][joined]


def in_cells(edges: np.ndarray, grid: Grid) -> np.ndarray:
    """Edges as row0, col0, row1, col1."""
    return np.column_stack(grid.rowcol(edges[:, 0::2].ravel(), edges[:, 1::2].ravel())).reshape(-1, 4)


class Polygons:
    """Each polygon carries a value. Where they overlap the smaller wins, so row order does not matter."""

    def __init__(self, geometries: ArrayLike, values: ArrayLike, grid: Grid) -> None:
        parts, owners = single_parts(geometries)
        areal = shapely.get_dimensions(parts) == POLYGON
        parts = parts[areal]
        values = np.broadcast_to(np.asarray(values, np.float32), len(np.asarray(geometries)))[owners[areal]]
        order = np.lexsort((values, -shapely.area(parts).astype(np.float32)))
        rings, polygon = shapely.get_rings(parts[order], return_index=True)
        edges, ring = edges_of(rings)
        self.values = values[order]
        self.edges = in_cells(edges, grid)
        self.starts = np.searchsorted(polygon[ring], np.arange(len(parts) + 1))
        self.boxes = in_cells(shapely.bounds(parts[order]).reshape(-1, 4), grid)

    def __len__(self) -> int:
        return len(self.values)

    def burn(self, window: Window, elsewhere: float) -> np.ndarray:
        cells = np.full(window.shape, elsewhere, np.float32)
        _burn(self.edges, self.starts, self.boxes, self.values, window.row, window.col, cells)
        return cells


@njit(cache=True, nogil=True)
def _burn(
    edges: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    values: np.ndarray,
    first_row: int,
    first_col: int,
    cells: np.ndarray,
) -> None:
    height, width = cells.shape
    flips = np.zeros((height, width // 8 * 8 + 8), np.uint8)
    words = flips.view(np.uint64)  # most of a row has no edge, and is passed eight cells at a time
    for polygon in range(len(values)):
        top, bottom = _span(boxes[polygon, 0], boxes[polygon, 2], first_row, height)
        left, right = _span(boxes[polygon, 1], boxes[polygon, 3], first_col, width)
        if top == bottom or left == right:
            continue
        for edge in range(starts[polygon], starts[polygon + 1]):
            y0, x0, y1, x1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
            if y0 > y1:  # neighbours share an edge, and must round it alike
                y0, x0, y1, x1 = y1, x1, y0, x0
            start, stop = _span(y0, y1, first_row, height)
            for row in range(start, stop):
                x = x0 + (first_row + row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                flips[row, min(max(_next_centre(x) - first_col, left), right)] ^= 1
        for row in range(top, bottom):
            entered = -1
            for word in range(left // 8, right // 8 + 1):
                for col in range(8 * word, 8 * word + 8 * (words[row, word] != 0)):
                    if flips[row, col]:
                        if entered >= 0:
                            _paint(cells[row, entered:col], values[polygon])
                        entered, flips[row, col] = (col if entered < 0 else -1), 0


@njit(inline="always")
def _paint(run: np.ndarray, value: float) -> None:
    for cell in range(len(run)):
        run[cell] = value


@njit(inline="always")
def _next_centre(position: float) -> int:
    return math.ceil(position - 0.5 + 1e-7)


@njit(inline="always")
def _span(a: float, b: float, first: int, size: int) -> tuple[int, int]:
    """The cells of a window whose centres lie between two positions."""
    start, stop = _next_centre(min(a, b)) - first, _next_centre(max(a, b)) - first
    return min(max(start, 0), size), min(max(stop, 0), size)
