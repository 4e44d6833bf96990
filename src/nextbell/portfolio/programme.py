"""One day's quadratic programme."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nextbell.portfolio.policy import NoSolution
from nextbell.portfolio.risk import Risk

SMALLEST_TRADE = 1e-6  # Of wealth. Less is the solver's rounding.
# The solver's tolerances are absolute, so weights are given in percent and returns in basis points.
PERCENT, BASIS_POINTS = 100.0, 1e4


class Legs(NamedTuple):
    """The stretches over which a weight can move with a smooth cost. Each array is (legs,).

    A weight has up to four: up to 0, further up, down to 0, and further down. Their costs rise in
    that order, so a solution never uses one out of turn.

    Attributes:
        instruments: Whose weight it is, in ascending order.
        begins: The weight at which it begins.
        lengths: How far it goes.
        signs: 1 for a purchase, and -1 for a sale.
        outward: 1 if it enlarges the position, and -1 if it reduces it.
    """

    instruments: np.ndarray
    begins: np.ndarray
    lengths: np.ndarray
    signs: np.ndarray
    outward: np.ndarray


@dataclass(frozen=True)
class Programme:
    """Maximise aᵀw - (λ / 2) (w - b)ᵀ Σ (w - b) - the costs of w - h, over the weights w.

    Every array is (instruments,). An instrument whose bounds are equal is not optimised.

    Attributes:
        expected: a, the expected returns.
        risk: Σ.
        aversion: λ.
        benchmark: b.
        holdings: h.
        lower: The least weights.
        upper: The greatest.
        total: What the weights sum to; None for anything.
        buying: The cost of a purchase, in proportion to it.
        selling: That of a sale.
        borrowing: That of a short position.
        impact: That of either trade, in proportion to its square.
        gross: The most that the weights' sizes sum to.
        turnover: The most that the trades' sizes sum to.
        groups: Each instrument's group, numbered from 0, or -1 for none.
        group_limit: The most by which a group's weight differs from the benchmark's.
        variance_limit: The most that (w - b)ᵀ Σ (w - b) may be.
    """

    expected: np.ndarray
    risk: Risk
    aversion: float
    benchmark: np.ndarray
    holdings: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    total: float | None
    buying: float = 0.0
    selling: float = 0.0
    borrowing: float = 0.0
    impact: np.ndarray | float = 0.0
    gross: float = np.inf
    turnover: float = np.inf
    groups: np.ndarray | None = None
    group_limit: float = np.inf
    variance_limit: float = np.inf

    def solve(self) -> np.ndarray:
        """The best weights. One that is not to be traded is exactly that in `holdings`.

        The variables are the distance gone along each of the `Legs`, and the exposure to each
        factor. Σ is then diagonal, and the time grows with the instruments, not with their square.

        Raises:
            NoSolution: If no weights keep all the limits.
        """
        start = np.clip(self.holdings, self.lower, self.upper)
        legs = self._legs(start)
        if not len(legs.signs):
            return start
        curvatures, slopes = self._objective(legs)
        settings = clarabel.DefaultSettings()
        settings.verbose = settings.iterative_refinement_enable = False
        settings.direct_solve_method = "qdldl"  # On one thread, which is the quickest here.
        solution = clarabel.DefaultSolver(
            sparse.diags_array(curvatures * BASIS_POINTS / PERCENT**2, format="csc"),
            slopes * BASIS_POINTS / PERCENT,
            *self._constraints(legs, start),
            settings,
        ).solve()
        status = str(solution.status).removeprefix("Almost")
        if status == "PrimalInfeasible":
            raise NoSolution("no weights keep all of its limits.")
        if status != "Solved":
            raise NoSolution(f"the solver stopped with the status {status}.")
        steps = np.array(solution.x[: len(legs.signs)]) / PERCENT
        steps = np.where(steps > legs.lengths - SMALLEST_TRADE, legs.lengths, steps)
        steps[steps < np.minimum(SMALLEST_TRADE, legs.lengths)] = 0
        return np.asarray(start + np.bincount(legs.instruments, legs.signs * steps, len(start)))

    def _legs(self, start: np.ndarray) -> Legs:
        zero = np.clip(0, self.lower, self.upper)
        above, below = np.maximum(start, zero), np.minimum(start, zero)
        begins = np.column_stack([start, above, start, below])
        lengths = np.abs(np.column_stack([above, self.upper, below, self.lower]) - begins)
        instruments, kinds = usable = (lengths > 0).nonzero()
        signs, outward = np.array([[1.0, 1, -1, -1], [-1, 1, -1, 1]])[:, kinds]
        return Legs(instruments, begins[usable], lengths[usable], signs, outward)

    def _objective(self, legs: Legs) -> tuple[np.ndarray, np.ndarray]:
        """The second and the first derivatives of what is minimised, for each variable."""
        own, factors = legs.instruments, self.risk.loadings.shape[1]
        risk = self.aversion * self.risk.specific[own]
        impact = 2 * np.broadcast_to(self.impact, self.holdings.shape)[own]
        slopes = legs.signs * (risk * (legs.begins - self.benchmark[own]) - self.expected[own])
        slopes += impact * np.abs(legs.begins - self.holdings[own])
        slopes += np.where(legs.signs > 0, self.buying, self.selling)
        short = legs.signs != legs.outward
        slopes += self.borrowing * legs.outward * short
        return np.append(risk + impact, np.ones(factors)), np.append(slopes, np.zeros(factors))

    def _constraints(
        self, legs: Legs, start: np.ndarray
    ) -> tuple[sparse.csc_array, np.ndarray, list[object]]:
        """A, c and the cones in which c - A x must lie."""
        own, signs, count = legs.instruments, legs.signs, len(legs.signs)
        active, each = start - self.benchmark, np.arange(count)
        loadings = self.risk.loadings * np.sqrt(self.aversion)
        factors = np.arange(loadings.shape[1])
        rows = _Rows()

        rows.add(-active @ loadings, factors, each[:, None], loadings[own] * signs[:, None])
        rows.extend(factors, count + factors, -1.0)
        if self.total is not None:
            rows.add(self.total - start.sum(), 0, each, signs)
        rows.close(clarabel.ZeroConeT)

        rows.add(np.zeros(count), each, each, -1.0)
        # Weights that are not negative and sum to the total cannot pass it.
        implied = self.total is not None and self.lower.min() >= 0
        ends = each[~(implied & (legs.begins + signs * legs.lengths >= (self.total or 0)))]
        rows.add(legs.lengths[ends], np.arange(len(ends)), ends, 1.0)
        if self.gross < np.inf:
            rows.add(self.gross - np.abs(start).sum(), 0, each, legs.outward)
        if self.turnover < np.inf:
            rows.add(self.turnover - np.abs(start - self.holdings).sum(), 0, each, 1.0)
        if self.groups is not None:
            grouped, some = self.groups >= 0, each[self.groups[own] >= 0]
            sums = np.bincount(self.groups[grouped], active[grouped])
            for side in (1, -1):
                rows.add(
                    self.group_limit - side * sums, self.groups[own[some]], some, side * signs[some]
                )
        rows.close(clarabel.NonnegativeConeT)

        if self.variance_limit < np.inf:
            spreads = np.sqrt(self.aversion * self.risk.specific)
            rows.add(np.sqrt(self.aversion * self.variance_limit), 0, each[:0], 0.0)
            rows.add(spreads * active, own, each, -spreads[own] * signs)
            rows.add(np.zeros(len(factors)), factors, count + factors, -1.0)
            rows.close(clarabel.SecondOrderConeT)
        return rows.matrix(count + len(factors)), PERCENT * np.concatenate(rows.sides), rows.cones


class _Rows:
    """Gathers a sparse matrix and its right-hand side, a block of rows at a time."""

    def __init__(self) -> None:
        self.sides: list[np.ndarray] = []
        self.cones: list[object] = []
        self._entries: list[list[np.ndarray]] = []
        self._first = self._count = self._closed = 0

    def add(self, sides: ArrayLike, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        """Begin a block with a row for each of `sides`. `rows` count from its first."""
        self.sides.append(np.atleast_1d(sides))
        self._first, self._count = self._count, self._count + len(self.sides[-1])
        self.extend(rows, columns, values)

    def extend(self, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        """Put more entries into the last block. The three are broadcast together."""
        parts = np.broadcast_arrays(np.add(rows, self._first), columns, values)
        self._entries.append([part.ravel() for part in parts])

    def close(self, cone: Callable[[int], object]) -> None:
        """Say which kind of cone holds the blocks since the last one."""
        self.cones.append(cone(self._count - self._closed))
        self._closed = self._count

    def matrix(self, width: int) -> sparse.csc_array:
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        return sparse.csc_array((values, (rows, columns)), (self._count, width))
