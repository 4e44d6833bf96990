"""float32 arithmetic for numba kernels, in forms that use the CPU's vector registers.

BLAS spends much of a small product on packing its operands, and brings a second thread pool.
numba's own `exp` and `tanh` take one number at a time.
"""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

REVISION = np.empty(0, [(f"crc{zlib.crc32(Path(__file__).read_bytes())}", "u1")])
"""numba's cache watches only a kernel's own file and its arguments' types. This array's type holds
this file's checksum. A kernel that calls this module takes it, or it would go on running old code
after an edit here. It is no default argument, as in `spline`, because beside that one it would send
every call through numba's slow dispatch."""

inner = register_jitable(error_model="numpy", fastmath={"contract"})

# A tile of sums must fit in the registers: 32 of 16 floats with AVX-512, at least 128 floats in all
# elsewhere. numba keys its cache by the same list of features.
_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_WIDE_ROWS, _WIDE = (4, 64) if _AVX512 else (6, 16)
_NARROW_ROWS, _NARROW = (8, 16) if _AVX512 else (8, 8)
_SLIM_ROWS, _SLIM = 8, 4

_ONE, _TWO = float32(1), float32(2)
_LN2, _LOG2E = float32(math.log(2)), float32(1 / math.log(2))
_TAYLOR = tuple(float32(1 / math.factorial(power)) for power in range(7, 0, -1))
_SATURATED = float32(40)
# Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits.
_ROUNDER = float32(1.5 * 2**23 + 127)


@inner
def sigmoid(x: np.float32) -> np.float32:
    """The logistic function, 1 / (1 + exp(-x))."""
    return _ONE / (_TWO + _expm1(-x))


@inner
def tanh(x: np.float32) -> np.float32:
    """The hyperbolic tangent."""
    grown = _expm1(_TWO * x)
    return grown / (grown + _TWO)


@inner
def _expm1(x: np.float32) -> np.float32:
    """exp(x) - 1 as 2^k exp(r) - 1, with |r| <= ln(2) / 2. NaN stays NaN."""
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    rounded = x * _LOG2E + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    power = np.int32(np.float32(rounded).view(np.int32) << 23).view(np.float32)
    series = float32(0)
    for coefficient in _TAYLOR:
        series = (series + coefficient) * r
    return power * series + (power - _ONE)


@inner
def clear(values: np.ndarray) -> None:
    """`values[:] = 0`, for a contiguous array."""
    for k in range(values.size):
        values.flat[k] = float32(0)


@inner
def fill_rows(out: np.ndarray, row: np.ndarray) -> None:
    """`out[:] = row`."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = row[j]


@inner
def add_rows(out: np.ndarray, rows: np.ndarray) -> None:
    """`out += rows.sum(axis=0)`."""
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            out[j] += rows[i, j]


@inner
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray, transpose: bool) -> None:
    """`out += a @ b`, or `a.T @ b`, for contiguous matrices. Shapes are not checked."""
    m, n = out.shape
    strides = (1, m) if transpose else (len(b), 1)
    if n < _SLIM:
        for i in range(m):
            for k in range(len(b)):
                for j in range(n):
                    out[i, j] += a.flat[i * strides[0] + k * strides[1]] * b[k, j]
        return
    if n < _NARROW:
        for column in range(0, n, _SLIM):
            for row in range(0, m, _SLIM_ROWS):
                _add_slim_tile(out, a, b, strides, row, column)
        return
    wide = n - n % _WIDE
    for column in range(0, wide, _WIDE):
        for row in range(0, m, _WIDE_ROWS):
            _add_wide_tile(out, a, b, strides, row, column)
    for column in range(wide, n, _NARROW):
        for row in range(0, m, _NARROW_ROWS):
            _add_narrow_tile(out, a, b, strides, row, column)


def _tile(rows: int, width: int) -> Callable[..., None]:
    """An intrinsic that adds `rows` by `width` of a product, summing in registers.

    At the edges it stays in bounds: spare rows repeat the last row, and the columns shift left,
    keeping the old values of those that an earlier tile has done.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, a, b = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        strides, first_row, first_column = arguments[3:]
        row_stride, depth_stride = cgutils.unpack_tuple(builder, strides)
        m, n = cgutils.unpack_tuple(builder, out.shape)
        whole = n.type

        def at_most(value: Any, limit: Any) -> Any:
            return builder.select(builder.icmp_signed("<", value, limit), value, limit)

        def row_of(array: Any, row: Any) -> Any:
            start = builder.gep(array.data, [builder.add(builder.mul(row, n), column)])
            return builder.bitcast(start, vector.as_pointer())

        column = at_most(first_column, builder.sub(n, whole(width)))
        last = builder.sub(m, whole(1))
        tile = [at_most(builder.add(first_row, whole(r)), last) for r in range(rows)]
        old = [builder.load(row_of(out, row), align=4) for row in tile]
        sums = [cgutils.alloca_once_value(builder, values) for values in old]

        with cgutils.for_range(builder, builder.extract_value(b.shape, 0)) as loop:
            right = builder.load(row_of(b, loop.index), align=4)
            depth = builder.gep(a.data, [builder.mul(loop.index, depth_stride)])
            for row, total in zip(tile, sums, strict=True):
                left = builder.load(builder.gep(depth, [builder.mul(row, row_stride)]))
                term = builder.fmul(_spread(builder, left, width), right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        done = _spread(builder, builder.sub(first_column, column), width)
        fresh = builder.icmp_signed(">=", done.type(list(range(width))), done)
        for row, total, values in zip(tile, sums, old, strict=True):
            builder.store(builder.select(fresh, builder.load(total), values), row_of(out, row), 4)

    @intrinsic
    def add_tile(_: Any, out: Any, a: Any, b: Any, strides: Any, row: Any, column: Any) -> Any:
        return types.void(out, a, b, types.UniTuple(types.intp, 2), types.intp, types.intp), emit

    return add_tile


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    """A vector of `width` copies of `scalar`."""
    lane = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(lane, width)(None))


_add_wide_tile = _tile(_WIDE_ROWS, _WIDE)
_add_narrow_tile = _tile(_NARROW_ROWS, _NARROW)
_add_slim_tile = _tile(_SLIM_ROWS, _SLIM)
