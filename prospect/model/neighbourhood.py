"""Neighbourhood averages. They are smooth, so they are worked out and kept on coarse grids."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from prospect.gis.coarse import Coarse, blur
from prospect.gis.grid import Grid
from prospect.gis.tiles import Tiles
from prospect.model.terms import Term

_MOST_BLOCKS = 2**20
_LEAST_SUPPORT = 0.1  # with less of its neighbourhood known, an average is a gap too


def neighbourhoods(
    terms: Sequence[Term], values: Tiles, band: int, columns: np.ndarray | None, grid: Grid
) -> list[Coarse]:
    """The field behind each term of one feature. `columns` gives each unit's column, for a map of units."""
    finest = _factor(min(term.metres for term in terms), grid)
    finest = max(finest, math.ceil(math.sqrt(grid.height * grid.width / _MOST_BLOCKS)))
    sums, centre = _block_sums(values, band, columns, len(terms[0].units), finest, grid)
    fields, averages = [], {}
    for term in terms:
        extra = max(1, _factor(term.metres, grid) // finest)
        if term.metres not in averages:
            averages[term.metres] = _averages(_merged(sums, extra), term.metres, finest * extra, grid)
        fields.append(Coarse(_field(term, averages[term.metres], centre).astype(np.float32), finest * extra))
    return fields


def _factor(metres: float, grid: Grid) -> int:
    return max(1, round(metres / max(grid.cell_size) / 1.7))


def _field(term: Term, averages: np.ndarray, centre: float) -> np.ndarray:
    if term.kind == "fractions":
        return np.sqrt(averages)  # a little of a unit nearby says much more than none
    if term.kind == "contacts":
        return np.maximum(1 - 1e-5 - np.square(averages).sum(axis=0, keepdims=True), 0)
    if term.kind == "roughness":  # rounding must not make flat ground rough
        return np.sqrt(np.maximum(averages[1:] * (1 - 1e-5) - averages[:1] ** 2, 0))
    return averages[:1] + centre


def _averages(sums: np.ndarray, metres: float, factor: int, grid: Grid) -> np.ndarray:
    """Gaussian averages over the known cells alone, so that a gap or an edge pulls nothing down."""
    sigma = metres / grid.cell_size[0] / factor, metres / grid.cell_size[1] / factor
    known, *totals = (blur(band, sigma) for band in sums)
    possible = blur(np.full(known.shape, factor**2), sigma)
    return np.array(totals) / np.where(known > _LEAST_SUPPORT * possible, known, np.nan)


def _merged(sums: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return sums
    rows = np.zeros((len(sums), -(-sums.shape[1] // factor), sums.shape[2]), sums.dtype)
    for offset in range(factor):
        part = sums[:, offset::factor]
        rows[:, : part.shape[1]] += part
    return np.add.reduceat(rows, np.arange(0, sums.shape[2], factor), axis=2)


def _block_sums(
    values: Tiles, band: int, columns: np.ndarray | None, units: int, factor: int, grid: Grid
) -> tuple[np.ndarray, float]:
    """Per block: the count of known cells, then the count of each unit or the sum and sum of squares."""
    shape = grid.coarser(factor).shape
    sums = np.zeros((3, *shape)) if columns is None else np.zeros((1 + units, *shape), np.float32)
    centre = np.nan
    for tile in values.windows:
        cells = values.load(tile)[band]
        blocks = ((tile.col + np.arange(tile.width)) // factor).astype(np.uint32)
        if columns is not None:
            _count_units(cells, columns, tile.row, blocks, factor, sums)
        elif not np.isnan(centre := _middle(cells) if np.isnan(centre) else centre):
            _add_moments(cells, centre, tile.row, blocks, factor, sums)
    return sums, centre


def _middle(cells: np.ndarray) -> float:
    """Squares are summed about a typical value, or a field near 50,000 nT would lose its detail."""
    known = cells[~np.isnan(cells)]
    return float(np.median(known[:: len(known) // 1000 + 1])) if len(known) else np.nan


@njit(cache=True, nogil=True)
def _add_moments(
    cells: np.ndarray, centre: float, row: int, blocks: np.ndarray, factor: int, sums: np.ndarray
) -> None:
    height, width = cells.shape
    count, total, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for i in range(height):
        line = cells[i]
        for j in range(width):
            known = line[j] == line[j]
            offset = line[j] - centre if known else 0.0
            count[j] += known
            total[j] += offset
            squares[j] += offset * offset
        if (row + i + 1) % factor == 0 or i == height - 1:
            block = (row + i) // factor
            for j in range(width):
                sums[0, block, blocks[j]] += count[j]
                sums[1, block, blocks[j]] += total[j]
                sums[2, block, blocks[j]] += squares[j]
                count[j] = total[j] = squares[j] = 0.0


@njit(cache=True, nogil=True)
def _count_units(
    cells: np.ndarray, columns: np.ndarray, row: int, blocks: np.ndarray, factor: int, sums: np.ndarray
) -> None:
    height, width = cells.shape
    for i in range(height):
        line, block, start = cells[i], (row + i) // factor, 0
        for j in range(1, width + 1):
            if j == width or line[j] != line[start] or blocks[j] != blocks[start]:
                if line[start] == line[start]:
                    sums[0, block, blocks[start]] += j - start
                    if columns[int(line[start])] >= 0:
                        sums[1 + columns[int(line[start])], block, blocks[start]] += j - start
                start = j
