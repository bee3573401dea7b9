"""Arithmetic on eight float32 lanes, written as LLVM IR inside Numba intrinsics.

Numba's own vectoriser neither keeps a block of sums in registers nor finds an arg-max. These
vectors name no instruction set: LLVM maps them to AVX2, NEON or whatever the machine has.
Numba's cache does not watch this file, so delete `__pycache__` after editing it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 8
FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(FLOAT, LANES)
_INTEGERS = ir.VectorType(_INT, LANES)

# Minimax fit of 2**x on [-1/2, 1/2], exact at zero, highest power first. Relative error 1e-7.
_EXP2 = (0.00132647274, 0.00967151297, 0.0555073375, 0.240222421, 0.693146978, 1.0)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_LOWEST_POWER = -100.0  # keeps products clear of slow subnormal numbers


class Lanes:
    """Emits vector instructions through an IR builder."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder
        self.add, self.sub, self.mul, self.div = builder.fadd, builder.fsub, builder.fmul, builder.fdiv

    def constant(self, value: float | list[float]) -> ir.Value:
        return ir.Constant(_VECTOR, value if isinstance(value, list) else [value] * LANES)

    def advance(self, pointer: ir.Value, offset: ir.Value | int) -> ir.Value:
        return self.builder.gep(pointer, [cgutils.intp_t(offset) if isinstance(offset, int) else offset])

    def load(self, pointer: ir.Value, offset: ir.Value | int) -> ir.Value:
        return self.builder.load(self._vector_at(pointer, offset), align=4)

    def load_tail(self, pointer: ir.Value, offset: ir.Value, size: ir.Value) -> ir.Value:
        """Like `load`, but lanes past `size` repeat the last element instead of reading beyond it."""
        builder, vector = self.builder, self.constant(0.0)
        last = builder.sub(size, size.type(1))
        for lane in range(LANES):
            index = builder.add(offset, offset.type(lane))
            index = builder.select(builder.icmp_signed("<", index, size), index, last)
            vector = builder.insert_element(vector, builder.load(self.advance(pointer, index)), _INT(lane))
        return vector

    def store(self, vector: ir.Value, pointer: ir.Value, offset: ir.Value | int) -> None:
        self.builder.store(vector, self._vector_at(pointer, offset), align=4)

    def splat(self, scalar: ir.Value) -> ir.Value:
        return self._shuffle(self.builder.insert_element(self.constant(0.0), scalar, _INT(0)), [0] * LANES)

    def broadcast(self, pointer: ir.Value, offset: ir.Value | int) -> ir.Value:
        return self.splat(self.builder.load(self.advance(pointer, offset)))

    def variable(self, vector: ir.Value) -> ir.Value:
        """A slot that a loop may update; LLVM turns it into a register."""
        return cgutils.alloca_once_value(self.builder, vector)

    def update(self, variable: ir.Value, combine: Callable[..., ir.Value], *operands: ir.Value) -> None:
        self.builder.store(combine(*operands, self.builder.load(variable)), variable)

    def fma(self, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        return self.builder.call(function, [a, b, c])

    def maximum(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), a, b)

    def minimum(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered("<", a, b), a, b)

    def across(self, combine: Callable[[ir.Value, ir.Value], ir.Value], vector: ir.Value) -> ir.Value:
        """All lanes combined into one scalar."""
        for distance in (4, 2, 1):
            vector = combine(vector, self._shuffle(vector, [lane ^ distance for lane in range(LANES)]))
        return self.builder.extract_element(vector, _INT(0))

    def transposed(self, rows: list[ir.Value]) -> list[ir.Value]:
        for distance in (1, 2, 4):  # swap ever larger off-diagonal squares
            low = [lane - distance + LANES if lane & distance else lane for lane in range(LANES)]
            orders = ir.Constant(_INTEGERS, low), ir.Constant(_INTEGERS, [lane + distance for lane in low])
            rows = [
                self.builder.shuffle_vector(rows[k & ~distance], rows[k | distance], orders[k & distance > 0])
                for k in range(LANES)
            ]
        return rows

    def exp2_negated(self, vectors: list[ir.Value]) -> list[ir.Value]:
        """2**-x of each vector, interleaved so that their chains of multiplications overlap."""
        builder, rounder = self.builder, self.constant(_ROUNDER)
        powers = [self.minimum(x, self.constant(-_LOWEST_POWER)) for x in vectors]
        wholes = [self.sub(rounder, x) for x in powers]
        fractions = [self.sub(self.sub(rounder, whole), x) for whole, x in zip(wholes, powers, strict=True)]
        values = [self.constant(_EXP2[0])] * len(vectors)
        for term in _EXP2[1:]:
            values = [self.fma(v, f, self.constant(term)) for v, f in zip(values, fractions, strict=True)]
        shift = ir.Constant(_INTEGERS, [23] * LANES)
        exponents = [builder.shl(builder.bitcast(whole, _INTEGERS), shift) for whole in wholes]
        return [
            builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _VECTOR)
            for value, exponent in zip(values, exponents, strict=True)
        ]

    def _vector_at(self, pointer: ir.Value, offset: ir.Value | int) -> ir.Value:
        return self.builder.bitcast(self.advance(pointer, offset), _VECTOR.as_pointer())

    def _shuffle(self, vector: ir.Value, order: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, order))


def unpack(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> list[ir.Value]:
    """An intrinsic's arguments, with each array replaced by the pointer to its data."""
    return [
        context.make_array(kind)(context, builder, value).data if hasattr(kind, "ndim") else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]
