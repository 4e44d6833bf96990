"""A run's forecasts, joined with their outcomes, judged and traded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data.rows import Rows
from nextbell.experiment.evaluation.regimes import regimes
from nextbell.experiment.evaluation.verdict import Provenance, judge
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.portfolio.statement import Trading
from nextbell.targets.base import Target
from nextbell.targets.pooled import truth_of

LEADING = ["date", "ticker", "target_date", "fold", "y_true", "y_pred"]
DRAWN = 2500  # Points in a line.


def conclude(
    setup: Setup,
    forecasts: Sequence[pd.DataFrame],
    baselines: Sequence[Mapping[str, pd.DataFrame]],
    provenance: Provenance,
    outcomes_by: Target | None = None,
    traded: bool = True,
) -> Result:
    """The result of a run.

    Args:
        setup: As the user declared it.
        forecasts: A table a fold, indexed by sample.
        baselines: For each fold, each baseline's table for the same samples.
        provenance: What limits the verdict.
        outcomes_by: The target that gives the truth, where a switch has replaced the declared one.
        traded: Whether the forecasts get a backtest.
    """
    universe, target = setup.universe, setup.forecaster.target
    issued = pd.concat([table.assign(fold=i) for i, table in enumerate(forecasts)])
    rows = Rows(universe, issued.index.to_numpy())
    when = identify(rows, target).assign(fold=issued.pop("fold"))
    known = when.join(truth_of(outcomes_by or target, rows), how="inner")

    def scored(table: pd.DataFrame) -> pd.DataFrame:
        table = known.join(table)
        if "y_pred" not in table:
            raise UserError(f"The tables of the target {type(target).__name__} need a y_pred.")
        return table[[*table.filter(LEADING), *table.columns.drop(LEADING, errors="ignore")]]

    predictions = scored(issued)
    rivals = {name: scored(pd.concat([fold[name] for fold in baselines])) for name in baselines[0]}
    # Every forecast is traded, whether or not its outcome later exists.
    views = views_of(target, issued, rows) if traded else None
    trading = Trading(None)
    if views is not None:
        trading = setup.backtest.run(universe, views, target.horizon, target.delay)
    pending = when.join(issued).assign(**ranks(target, issued, rows)).drop(known.index)
    outcomes = [*target.describe(universe, predictions), *trading.diagnostics]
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
        signals=None if views is None else views.assign(date=universe.dates[views.index]),
        regimes=regimes(universe).iloc[np.unique(rows.days)],
        outcomes=[_thinned(diagnostic) for diagnostic in outcomes],
        findings=universe.findings,
        warnings=(*universe.warnings, *trading.warnings),
        lookahead=tuple(provenance.lookahead),
        checked=not provenance.unchecked,
    )


def as_quoted(setup: Setup, table: pd.DataFrame, power: int = 1) -> pd.DataFrame:
    """A table by sample, at the prices quoted on each one's day. A `power` of -1 undoes that."""
    universe = setup.universe
    if table.empty or (universe.quote_ratios == 1).all():
        return table
    ratios = Rows(universe, table.index.to_numpy()).pick(universe.quote_ratios)
    return setup.forecaster.target.rescaled(table, ratios**power)


def ranks(target: Target, forecasts: pd.DataFrame, rows: Rows) -> dict[str, np.ndarray]:
    """A universe's `rank` column: 1 for the day's most bullish forecast, or highest `y_pred`."""
    if rows.universe.single:
        return {}
    view = target.view(forecasts.reset_index(drop=True), rows)
    favour = (forecasts["y_pred"] if view is None else view["signal"]).groupby(rows.days)
    return {"rank": favour.rank("first", ascending=False, na_option="bottom").to_numpy(int)}


def identify(rows: Rows, target: Target) -> pd.DataFrame:
    """The `date`, the `ticker` in a universe, and the `target_date` of each sample."""
    universe, days = rows.universe, rows.days
    target_dates = universe.dates_ahead(days, target.reach)
    columns = {"date": universe.dates[days], **rows.tickers(), "target_date": target_dates}
    return pd.DataFrame(columns, index=rows.numbers)


def views_of(target: Target, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
    """The forecasts as `Backtest.run` takes them; None if they give no side to trade."""
    views = target.view(forecasts.reset_index(drop=True), rows)
    return None if views is None else views.set_axis(rows.days).assign(**rows.tickers())


def _thinned(diagnostic: Diagnostic) -> Diagnostic:
    if diagnostic.kind != "lines":
        return diagnostic
    kept = np.arange(len(diagnostic.table))[:: -(len(diagnostic.table) // DRAWN + 1)][::-1]
    return replace(diagnostic, table=diagnostic.table.iloc[kept])
