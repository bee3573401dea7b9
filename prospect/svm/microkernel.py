"""The inner loop of scoring and of kernel matrices: four centres against 24 cells, held in registers.

Cells are copied into a padded strip and every one takes the same vector instructions, so a cell's
value never depends on its position or on how many cells there are.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from prospect.svm.mirror import mirror
from prospect.svm.simd import LANES, Lanes, unpack

BLOCK = 4  # centres at a time
_VECTORS = 3  # 4 × 3 sums, 3 cell vectors and 1 centre value fill AVX2's 16 registers
_TILE = _VECTORS * LANES
_STRIP = 10 * _TILE  # an odd number of cache lines, so a tile's rows do not evict each other

# What is computed from centre c and cell x.
RBF_BY_PRODUCT = 0  # 2**-(|c|² + |x|² - 2 c·x): fastest, but cancels when |c| is large
RBF_BY_DIFFERENCE = 1  # 2**-|c - x|²
POWER = 2  # (c·x + constant)**degree
NEAREST = 3  # the least |c - x|²

# What is written: a weighted sum for each cell, a value for each pair, or one triangle of those.
_SUMS, _PAIRS, _LOWER_PAIRS = range(3)


class Term(NamedTuple):
    """Centres laid out for the microkernel. Cells enter as (x - origin) * scale."""

    mode: int
    degree: int
    blocks: np.ndarray  # (blocks, 1 + features, BLOCK); row 0 is where each sum starts
    origin: np.ndarray
    scale: np.float32


def pack(
    mode: int, centres: np.ndarray, origin: np.ndarray, scale: float, constant: float = 0.0, degree: int = 1
) -> Term:
    """Lay out centres, repeating the last one to fill its block."""
    origin = origin.astype(np.float32)
    count, features = centres.shape
    table = np.empty((count + -count % BLOCK, 1 + features), np.float32)
    table[:count, 0] = constant
    table[:count, 1:] = (centres.astype(np.float32) - origin) * np.float32(scale)
    table[count:] = table[count - 1 : count]
    if mode == RBF_BY_PRODUCT:
        table[:, 0] = np.square(table[:, 1:], dtype=np.float64).sum(axis=1)
        table[:, 1:] *= -2
    blocks = np.ascontiguousarray(table.reshape(-1, BLOCK, 1 + features).transpose(0, 2, 1))
    return Term(mode, int(degree), blocks, origin, np.float32(scale))


def pack_weights(weights: np.ndarray) -> np.ndarray:
    """(centres, outputs) as (blocks, outputs, BLOCK); the centres that fill a block weigh nothing."""
    padded = np.pad(weights.astype(np.float32), ((0, -len(weights) % BLOCK), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, BLOCK, weights.shape[1]).transpose(0, 2, 1))


def _emit_sums(lanes: Lanes, mode: int, block: Any, tile: Any, features: Any) -> list[Any]:
    """Products or squared distances, centre by centre. The strip's row 0 holds |x|²."""
    builder = lanes.builder
    starts = [lanes.broadcast(block, c) for c in range(BLOCK) for _ in range(_VECTORS)]
    if mode == RBF_BY_PRODUCT:
        starts = [lanes.add(s, lanes.load(tile, i % _VECTORS * LANES)) for i, s in enumerate(starts)]
    sums = [lanes.variable(start) for start in starts]
    by_product = mode in (RBF_BY_PRODUCT, POWER)
    together = BLOCK if by_product else BLOCK // 2  # differences need spare registers
    for first in range(0, BLOCK, together):
        with cgutils.for_range(builder, features) as loop:
            row = builder.add(loop.index, features.type(1))
            centres = lanes.advance(block, builder.mul(row, row.type(BLOCK)))
            cells = lanes.advance(tile, builder.mul(row, row.type(_STRIP)))
            xs = [lanes.load(cells, v * LANES) for v in range(_VECTORS)]
            for c in range(first, first + together):
                centre = lanes.broadcast(centres, c)
                for v, x in enumerate(xs):
                    factors = [centre, x] if by_product else [lanes.sub(centre, x)] * 2
                    lanes.update(sums[c * _VECTORS + v], lanes.fma, *factors)
    return [builder.load(total) for total in sums]


def _emit_power(lanes: Lanes, bases: list[Any], degree: Any) -> list[Any]:
    products = [lanes.variable(lanes.constant(1.0)) for _ in bases]
    with cgutils.for_range(lanes.builder, degree):
        for product, base in zip(products, bases, strict=True):
            lanes.update(product, lanes.mul, base)
    return [lanes.builder.load(product) for product in products]


def _emit_totals(lanes: Lanes, mode: int, values: list[Any], weights: Any, totals: Any, outputs: Any) -> None:
    builder = lanes.builder
    with cgutils.for_range(builder, outputs) as loop:
        weight = lanes.advance(weights, builder.mul(loop.index, outputs.type(BLOCK)))
        total = lanes.advance(totals, builder.mul(loop.index, outputs.type(_STRIP)))
        running = [lanes.load(total, v * LANES) for v in range(_VECTORS)]
        for i, value in enumerate(values):
            c, v = divmod(i, _VECTORS)
            if mode == NEAREST:
                running[v] = lanes.minimum(value, running[v])
            else:
                running[v] = lanes.fma(lanes.broadcast(weight, c), value, running[v])
        for v, vector in enumerate(running):
            lanes.store(vector, total, v * LANES)


@intrinsic
def _add_block(_, mode, degree, block, weights, strip, totals, cells, features, outputs):  # type: ignore[no-untyped-def]
    """Add one block of centres to the totals of the first `cells` cells of a strip."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        mode, degree, block, weights, strip, totals, cells, features, outputs = unpack(
            context, builder, signature, arguments
        )
        lanes = Lanes(builder)
        for case in (RBF_BY_PRODUCT, RBF_BY_DIFFERENCE, POWER, NEAREST):
            with (
                builder.if_then(builder.icmp_signed("==", mode, mode.type(case))),
                cgutils.for_range_slice(builder, cells.type(0), cells, cells.type(_TILE)) as (first, _),
            ):
                values = _emit_sums(lanes, case, block, lanes.advance(strip, first), features)
                if case == POWER:
                    values = _emit_power(lanes, values, degree)
                elif case != NEAREST:
                    groups = [values[i : i + _VECTORS] for i in range(0, len(values), _VECTORS)]
                    values = [value for group in groups for value in lanes.exp2_negated(group)]
                _emit_totals(lanes, case, values, weights, lanes.advance(totals, first), outputs)

    return types.void(mode, degree, block, weights, strip, totals, cells, features, outputs), emit


@njit(cache=True, nogil=True)
def _sweep(mode, degree, blocks, origin, scale, weights, columns, out, strip, totals, layout, add):  # type: ignore[no-untyped-def]
    features, size = columns.shape
    outputs = len(totals)
    empty = np.float32(np.inf if mode == NEAREST else 0)
    for first in range(0, size, _STRIP):
        cells = min(_STRIP, size - first)
        norms = strip[0]
        for i in range(_STRIP):
            norms[i] = 0
        for j in range(features):
            source, target, shift = columns[j, first:], strip[j + 1], origin[j]
            for i in range(cells):
                value = (source[i] - shift) * scale
                target[i] = value
                norms[i] += value * value
        for b in range(first // BLOCK if layout == _LOWER_PAIRS else 0, len(blocks)):
            top, weight = (0, weights[b]) if layout == _SUMS else (b * BLOCK, weights[0])
            _add_block(mode, degree, blocks[b], weight, strip, totals, cells, features, outputs)
            if layout == _SUMS and b < len(blocks) - 1:
                continue
            for k in range(min(outputs, len(out) - top)):
                source_row, target = totals[k], out[top + k, first:]
                for i in range(cells):
                    total = source_row[i] + np.float32(0) * norms[i]  # a cell holding NaN comes out NaN
                    target[i] = target[i] + total if add else total
            for k in range(outputs):
                for i in range(_STRIP):
                    totals[k, i] = empty


def _run(
    term: Term, weights: np.ndarray, columns: np.ndarray, out: np.ndarray, layout: int, add: bool
) -> None:
    if columns.ndim != 2 or len(columns) != len(term.origin):
        raise ValueError(f"Expected {len(term.origin)} features for each cell, got shape {columns.shape}.")
    if not len(term.blocks):
        return
    columns = np.ascontiguousarray(columns, np.float32).view()
    columns.flags.writeable = False  # one compiled version serves read-only input too
    scratch = _aligned(1 + len(columns) + weights.shape[1])
    strip, totals = scratch[: 1 + len(columns)], scratch[1 + len(columns) :]
    if term.mode == NEAREST:
        totals[:] = np.inf
    _sweep(*term, weights, columns, out, strip, totals, layout, add)


def _aligned(rows: int) -> np.ndarray:
    """Rows of a strip's width that start on a cache line."""
    spare = np.zeros(rows * _STRIP + 16, np.float32)
    skip = -spare.__array_interface__["data"][0] % 64 // 4
    return spare[skip : skip + rows * _STRIP].reshape(rows, _STRIP)


def add_weighted_sums(term: Term, weights: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Add each cell's weighted sums over the centres to `out` (outputs, cells)."""
    _run(term, weights, columns, out, _SUMS, add=True)


def write_pairs(
    terms: list[tuple[float, Term]], columns: np.ndarray, out: np.ndarray, symmetric: bool
) -> None:
    """Write the weighted sum of the terms for every pair to `out` (centres, cells)."""
    for index, (weight, term) in enumerate(terms):
        weights = np.eye(BLOCK, dtype=np.float32)[None] * np.float32(weight)
        _run(term, weights, columns, out, _LOWER_PAIRS if symmetric else _PAIRS, add=index > 0)
    if symmetric:
        mirror(out, _STRIP)


def nearest(term: Term, columns: np.ndarray) -> np.ndarray:
    """Each cell's squared distance to its nearest centre."""
    out = np.full((1, columns.shape[-1]), np.inf, np.float32)
    _run(term, np.zeros((len(term.blocks), 1, BLOCK), np.float32), columns, out, _SUMS, add=False)
    return out[0]
