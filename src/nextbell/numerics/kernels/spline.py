"""Cubic splines through whole-numbered knots, compiled for the inner loop of sifting."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uintp
from numba.extending import intrinsic, register_jitable

REVISION = zlib.crc32(Path(__file__).read_bytes())
"""numba's cache watches only a kernel's own file and signature. A kernel that calls this module
takes REVISION as a default argument, or it would go on running old code after an edit here."""

LANES = 8
"""Points evaluated at once. `draw_spline` may write this far past the end of its curve."""

TIME, VALUE, STEP, SLOPE, RATIO, CURVATURE, ROWS = range(7)
"""The rows of a table of knots. The caller fills TIME and VALUE; the rest is scratch."""

_RESCALE = 32
"""Rows between rescalings of the minors, which overflow only if knots lie 1e9 points apart."""

inner = register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)


@inner
def draw_spline(table: np.ndarray, knots: int, curve: np.ndarray, n: int) -> None:
    """Write the spline at 0..n-1, which the knots must span, into `curve`.

    The ends are not-a-knot. Three knots are too few for that, and get natural ends.
    """
    for k in range(knots - 1):
        step = table[TIME, k + 1] - table[TIME, k]
        table[STEP, k], table[SLOPE, k] = step, (table[VALUE, k + 1] - table[VALUE, k]) / step
    if knots == 3:
        table[CURVATURE, 1] = _bend(table, 1) / (2.0 * (table[STEP, 0] + table[STEP, 1]))
        table[CURVATURE, 0] = table[CURVATURE, 2] = 0.0
    else:
        _eliminate(table, knots - 1)
        _substitute(table, knots - 1)
    _evaluate(table, knots, curve, n)


@inner
def _bend(table: np.ndarray, k: int) -> float:
    return table[SLOPE, uintp(k)] - table[SLOPE, uintp(k - 1)]


@inner
def _eliminate(table: np.ndarray, last: int) -> None:
    """The forward half of Thomas's algorithm for c, a sixth of the second derivative.

    With steps h, row k is h[k-1] c[k-1] + 2 (h[k-1] + h[k]) c[k] + h[k] c[k+1] = bend[k]. One cubic
    spans the two outer segments at each end, which takes c[0] and c[last] out of the system.
    """
    head, below = table[STEP, 0], table[STEP, 1]
    above, scale = below - head, 1.0 / (head + 2.0 * below)
    solved = _bend(table, 1) * below / (head + below) * scale
    table[CURVATURE, 1], table[RATIO, 1] = solved, above * scale

    # A pivot is the ratio of successive leading minors. Their recurrence has no division, so a
    # row need not wait for the slow division of the row before it.
    for start in range(2, last - 1, _RESCALE):
        minor, previous = 1.0, scale
        for k in range(start, min(start + _RESCALE, last - 1)):
            step = table[STEP, uintp(k)]
            minor, previous = 2.0 * (below + step) * minor - below * above * previous, minor
            scale = previous / minor
            solved = _bend(table, k) * scale - below * scale * solved
            table[CURVATURE, uintp(k)], table[RATIO, uintp(k)] = solved, step * scale
            below = above = step

    tail = table[STEP, last - 1]
    right = _bend(table, last - 1) * below / (tail + below) - (below - tail) * solved
    table[CURVATURE, last - 1] = right / (tail + 2.0 * below - (below - tail) * above * scale)


@inner
def _substitute(table: np.ndarray, last: int) -> None:
    """The backward half of Thomas's algorithm, and then the two ends."""
    solved = table[CURVATURE, last - 1]
    for back in range(2, last):
        k = uintp(last - back)
        solved = table[CURVATURE, k] - table[RATIO, k] * solved
        table[CURVATURE, k] = solved
    near, far = table[CURVATURE, 1], table[CURVATURE, 2]
    table[CURVATURE, 0] = near + (near - far) * table[STEP, 0] / table[STEP, 1]
    near, far = table[CURVATURE, last - 1], table[CURVATURE, last - 2]
    table[CURVATURE, last] = near + (near - far) * table[STEP, last - 1] / table[STEP, last - 2]


@inner
def _evaluate(table: np.ndarray, knots: int, curve: np.ndarray, n: int) -> None:
    for k in range(knots - 1):
        step, here, following = table[STEP, k], table[CURVATURE, k], table[CURVATURE, k + 1]
        linear = table[SLOPE, k] - step * (2.0 * here + following)
        cubic = ((following - here) / step, 3.0 * here, linear, table[VALUE, k])
        at, x = int(table[TIME, k]), 0.0
        if 0 <= at < n and step < LANES:
            # Most segments are shorter than a vector. Overshooting, for the next segment to
            # overwrite, avoids a loop of unpredictable length.
            _store_cubic(curve, at, x, cubic)
            continue
        if at < 0:
            at, x = 0, -table[TIME, k]
        while x <= step and at < n:
            _store_cubic(curve, at, x, cubic)
            at, x = at + LANES, x + LANES


def _cubic_vector(_: Any, curve: Any, at: Any, x: Any, coefficients: Any) -> tuple[Any, Callable]:
    """`curve[at + j] = polyval(coefficients, x + j)` for j below LANES, as one vector.

    numba does not vectorise so short a loop. LLVM fits the vector to whatever the CPU has.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, start, terms = arguments
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def spread(scalar: Any) -> Any:
            first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        points = builder.fadd(spread(start), vector([float(j) for j in range(LANES)]))
        total = spread(builder.extract_value(terms, 0))
        for term in range(1, 4):
            total = builder.fmul(total, points, flags=["contract"])
            constant = spread(builder.extract_value(terms, term))
            total = builder.fadd(total, constant, flags=["contract"])
        data = context.make_array(signature.args[0])(context, builder, array).data
        builder.store(total, builder.bitcast(builder.gep(data, [index]), vector.as_pointer()), 8)

    return types.void(curve, at, x, coefficients), emit


_store_cubic: Callable[..., None] = intrinsic(_cubic_vector)
