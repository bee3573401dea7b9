"""An image cut into overlapping patches of square cells, at any scale."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine
from numba import njit

from prospect.gis.crs import Coordinates
from prospect.gis.grid import TILE, Grid, Window

Image = Callable[[Window], np.ndarray]  # float32 with NaN for missing, for any window of its grid

SIDE = 2 * TILE

_SCALES_PER_READ = 4
_SQUARE = 0.01  # cells this close to square are left as they are
_COMPLETE = 0.9  # the mean of an emptier block is off centre, which draws a step along a data edge
_SMALLEST = 24  # cells; a narrower patch is all edge


@dataclass(frozen=True)
class Piece:
    """A tile of the grid after its cells are averaged in blocks, read once for several scales."""

    block: tuple[int, int]
    tile: Window
    scales: tuple[int, ...]


@dataclass(frozen=True)
class Patch:
    """A tile at one scale, with its halo. Whole-number positions are the centres of its cells."""

    values: np.ndarray
    rounding: float  # the least difference that the stored values can show
    scale: int  # how many of the finest cells make the side of one of its own
    cell: float  # metres
    blocks: Grid
    tile: Window
    to_blocks: Affine

    def owns(self, rows: np.ndarray, cols: np.ndarray, margin: float = 0) -> np.ndarray:
        """Which positions lie in the tile itself, not its halo."""
        rows, cols = self._on_blocks(rows, cols)
        tile = self.tile
        down, across = rows - tile.row - tile.height / 2, cols - tile.col - tile.width / 2
        return (abs(down) <= tile.height / 2 + margin) & (abs(across) <= tile.width / 2 + margin)

    def xy(self, rows: np.ndarray, cols: np.ndarray) -> Coordinates:
        return self.blocks.xy(*self._on_blocks(rows, cols))

    def _on_blocks(self, rows: np.ndarray, cols: np.ndarray) -> Coordinates:
        t = self.to_blocks
        return t.e * rows + t.f, t.a * cols + t.b * rows + t.c


def finest_cell(grid: Grid) -> float:
    """The side in metres of the smallest square cell that the grid resolves."""
    return max(grid.cell_size)


def pieces_for(grid: Grid, scales: Sequence[int]) -> list[Piece]:
    """Tiles that cover the grid at each scale: rising powers of two, in multiples of the finest cell."""
    pieces = []
    for start in range(0, len(scales), _SCALES_PER_READ):
        group = tuple(scales[start : start + _SCALES_PER_READ])
        rows, cols = (round(group[0] * finest_cell(grid) / side) for side in grid.cell_size)
        whole = _in_blocks(grid, rows, cols).whole
        if min(whole.shape) >= _SMALLEST:
            pieces += [Piece((rows, cols), tile, group) for tile in whole.split(SIDE, SIDE)]
    return pieces


def _in_blocks(grid: Grid, rows: int, cols: int) -> Grid:
    """The grid of whole blocks. A part block at the edge is left out."""
    return Grid(grid.crs, grid.transform @ Affine.scale(cols, rows), grid.height // rows, grid.width // cols)


def read_patches(image: Image, grid: Grid, piece: Piece, halo: int) -> Iterator[Patch]:
    """The piece at each of its scales, with at least `halo` square cells around it."""
    blocks, tile = _in_blocks(grid, *piece.block), piece.tile
    cell, squaring = _squaring(blocks, tile)
    halo = math.ceil(halo * min(max(squaring.a + abs(squaring.b), squaring.e), 4))
    window = tile.padded(halo * piece.scales[-1] // piece.scales[0]).overlap(blocks.whole) or tile
    values, rounding = _read_blocks(image, window, piece.block)
    for scale in piece.scales:
        if scale > piece.scales[0]:
            values = block_means(values, 2, 2, _COMPLETE)
            blocks, cell = _in_blocks(blocks, 2, 2), 2 * cell
            tile, window = (Window(*(number // 2 for number in whole)) for whole in (tile, window))
        if min(values.shape) < _SMALLEST:
            return
        _fill_pinholes(values)
        for core in tile.split(TILE, TILE):  # small enough to stay in the processor's cache
            part = core.padded(halo).overlap(window) or window
            squares, to_part = _squared(np.ascontiguousarray(values[part.within(window)]), squaring)
            to_blocks = Affine.translation(part.col + 0.5, part.row + 0.5) @ to_part
            yield Patch(squares, rounding, scale, cell, blocks, core, to_blocks)


def _squared(values: np.ndarray, squaring: Affine) -> tuple[np.ndarray, Affine]:
    """The values on square cells, and the map from those to the cells given."""
    if squaring.almost_equals(Affine.identity(), _SQUARE):
        return values, Affine.identity()
    height, width = values.shape
    lean = squaring.b / squaring.e * height
    to_source = Affine.translation(-max(lean, 0), 0) @ squaring
    out = np.empty((int(height / squaring.e), int((width + abs(lean)) / squaring.a)), np.float32)
    return _resample(values, out, to_source[:6]), to_source


def _squaring(grid: Grid, tile: Window) -> tuple[float, Affine]:
    """The side of true squares at the tile's centre, and the map from them to the grid's cells."""
    row, col = tile.row + tile.height / 2, tile.col + tile.width / 2
    corners = np.array(grid.to_plane(*grid.xy(row + np.array([0, 0, 1]), col + np.array([0, 1, 0]))))
    sides = corners[:, 1:] - corners[:, :1]
    metres = np.linalg.cholesky(sides.T @ sides).T
    cell = float(metres.diagonal().max())
    (a, b), (_, e) = np.linalg.inv(metres / cell)
    return cell, Affine(a, b, 0, 0, e, 0)


def _read_blocks(image: Image, window: Window, block: tuple[int, int]) -> tuple[np.ndarray, float]:
    rows, cols = block
    values, rounding = np.empty(window.shape, np.float32), 0.0
    for part in window.split(max(1, TILE // rows), max(1, 2 * SIDE // cols)):
        cells = image(Window(part.row * rows, part.col * cols, part.height * rows, part.width * cols))
        cells = _without_fill(np.ascontiguousarray(cells, np.float32))
        rounding = max(rounding, _rounding(cells))
        values[part.within(window)] = cells if block == (1, 1) else block_means(cells, rows, cols, _COMPLETE)
    return values, rounding


def _rounding(cells: np.ndarray) -> float:
    """Whole metres turn a gentle slope into terraces, and so does float32, on a smaller scale."""
    some = cells[:: len(cells) // 128 + 1, :: cells.shape[1] // 128 + 1]
    levels = np.unique(some[np.isfinite(some)])
    if len(levels) < 2:
        return 0.0
    step = float(np.diff(levels).min())
    if len(levels) == 2 and step != 1:  # two values alone are a real step
        return 0.0
    return max(step, 2e-6 * float(np.median(abs(levels))))


def _without_fill(cells: np.ndarray) -> np.ndarray:
    """Areas of exact zeros are a scene's collar or the sea, whose outline is a data edge."""
    zero = cells == 0
    if not zero.any():
        return cells
    tall = zero[:-2] & zero[1:-1] & zero[2:]
    flat, fill = tall[:, :-2] & tall[:, 1:-1] & tall[:, 2:], np.zeros_like(zero)
    for row, col in np.ndindex(3, 3):
        fill[row : row + flat.shape[0], col : col + flat.shape[1]] |= flat
    return np.where(fill, np.float32(np.nan), cells)


@njit(cache=True, nogil=True, error_model="numpy")
def block_means(cells: np.ndarray, rows: int, cols: int, complete: float) -> np.ndarray:
    """Means of whole blocks; NaN where less than the share `complete` of a block has data."""
    means = np.empty((cells.shape[0] // rows, cells.shape[1] // cols), np.float32)
    sums, counts = np.empty(cells.shape[1]), np.empty(cells.shape[1])
    for row in range(means.shape[0]):
        for col in range(len(sums)):
            sums[col] = counts[col] = 0
        for line in range(row * rows, (row + 1) * rows):
            for col in range(len(sums)):
                known = abs(cells[line, col]) < np.inf
                sums[col] += cells[line, col] if known else 0.0
                counts[col] += known
        for col in range(means.shape[1]):
            total = count = 0.0
            for step in range(cols):
                at = np.uint64(col * cols + step)
                total += sums[at]
                count += counts[at]
            means[row, col] = total / count if count >= complete * rows * cols else np.nan
    return means


@njit(cache=True, nogil=True)
def _fill_pinholes(values: np.ndarray) -> None:
    """Fill gaps one cell wide, each of which would otherwise blind the filters all around it."""
    for row in range(1, values.shape[0] - 1):
        for col in range(1, values.shape[1] - 1):
            if not abs(values[row, col]) < np.inf:
                between = values[row - 1, col] + values[row + 1, col]
                if not abs(between) < np.inf:
                    between = values[row, col - 1] + values[row, col + 1]
                values[row, col] = between / 2 if abs(between) < np.inf else np.nan


@njit(cache=True, nogil=True, fastmath={"contract"}, forceinline=True)
def sample(values: np.ndarray, row: float, col: float, outside: float) -> float:
    """Bilinear interpolation."""
    if not (0 <= row < values.shape[0] - 1 and 0 <= col < values.shape[1] - 1):
        return outside
    top, left, one = np.uint32(row), np.uint32(col), np.uint32(1)
    down, across = row - top, col - left
    upper = values[top, left] * (1 - across) + values[top, left + one] * across
    lower = values[top + one, left] * (1 - across) + values[top + one, left + one] * across
    return upper + (lower - upper) * down


@njit(cache=True, nogil=True)
def _resample(values: np.ndarray, out: np.ndarray, to_source: tuple[float, ...]) -> np.ndarray:
    a, b, c, _, e, _ = to_source
    for row in range(out.shape[0]):
        for col in range(out.shape[1]):
            out[row, col] = sample(values, e * row, a * col + b * row + c, np.nan)
    return out
