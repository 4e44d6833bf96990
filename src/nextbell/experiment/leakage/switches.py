"""Look-ahead on purpose: each switch rewrites a run's objects before the loop sees them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.data.side import Side
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold, WalkForward
from nextbell.experiment.leakage.peeking import Peeking
from nextbell.experiment.leakage.relabelled import Relabelled
from nextbell.experiment.setup import Setup
from nextbell.forecaster.row_filter import RowFilter


def rewrite(setup: Setup) -> Setup:
    """`setup` with its switches applied. Without any, it is returned as it is."""
    on, universe, split = setup.lookahead, setup.universe, setup.split
    if not on:
        return setup
    if "membership" in on:
        universe = replace(universe, members=np.tile(universe.members[-1], (len(universe), 1)))
    if "revisions" in on:
        universe = _with_sides(universe, lambda side: side.revised or side)
    if "release_dates" in on:
        universe = _with_sides(universe, _unlagged)
    forecaster = Peeking.of(setup.forecaster, universe, on)
    if "label" in on:
        closes = forecaster.input_chain().filtered_closes()
        forecaster.target = Relabelled(forecaster.target, closes=closes)
    if "same_day" in on:
        forecaster.target = Relabelled(forecaster.target, earlier=forecaster.target.reach)
    if "shuffle" in on:
        # As with any split, a sweep's seeds share their test rows, so they can be compared.
        split = Shuffled(split=split, seed=0)
    if "test_filter" in on:
        if not universe.single:
            raise UserError("lookahead=[test_filter] drops dates, so it needs a single market.")
        row_filter = forecaster.row_filter or RowFilter()
        split = Filtered(split=split, row_filter=row_filter, update_every=split.update_every)
    return replace(setup, universe=universe, forecaster=forecaster, split=split)


def _with_sides(universe: Universe, change: Callable[[Side], Side]) -> Universe:
    def changed(market: Market) -> Market:
        return replace(market, side={name: change(side) for name, side in market.side.items()})

    return universe.with_markets(changed).with_clock(changed(universe.clock))


def _unlagged(side: Side) -> Side:
    order = np.argsort(side.describes, kind="stable")
    describes = side.describes[order]
    return replace(side, records=side.records.iloc[order].set_axis(describes), describes=describes)


@dataclass(kw_only=True)
class Shuffled(WalkForward):
    """A split whose test dates are drawn at random. All the others train, in random order.

    Attributes:
        split: The honest split, which says how many dates are tested.
        seed: For the draw.
    """

    split: WalkForward
    seed: int

    def folds(self, universe: Universe) -> list[Fold]:
        count = sum(len(fold.test_rows) for fold in self.split.folds(universe))
        rows = np.random.default_rng(self.seed).permutation(len(universe))
        return [Fold(rows[count:], np.sort(rows[:count]), universe.issues[-1])]


@dataclass(kw_only=True)
class Filtered(WalkForward):
    """A split that drops test dates by their outcome, which nobody knew on the day.

    Attributes:
        split: The honest split.
        row_filter: Says which dates stay.
    """

    split: WalkForward
    row_filter: RowFilter

    def folds(self, universe: Universe) -> list[Fold]:
        keep = self.row_filter.keep(universe.clock)
        folds = self.split.folds(universe)
        return [replace(fold, test_rows=fold.test_rows[keep[fold.test_rows]]) for fold in folds]
