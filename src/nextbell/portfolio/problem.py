"""One day's optimisation problem, and its solution as a quadratic programme by Clarabel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nextbell.portfolio.policy import NoSolution
from nextbell.portfolio.risk import Risk

SMALLEST_TRADE = 1e-6  # Of wealth. Less is the solver's rounding.
# The solver's tolerances are absolute, so weights are given in percent and returns in basis points.
PERCENT = 100.0
BASIS_POINTS = 1e4
PASSES = 12  # The most solutions by which small trades are weeded out. Each halves their number.
NEGLIGIBLE = 1e-3  # Of wealth. Small trades that sum to less are simply left out.
INDISPENSABLE = 0.05  # Of wealth. Small trades that sum to more are made if a limit needs them.
PROHIBITIVE = 0.1  # A cost at which only those trades are made that a limit demands.


class Infeasible(NoSolution):
    """No weights keep all the limits."""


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
class Problem:
    """Maximise aᵀw - (λ / 2) (w - b)ᵀ Σ (w - b) - the costs of w - h, over the weights w.

    Every array is (instruments,), and weights are shares of wealth. An instrument whose bounds are
    equal is not optimised.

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

        The variables are the distance gone along each of the `Legs`, and then the exposure to each
        risk factor. Σ is then diagonal, and the time grows with the instruments, not with their
        square.

        Raises:
            Infeasible: If no weights keep all the limits.
        """
        start = np.clip(self.holdings, self.lower, self.upper)
        legs = self._legs(start)
        if not len(legs.signs):
            if self.total is not None and abs(start.sum() - self.total) > SMALLEST_TRADE:
                raise Infeasible("no weights keep all of its limits.")
            return start
        curvatures, slopes = self._objective(legs)
        constraints = self._constraints(legs, start)
        has_cone = self.variance_limit < np.inf
        steps = _minimum(curvatures, slopes, constraints, refine=has_cone)[: len(legs.signs)]

        # A step that ends within the solver's rounding of either end of its leg is taken to it.
        steps = np.where(steps > legs.lengths - SMALLEST_TRADE, legs.lengths, steps)
        steps[steps < np.minimum(SMALLEST_TRADE, legs.lengths)] = 0
        return np.asarray(start + np.bincount(legs.instruments, legs.signs * steps, len(start)))

    def solve_without_trades_below(self, least: np.ndarray) -> np.ndarray:
        """As `solve`, where each trade is 0 or at least `least`, or half that to close a position.

        That is no convex problem. The smallest trades are ruled out and the others found again,
        until none is too small. So a limit may be missed by less than one such trade a stock.
        The small trades stay only if the limits need them, and they sum to over `INDISPENSABLE`.

        Args:
            least: (instruments,), as shares of wealth.
        """
        problem = self
        weights = problem.solve()
        for _ in range(PASSES):
            sizes = np.abs(weights - self.holdings)
            small = np.flatnonzero(self.too_small(weights, least))
            if sizes[small].sum() <= max(least.min() / 2, NEGLIGIBLE):
                break
            kept = (self.holdings == 0) & (self.upper < least)
            if 4 * sizes[small].sum() > sizes.sum():  # Others must grow to take their place.
                smallest_first = small[np.argsort(sizes[small] / least[small], kind="stable")]
                kept[smallest_first[: (len(small) + 1) // 2]] = True
            else:
                kept |= sizes == 0
                kept[small] = True
            problem = replace(
                problem,
                lower=np.where(kept, self.holdings, problem.lower),
                upper=np.where(kept, self.holdings, problem.upper),
            )
            try:
                weights = problem.solve()
            except NoSolution:
                if sizes[small].sum() > INDISPENSABLE:
                    return weights
                break
        return np.where(self.too_small(weights, least), self.holdings, weights)

    def too_small(self, weights: np.ndarray, least: np.ndarray) -> np.ndarray:
        """(instruments,): whether the trade to each weight is below what `least` allows."""
        sizes = np.abs(weights - self.holdings)
        closes = np.abs(weights) < SMALLEST_TRADE
        return np.asarray((sizes > 0) & (sizes < np.where(closes, least / 2, least)))

    def towards_limits(self) -> np.ndarray:
        """The weights that `turnover` reaches, on the way to the nearest that keep the others."""
        unhurried = replace(self, turnover=np.inf, buying=PROHIBITIVE, selling=PROHIBITIVE)
        trades = unhurried.solve() - self.holdings
        excess = max(np.abs(trades).sum() - self.turnover, 0)
        # Purchases and sales are cut by as much, so that the weights still have their total.
        sides = [side for side in (trades > 0, trades < 0) if side.any()]
        for side in sides:
            trades[side] *= max(1 - excess / len(sides) / np.abs(trades[side]).sum(), 0)
        return np.asarray(self.holdings + trades)

    def _legs(self, start: np.ndarray) -> Legs:
        zero = np.clip(0, self.lower, self.upper)
        above = np.maximum(start, zero)
        below = np.minimum(start, zero)
        # A column for each kind of leg: cover a short position, buy, sell, and sell short.
        begins = np.column_stack([start, above, start, below])
        ends = np.column_stack([above, self.upper, below, self.lower])
        signs = np.array([1.0, 1, -1, -1])
        outward = np.array([-1.0, 1, -1, 1])
        lengths = np.abs(ends - begins)
        usable = lengths > 0
        instruments, kinds = usable.nonzero()
        return Legs(instruments, begins[usable], lengths[usable], signs[kinds], outward[kinds])

    def _objective(self, legs: Legs) -> tuple[np.ndarray, np.ndarray]:
        """The second and the first derivatives of what is minimised, for each variable."""
        owners = legs.instruments
        risk = self.aversion * self.risk.specific[owners]
        impact = 2 * np.broadcast_to(self.impact, self.holdings.shape)[owners]
        is_short = legs.signs != legs.outward

        active = legs.begins - self.benchmark[owners]
        slopes = legs.signs * (risk * active - self.expected[owners])
        slopes += impact * np.abs(legs.begins - self.holdings[owners])
        slopes += np.where(legs.signs > 0, self.buying, self.selling)
        slopes += self.borrowing * legs.outward * is_short

        factors = self.risk.loadings.shape[1]
        return np.append(risk + impact, np.ones(factors)), np.append(slopes, np.zeros(factors))

    def _constraints(self, legs: Legs, start: np.ndarray) -> "_Constraints":
        """Every limit, as rows of c - A x that must be zero, not negative, or within a cone."""
        constraints = _Constraints()
        every_leg = np.arange(len(legs.signs))
        active = start - self.benchmark

        self._define_exposures(constraints, legs, active)
        if self.total is not None:
            constraints.add(self.total - start.sum(), 0, every_leg, legs.signs)
        constraints.close(clarabel.ZeroConeT)

        self._bound_legs(constraints, legs)
        if self.gross < np.inf:
            constraints.add(self.gross - np.abs(start).sum(), 0, every_leg, legs.outward)
        if self.turnover < np.inf:
            constraints.add(self.turnover - np.abs(start - self.holdings).sum(), 0, every_leg, 1.0)
        if self.groups is not None:
            self._limit_groups(constraints, legs, active, self.groups)
        constraints.close(clarabel.NonnegativeConeT)

        if self.variance_limit < np.inf:
            self._limit_variance(constraints, legs, active)
            constraints.close(clarabel.SecondOrderConeT)
        return constraints

    def _define_exposures(
        self, constraints: "_Constraints", legs: Legs, active: np.ndarray
    ) -> None:
        """Each factor's variable equals √λ times the active weights' exposure to it."""
        count = len(legs.signs)
        loadings = self.risk.loadings * np.sqrt(self.aversion)
        factors = np.arange(loadings.shape[1])
        per_step = loadings[legs.instruments] * legs.signs[:, None]
        constraints.add(-active @ loadings, factors, np.arange(count)[:, None], per_step)
        constraints.extend(factors, count + factors, -1.0)

    def _bound_legs(self, constraints: "_Constraints", legs: Legs) -> None:
        """Each step lies between 0 and the length of its leg."""
        every_leg = np.arange(len(legs.signs))
        constraints.add(np.zeros(len(every_leg)), every_leg, every_leg, -1.0)
        bounded = every_leg
        if self.total is not None and self.lower.min() >= 0:
            # Weights that are not negative and sum to the total cannot pass it.
            bounded = every_leg[legs.begins + legs.signs * legs.lengths < self.total]
        constraints.add(legs.lengths[bounded], np.arange(len(bounded)), bounded, 1.0)

    def _limit_groups(
        self, constraints: "_Constraints", legs: Legs, active: np.ndarray, groups: np.ndarray
    ) -> None:
        """Each group's active weight is within `group_limit` on either side."""
        sums = np.bincount(groups[groups >= 0], active[groups >= 0])
        grouped_legs = np.flatnonzero(groups[legs.instruments] >= 0)
        their_groups = groups[legs.instruments[grouped_legs]]
        for side in (1, -1):
            room = self.group_limit - side * sums
            constraints.add(room, their_groups, grouped_legs, side * legs.signs[grouped_legs])

    def _limit_variance(self, constraints: "_Constraints", legs: Legs, active: np.ndarray) -> None:
        """The first row is at least the length of the others: the specific and the factor risks."""
        every_leg = np.arange(len(legs.signs))
        factors = np.arange(self.risk.loadings.shape[1])
        deviations = np.sqrt(self.aversion * self.risk.specific)
        per_step = -deviations[legs.instruments] * legs.signs
        constraints.add(np.sqrt(self.aversion * self.variance_limit), 0, every_leg[:0], 0.0)
        constraints.add(deviations * active, legs.instruments, every_leg, per_step)
        constraints.add(np.zeros(len(factors)), factors, len(every_leg) + factors, -1.0)


class _Constraints:
    """Gathers the sparse matrix A, the constants c and their cones, a block of rows at a time."""

    def __init__(self) -> None:
        self.constants: list[np.ndarray] = []
        self.cones: list[object] = []
        self._entries: list[list[np.ndarray]] = []
        self._rows = 0
        self._block_start = 0
        self._cone_start = 0

    def add(
        self, constants: ArrayLike, rows: ArrayLike, columns: ArrayLike, values: ArrayLike
    ) -> None:
        """Begin a block with a row for each of `constants`. `rows` count from its first."""
        self.constants.append(np.atleast_1d(constants))
        self._block_start = self._rows
        self._rows += len(self.constants[-1])
        self.extend(rows, columns, values)

    def extend(self, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        """Put more entries into the last block. The three are broadcast together."""
        parts = np.broadcast_arrays(np.add(rows, self._block_start), columns, values)
        self._entries.append([part.ravel() for part in parts])

    def close(self, cone: Callable[[int], object]) -> None:
        """Say which kind of cone holds the blocks since the last one."""
        self.cones.append(cone(self._rows - self._cone_start))
        self._cone_start = self._rows

    def matrix(self, variables: int) -> sparse.csc_array:
        """A, with a column for each of so many variables."""
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        return sparse.csc_array((values, (rows, columns)), (self._rows, variables))


def _minimum(
    curvatures: np.ndarray, slopes: np.ndarray, constraints: _Constraints, refine: bool
) -> np.ndarray:
    """The x that minimises the sum of curvatures x² / 2 + slopes x, within the constraints.

    To `refine` each step is slower, but with a second-order cone the solver often stalls without.
    """
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.iterative_refinement_enable = refine
    settings.direct_solve_method = "qdldl"  # On one thread, which is the quickest here.
    solution = clarabel.DefaultSolver(
        sparse.diags_array(curvatures * BASIS_POINTS / PERCENT**2, format="csc"),
        slopes * BASIS_POINTS / PERCENT,
        constraints.matrix(len(slopes)),
        PERCENT * np.concatenate(constraints.constants),
        constraints.cones,
        settings,
    ).solve()
    status = str(solution.status).removeprefix("Almost")
    if status == "PrimalInfeasible":
        raise Infeasible("no weights keep all of its limits.")
    if status != "Solved":
        raise NoSolution(f"the solver stopped with the status {status}.")
    return np.array(solution.x) / PERCENT
