"""The two vector passes of an SMO step: choose the pair of multipliers that gains most.

`residual + rise` is the gain from raising a coefficient and `residual + fall` the loss from lowering
it; an infinite offset marks a move that a bound forbids. These arrays and `diagonal` are padded to
whole vectors. Kernel rows need not be.
"""

import math
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from prospect.svm.simd import LANES, Lanes, unpack

LEAST_CURVATURE = 1e-12


def _emit_argmax(lanes: Lanes, size: Any, values_at: Callable[[Any, Callable[[Any], Any]], Any]) -> list[Any]:
    """The index and value of the largest of `values_at(offset, load_row)` over `size` elements."""
    builder = lanes.builder
    best, where = lanes.variable(lanes.constant(-math.inf)), lanes.variable(lanes.constant(0.0))
    position = lanes.variable(lanes.constant([float(lane) for lane in range(LANES)]))

    def consider(values: Any) -> None:
        better = builder.fcmp_ordered(">", values, builder.load(best))
        lanes.update(where, builder.select, better, builder.load(position))
        lanes.update(best, lanes.maximum, values)
        lanes.update(position, lanes.add, lanes.constant(float(LANES)))

    whole = builder.and_(size, size.type(-LANES))
    with cgutils.for_range_slice(builder, size.type(0), whole, size.type(LANES)) as (offset, _):
        consider(values_at(offset, lambda row: lanes.load(row, offset)))
    with builder.if_then(builder.icmp_signed("<", whole, size)):
        consider(values_at(whole, lambda row: lanes.load_tail(row, whole, size)))
    top = lanes.across(lanes.maximum, builder.load(best))
    holds_top = builder.fcmp_ordered("==", builder.load(best), lanes.splat(top))
    index = lanes.across(lanes.maximum, builder.select(holds_top, builder.load(where), lanes.constant(0.0)))
    return [builder.fptosi(index, size.type), top]


@intrinsic
def step_and_choose_first(_, residual, rise, matrix, raised, lowered, step, size):  # type: ignore[no-untyped-def]
    """Step along two kernel rows (offsets into `matrix`); return the best index to raise, and its gain."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        residual, rise, matrix, raised, lowered, step, size = unpack(context, builder, signature, arguments)
        lanes = Lanes(builder)

        def gains(offset: Any, load_row: Callable[[Any], Any]) -> Any:
            change = lanes.sub(
                load_row(lanes.advance(matrix, lowered)), load_row(lanes.advance(matrix, raised))
            )
            moved = lanes.fma(lanes.splat(step), change, lanes.load(residual, offset))
            lanes.store(moved, residual, offset)
            return lanes.add(moved, lanes.load(rise, offset))

        return context.make_tuple(builder, signature.return_type, _emit_argmax(lanes, size, gains))

    result = types.Tuple([types.intp, types.float32])
    return result(residual, rise, matrix, types.intp, types.intp, types.float32, types.intp), emit


@intrinsic
def choose_second(_, residual, fall, diagonal, matrix, row, first, top, size):  # type: ignore[no-untyped-def]
    """The best index to lower with `first` (second-order rule of Fan, Chen and Lin), and the widest gap."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        residual, fall, diagonal, matrix, row, first, top, size = unpack(
            context, builder, signature, arguments
        )
        lanes = Lanes(builder)
        own, widest = lanes.broadcast(diagonal, first), lanes.variable(lanes.constant(0.0))

        def gains(offset: Any, load_row: Callable[[Any], Any]) -> Any:
            loss = lanes.add(lanes.load(residual, offset), lanes.load(fall, offset))
            gap = lanes.maximum(lanes.sub(lanes.splat(top), loss), lanes.constant(0.0))
            lanes.update(widest, lanes.maximum, gap)
            both = lanes.add(own, lanes.load(diagonal, offset))
            curvature = lanes.fma(lanes.constant(-2.0), load_row(lanes.advance(matrix, row)), both)
            return lanes.div(lanes.mul(gap, gap), lanes.maximum(curvature, lanes.constant(LEAST_CURVATURE)))

        index, _ = _emit_argmax(lanes, size, gains)
        gap = lanes.across(lanes.maximum, builder.load(widest))
        return context.make_tuple(builder, signature.return_type, [index, gap])

    result = types.Tuple([types.intp, types.float32])
    return result(residual, fall, diagonal, matrix, types.intp, types.intp, types.float32, types.intp), emit
