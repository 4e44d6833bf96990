"""Whether a forecaster reads the level of prices that were scaled with hindsight."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.evaluation.verdict import Provenance
from nextbell.forecaster.chain import Forecaster
from nextbell.sources.hindsight import LEVELS_HOLD_FUTURE
from nextbell.sources.splice import Scale

CHECKED = 5000  # Samples.


def provenance(fitted: Forecaster, past: Universe) -> Provenance:
    """No verdict, if the levels hold the future and rescaling each stock changes an input."""
    if LEVELS_HOLD_FUTURE not in past.warnings:
        return Provenance()
    scales = cycle([Scale(4.0), Scale(0.5), Scale(16.0)])  # Powers of 2 round nothing.

    def rescaled(market: Market) -> Market:
        return replace(market, bars=next(scales).applied_to(market.bars))

    rows = np.sort(fitted.learn_rows_)[-CHECKED:]
    ours, theirs = (
        fitted.inputs_.unscaled(data)(rows) for data in (past, past.with_markets(rescaled))
    )
    same = np.isclose(ours.values, theirs.values, rtol=1e-3, atol=1e-5, equal_nan=True).mean(axis=0)
    names = [name for name, share in zip(ours.names, same, strict=True) if share < 0.9]
    reason = f"the prices' levels hold the future, and are read by {', '.join(names[:5])}"
    return Provenance(withheld=reason if names else "")
