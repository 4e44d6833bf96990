"""Cubic splines through whole-numbered knots, compiled for the inner loop of sifting."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types, uintp
from numba.extending import intrinsic

LANES = 8
"""Points evaluated at once. `draw_spline` may write this far past the end of its curve."""

TIME, VALUE, STEP, SLOPE, BELOW, DIAGONAL, ABOVE, CURVATURE, ROWS = range(9)
"""The rows of a table of knots. The caller fills TIME and VALUE; the rest is scratch."""

_HUGE = 2.0**500

inner = njit(error_model="numpy", fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)


@inner
def draw_spline(table: np.ndarray, knots: int, curve: np.ndarray, n: int) -> None:
    """Write the spline at 0..n-1, which the knots must span, into `curve`.

    The ends are not-a-knot. Three knots are too few for that, and get natural ends.
    """
    for k in range(knots - 1):
        table[STEP, k] = table[TIME, k + 1] - table[TIME, k]
        table[SLOPE, k] = (table[VALUE, k + 1] - table[VALUE, k]) / table[STEP, k]
    for k in range(knots - 2):
        table[BELOW, k + 1] = table[STEP, k]
        table[ABOVE, k + 1] = table[STEP, k + 1]
        table[DIAGONAL, k + 1] = 2.0 * (table[STEP, k] + table[STEP, k + 1])
        table[CURVATURE, k + 1] = 3.0 * (table[SLOPE, k + 1] - table[SLOPE, k])
    if knots == 3:
        table[CURVATURE, 1] /= table[DIAGONAL, 1]
        table[CURVATURE, 0] = table[CURVATURE, 2] = 0.0
    else:
        _solve_not_a_knot(table, knots - 1)
    _evaluate(table, knots, curve, n)


@inner
def _solve_not_a_knot(table: np.ndarray, last: int) -> None:
    """Leave half the second derivative at each knot in CURVATURE."""
    # One cubic spans the two outer segments, which takes the end knots out of the system.
    head, second = table[STEP, 0], table[STEP, 1]
    table[BELOW, 1] = 0.0
    table[DIAGONAL, 1] = head + 2.0 * second
    table[ABOVE, 1] = second - head
    table[CURVATURE, 1] *= second / (head + second)
    tail, penult = table[STEP, last - 1], table[STEP, last - 2]
    table[BELOW, last - 1] = penult - tail
    table[DIAGONAL, last - 1] = tail + 2.0 * penult
    table[ABOVE, last - 1] = 0.0
    table[CURVATURE, last - 1] *= penult / (tail + penult)

    _solve_tridiagonal(table, last)

    near, far = table[CURVATURE, 1], table[CURVATURE, 2]
    table[CURVATURE, 0] = near + (near - far) * head / second
    near, far = table[CURVATURE, last - 1], table[CURVATURE, last - 2]
    table[CURVATURE, last] = near + (near - far) * tail / penult


@inner
def _solve_tridiagonal(table: np.ndarray, last: int) -> None:
    """Thomas's algorithm on columns 1..last-1.

    Each pivot is taken as a ratio of successive leading minors. Their recurrence has no division,
    so a row need not wait for the slow division of the row before it.
    """
    minor, previous, above, solved = 1.0, 0.0, 0.0, 0.0
    for k in range(1, last):
        below = table[BELOW, k]
        minor, previous = table[DIAGONAL, k] * minor - below * above * previous, minor
        if minor > _HUGE:
            minor, previous = minor / _HUGE, previous / _HUGE
        scale = previous / minor
        above = table[ABOVE, k]
        solved = table[CURVATURE, k] * scale - below * scale * solved
        table[CURVATURE, k] = solved
        table[ABOVE, k] = above * scale
    for back in range(2, last):
        column = uintp(last - back)
        solved = table[CURVATURE, column] - table[ABOVE, column] * solved
        table[CURVATURE, column] = solved


@inner
def _evaluate(table: np.ndarray, knots: int, curve: np.ndarray, n: int) -> None:
    for k in range(knots - 1):
        step, square, following = table[STEP, k], table[CURVATURE, k], table[CURVATURE, k + 1]
        linear = table[SLOPE, k] - step * (2.0 * square + following) * (1.0 / 3.0)
        cube = (following - square) / (3.0 * step)
        origin = int(table[TIME, k])
        at = min(max(origin, 0), n)
        stop = min(int(table[TIME, k + 1]), n - 1)
        # Most segments are shorter than a vector. Overshooting, for the next segment to
        # overwrite, avoids a loop of unpredictable length.
        while True:
            _store_cubic(curve, at, float(at - origin), (cube, square, linear, table[VALUE, k]))
            at += LANES
            if at > stop:
                break


@intrinsic
def _store_cubic(_: Any, curve: Any, at: Any, x: Any, coefficients: Any) -> tuple[Any, Callable]:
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
