"""The audit's tests of a denoiser or a feature set, on one market."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.core.frame import DENOISED
from nextbell.data.datasets.simulation import simulate
from nextbell.data.market import Market
from nextbell.experiment.leakage.cache_check import is_plug_in
from nextbell.experiment.leakage.spot_checks import Output, outputs_of
from nextbell.forecaster.chain import Forecaster

# Consecutive cuts for one of nextbell's own stages, and for a user's. A leak that touches one row
# in a hundred, at random, slips through the second number once in 400 audits.
OWN_CUTS, USER_CUTS = 110, 600
AHEAD = 5  # Bars for which a denoiser's training rows are compared with later returns.
BEYOND_CHANCE = 5  # Standard errors of a correlation. Noise gets there once in 100,000 audits.


def truncated(market: Market, fitted: Forecaster, block: str, output: Output) -> str:
    """Cut the history at many bars, some spread over it and the rest consecutive, and compare."""
    stage = fitted.inputs_.denoiser_ if block == DENOISED else fitted.feature_sets()[block]
    count = USER_CUTS if is_plug_in(stage) else OWN_CUTS
    first = min(fitted.warmup + 50, len(market) // 2)
    spread = np.random.default_rng(0).integers(first, len(market) - 1, count // 10)
    # A value that is filled in backwards shows only in the first rows.
    early = range(fitted.warmup, first, 10) if is_plug_in(stage) else ()
    whole = output(market).reset_index(drop=True)
    for cut in [*np.sort(spread)[::-1], *early, *range(first, min(first + count, len(market) - 1))]:
        try:
            past = output(market.known_at(market.issues[cut])).reset_index(drop=True)
        except UserError:
            continue  # Such as a span that has no posts yet.
        if text := changes(past, whole, market.dates[cut]):
            return text
    return ""


def within_training_rows(fitted: Forecaster, market: Market) -> str:
    """Whether the denoiser, fitted on a random walk, knows that walk's later returns.

    A denoiser may smooth its training span all at once, and later bars day by day. Its test rows
    are then honest, but the model learns from inputs that it will never have again.
    """
    denoiser = fitted.inputs_.denoiser
    assert denoiser
    close = simulate(market.dates[: denoiser.warmup + 1000], seed=1)["close"]
    noise_fit = clone(denoiser).fit(close)
    noise_fit.cache = fitted.cache
    gap, returns = noise_fit.transform(close) / close - 1, np.log(close).diff()
    if not gap.std() > 0:
        return ""
    correlations = np.array([gap.corr(returns.shift(-bars)) for bars in range(1, AHEAD + 1)])
    (leaking,) = np.nonzero(np.abs(correlations) * np.sqrt(gap.count()) > BEYOND_CHANCE)
    if not len(leaking):
        return ""
    return (
        "within its training rows, it knows the later returns of a random walk (correlation "
        f"{np.abs(correlations).max():.2f}); reads at least {_bars(leaking[-1] + 1)} ahead"
    )


def start_dependence(market: Market, fitted: Forecaster) -> list[str]:
    """A note on the features that still depend on where the history starts. That is no leak."""
    dropped = int(np.clip(len(market) - 1000, min(20, len(market) // 3), len(market) // 3))
    names = []
    for _, output in outputs_of(fitted):
        whole, later = output(market), output(market.between(dropped, len(market)))
        gaps = (whole[-5:].astype(float) - later[-5:].astype(float).reindex_like(whole[-5:])).abs()
        names += [str(name) for name in whole.columns[(gaps > 1e-3 * whole.std()).any()]]
    if not names:
        return []
    return [
        f"These features depend on where the history starts, even {len(market) - dropped:,} bars "
        f"later, so live forecasts need the same first bar: {', '.join(names)}."
    ]


def changes(ours: pd.DataFrame, theirs: pd.DataFrame, cut: pd.Timestamp) -> str:
    """Says how the first rows of `theirs` differ from `ours`, whose index is days up to `cut`."""
    date = f"{cut:%Y-%m-%d}"
    if list(ours.columns) != list(theirs.columns) or len(theirs) < len(ours):
        return f"which columns and rows it gives depends on what follows {date}"
    a, b = ours.to_numpy(float), theirs.iloc[: len(ours)].to_numpy(float)
    if np.array_equal(a, b, equal_nan=True):
        return ""
    size = np.where(np.isfinite(a), np.abs(a), 0).mean(axis=0)
    differs = ~np.isclose(a, b, rtol=1e-6, atol=1e-6 * size, equal_nan=True)
    if not differs.any():
        return ""
    names = [str(name) for name in ours.columns[differs.any(axis=0)]]
    listed = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    bars = int(ours.index[-1] - ours.index[differs.any(axis=1).argmax()]) + 1
    reach = f"{_bars(bars)} ahead"
    if bars > max(100, ours.index[-1] / 2):
        reach += ", in effect the whole series"
    return f"{listed}: changed by what follows {date}; reads at least {reach}"


def _bars(count: int) -> str:
    return "1 bar" if count == 1 else f"{count:,} bars"
