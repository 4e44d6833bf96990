"""A run's forecasts, joined with their outcomes, judged and traded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.findings import Code, with_code
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.verdict import Provenance, judge
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.portfolio.market_data import real_opens
from nextbell.portfolio.signals import VALIDATION
from nextbell.portfolio.statement import Trading
from nextbell.targets.base import Target, truth_of

FIRST_COLUMNS = ["date", "ticker", "target_date", "fold", "y_true", "y_pred"]
DRAWN = 2500  # The most points in a line of a figure.
TREND_BARS = 126
VOLATILITY_BARS = 21
STALE_SHARE = 0.05  # Of a stock's opens in the test span. With fewer, hardly a fill moves.


def conclude(
    setup: Setup,
    forecasts: Sequence[pd.DataFrame],
    baselines: Sequence[Mapping[str, pd.DataFrame]],
    provenance: Provenance,
    outcomes_by: Target | None = None,
    traded: bool = True,
    validation: pd.DataFrame | None = None,
) -> Result:
    """Join forecasts with their outcomes, judge them against the baselines, and trade them.

    Args:
        setup: As the user declared it.
        forecasts: A table a fold, indexed by sample.
        baselines: For each fold, each baseline's table for the same samples.
        provenance: What limits the verdict.
        outcomes_by: The target that gives the truth, where a switch has replaced the declared one.
        traded: Whether the forecasts get a backtest.
        validation: Forecasts from before the test, indexed by sample. They are neither judged nor
            traded, but a policy learns from them what a score is worth.
    """
    universe = setup.universe
    target = setup.forecaster.target
    issued = pd.concat([table.assign(fold=i) for i, table in enumerate(forecasts)])
    rows = Rows(universe, issued.index.to_numpy())
    when = identify(rows, target).assign(fold=issued.pop("fold"))
    known = when.join(truth_of(outcomes_by or target, rows), how="inner")

    predictions = _with_outcomes(issued, known, target)
    rivals = {
        name: _with_outcomes(pd.concat([fold[name] for fold in baselines]), known, target)
        for name in baselines[0]
    }
    pending = when.join(issued).assign(**ranks(target, issued, rows)).drop(known.index)

    # Every forecast is traded, whether or not its outcome later exists.
    views = views_of(target, issued, rows) if traded else None
    trading = Trading(None)
    signals = None
    if views is not None:
        if validation is not None:
            earlier = views_of(target, validation, Rows(universe, validation.index.to_numpy()))
            views = pd.concat([earlier, views])
            views[VALIDATION] = views.index < rows.days.min()
        trading = setup.backtest.run(universe, views, target.horizon, target.delay)
        signals = views.assign(date=universe.dates[views.index])
    outcomes = [*target.describe(universe, predictions), *trading.diagnostics]

    warnings = list(universe.warnings)
    stale_opens = with_code(Code.STALE_OPENS, warnings)
    aims_at_opens = views is not None and not target.delay
    if stale_opens and not (aims_at_opens and _has_mixed_opens(universe, rows.days[0])):
        warnings = [warning for warning in warnings if warning not in stale_opens]

    predictions = as_quoted(setup, predictions)
    rivals = {name: as_quoted(setup, table) for name, table in rivals.items()}
    return Result(
        dataset=universe.name,
        target=target,
        scores=judge(target, predictions, rivals, provenance),
        predictions=predictions.reset_index(drop=True),
        baselines={name: table.reset_index(drop=True) for name, table in rivals.items()},
        pending=as_quoted(setup, pending).reset_index(drop=True),
        backtest=trading.returns,
        positions=trading.positions,
        trades=trading.trades,
        leader=trading.leader,
        signals=signals,
        regimes=regimes(universe).iloc[np.unique(rows.days)],
        outcomes=[_thinned(diagnostic) for diagnostic in outcomes],
        findings=universe.findings,
        warnings=(*warnings, *trading.warnings),
        lookahead=tuple(provenance.lookahead),
        checked=not provenance.unchecked,
    )


def as_quoted(setup: Setup, table: pd.DataFrame) -> pd.DataFrame:
    """A table by sample, at the prices quoted on each one's day."""
    universe = setup.universe
    if table.empty or (universe.quote_ratios == 1).all():
        return table
    ratios = Rows(universe, table.index.to_numpy()).quote_ratios
    return setup.forecaster.target.rescaled(table, ratios)


def ranks(target: Target, forecasts: pd.DataFrame, rows: Rows) -> dict[str, np.ndarray]:
    """A universe's `rank` column: 1 for the day's most bullish forecast, or highest `y_pred`."""
    if rows.universe.single:
        return {}
    view = target.view(forecasts.reset_index(drop=True), rows)
    scores = forecasts["y_pred"] if view is None else view["signal"]
    places = scores.groupby(rows.days).rank("first", ascending=False, na_option="bottom")
    return {"rank": places.to_numpy(int)}


def identify(rows: Rows, target: Target) -> pd.DataFrame:
    """The `date`, the `ticker` in a universe, and the `target_date` of each sample."""
    dates = rows.universe.dates[rows.days]
    target_dates = rows.universe.dates_ahead(rows.days, target.reach)
    columns = {"date": dates, **rows.tickers(), "target_date": target_dates}
    return pd.DataFrame(columns, index=rows.numbers)


def views_of(target: Target, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
    """The forecasts as `Backtest.run` takes them; None if they give no side to trade."""
    views = target.view(forecasts.reset_index(drop=True), rows)
    if views is None:
        return None
    return views.set_axis(rows.days).assign(**rows.tickers())


def regimes(universe: Universe) -> pd.DataFrame:
    """By date, whether the members' equal-weighted index was `rising`, and whether it was `wild`.

    It is rising if it stands above its level of `TREND_BARS` bars ago. It is wild if its volatility
    over `VOLATILITY_BARS` bars is above the median of all such volatilities so far. So each date is
    judged from the bars up to it alone.
    """
    closes = universe.table("close")
    returns = (closes / closes.shift() - 1).where(universe.members).mean(axis="columns")
    log_returns = np.log1p(returns.fillna(0))
    volatility = log_returns.rolling(VOLATILITY_BARS, min_periods=2).std()
    rising = log_returns.rolling(TREND_BARS, min_periods=1).sum() > 0
    wild = volatility > volatility.expanding().median()
    return pd.DataFrame({"rising": rising, "wild": wild}).rename_axis("date")


def _has_mixed_opens(universe: Universe, first_day: int) -> bool:
    """Whether, after this day, orders fill at some opens, while others are often stale.

    Where no open is real, every order fills at the close, and stale opens change nothing.
    """
    opens = universe.table("open").to_numpy()
    closes = universe.table("close").to_numpy()
    later = opens[first_day + 1 :]
    stale = np.isclose(later, closes[first_day:-1], rtol=1e-6, atol=0).sum(axis=0)
    if not (stale > STALE_SHARE * np.isfinite(later).sum(axis=0)).any():
        return False
    return bool(real_opens(opens, closes)[first_day + 1 :].any())


def _with_outcomes(forecasts: pd.DataFrame, known: pd.DataFrame, target: Target) -> pd.DataFrame:
    """The forecasts whose outcome is `known`, with it, in the columns of predictions.csv."""
    table = known.join(forecasts)
    if "y_pred" not in table:
        raise UserError(f"The tables of the target {type(target).__name__} need a y_pred.")
    others = table.columns.drop(FIRST_COLUMNS, errors="ignore")
    return table[[*table.filter(FIRST_COLUMNS), *others]]


def _thinned(diagnostic: Diagnostic) -> Diagnostic:
    """A figure of lines with at most `DRAWN` evenly spaced points, the last one among them."""
    if diagnostic.kind != "lines":
        return diagnostic
    points = len(diagnostic.table)
    stride = points // DRAWN + 1
    kept = np.arange((points - 1) % stride, points, stride)
    return replace(diagnostic, table=diagnostic.table.iloc[kept])
