"""Complete a symmetric matrix from its lower triangle, which is quicker than computing the rest."""

from typing import Any

from numba import njit, types
from numba.extending import intrinsic

from prospect.svm.simd import LANES, Lanes, unpack


@intrinsic
def _transpose(_, matrix, source, target, stride):  # type: ignore[no-untyped-def]
    """Copy the square of LANES rows at one offset to another, transposed."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, source, target, stride = unpack(context, builder, signature, arguments)
        lanes = Lanes(builder)
        starts = [lanes.advance(matrix, builder.mul(stride, stride.type(k))) for k in range(LANES)]
        for start, row in zip(starts, lanes.transposed([lanes.load(s, source) for s in starts]), strict=True):
            lanes.store(row, start, target)

    return types.void(matrix, types.intp, types.intp, types.intp), emit


@njit(cache=True, nogil=True)
def mirror(matrix, band):  # type: ignore[no-untyped-def]
    """Fill what lies above the diagonal squares of side `band`, a multiple of 2 × LANES."""
    size = len(matrix)
    whole = size - size % LANES
    for left in range(band, size, band):
        for row in range(0, left, 2 * LANES):  # a cache line of each source row
            for column in range(left, min(left + band, whole), LANES):
                for top in (row, row + LANES):
                    _transpose(matrix, column * size + top, top * size + column, size)
    for column in range(whole, size):
        for row in range(column):
            matrix[row, column] = matrix[column, row]
