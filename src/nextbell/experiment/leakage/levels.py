"""Whether features read the level of prices, where that level may hold the future."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from nextbell.core.errors import listing
from nextbell.core.findings import Code, with_code
from nextbell.data.market import Market
from nextbell.data.quotes import HOW_TO_GIVE, Scale
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.forecaster.chain import Forecaster

CHECKED = 5000  # The latest samples, whose inputs are compared.
UNCHANGED = 0.97  # The share of them on which an input must stay. A tie may round either way.
FEW_UNQUOTED = 0.01  # The share of samples that may lack a quote.
MULTIPLIERS = (4.0, 0.5, 16.0)  # Powers of 2 round nothing.


def check_levels(fitted: Forecaster, past: Universe) -> Provenance:
    """No verdict, if the levels hold the future and rescaling each stock changes an input."""
    names = level_readers(fitted, past, fitted.learn_rows_)
    if not names:
        return Provenance()
    return Provenance(withheld=in_words(names, past))


def level_readers(chain: Forecaster, universe: Universe, samples: np.ndarray) -> list[str]:
    """The inputs of `samples` that read a level which was not known on its day.

    That is so of prices that were scaled by their whole history, and of many stocks' adjusted
    prices without their quotes: a low level there foretells a split.
    """
    by_history = bool(with_code(Code.LEVELS_HOLD_FUTURE, universe.warnings))
    if not (by_history or _unquoted(universe)):
        return []
    multipliers = cycle(MULTIPLIERS)

    def rescaled(market: Market) -> Market:
        multiplier = next(multipliers)
        scale = Scale(multiplier, 1.0 if by_history else 1 / multiplier)
        return replace(market, bars=scale.applied_to(market.bars))

    rows = np.sort(samples)[-CHECKED:]
    as_given = replace(universe, quoted_levels=False)
    first_day = universe.sample_days[rows[0]]
    ours = chain.inputs_.unscaled(as_given, first_day).rows(rows)
    theirs = chain.inputs_.unscaled(as_given.with_markets(rescaled), first_day).rows(rows)
    same = np.isclose(ours.values, theirs.values, rtol=1e-3, atol=1e-5, equal_nan=True).mean(axis=0)
    return [name for name, share in zip(ours.names, same, strict=True) if share < UNCHANGED]


def in_words(names: list[str], universe: Universe) -> str:
    """Why the inputs `names` get no verdict, as a clause."""
    readers = ", ".join(names[:5])
    tickers = _unquoted(universe)
    if not tickers:
        return f"the prices' levels hold the future, and are read by {readers}"
    return (
        f"the prices of {listing(tickers, 3)} are adjusted for later splits, so their levels hold "
        f"the future, and are read by {readers}. {HOW_TO_GIVE.removesuffix('.')}"
    )


def _unquoted(universe: Universe) -> list[str]:
    """Of many stocks, those that have samples before their first quote, unless these are few."""
    if len(universe.markets) == 1 or universe.is_as_quoted:
        return []
    rows = Rows.on(universe)
    lacking = ~rows.pick(np.logical_or.accumulate(universe.has_quote))
    if lacking.mean() <= FEW_UNQUOTED:
        return []
    return [universe.tickers[i] for i in np.unique(rows.instruments[lacking])]
