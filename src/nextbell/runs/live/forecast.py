"""A live forecast, as `predict` gives it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data import calendars
from nextbell.data.readers.holdings.book import Holdings
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import ranks
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.explain import drivers
from nextbell.models.base import Model
from nextbell.models.ensemble import Ensemble
from nextbell.portfolio.orders import Orders
from nextbell.runs.live.situation import Situation
from nextbell.runs.live.track_record import TrackRecord
from nextbell.runs.store.bundle import Bundle
from nextbell.runs.store.documents import finite
from nextbell.targets.base import Target

DATES = ["date", "target_date", "trained_through"]


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """The forecast after the last known bar, for one instrument or for a universe's members.

    Attributes:
        name: The instrument or the universe.
        target: What is forecast.
        rows: The forecasts; see `table`.
        learned: The first and the last date that the model learned from. The later dates up to
            `trained_through` only stopped its training and calibrated it.
        drivers: For one instrument, the features that moved the model's output most, and by how
            much against their training means.
        verdict: What the run's test found.
        skill: Whether that was skill.
        warnings: What bears on this forecast. Every output shows them first.
        provisional: Whether the forecast may still change, and so was not logged.
        overdue: Whether the schedule that was tested asks for a refit.
        logged: Whether this call added the forecast to the run's log.
        record: The run's track record, where the call had a folder to log in.
        orders: What to trade, where the call was given holdings.
        holdings: Those holdings, as they were read.
    """

    name: str
    target: Target
    rows: pd.DataFrame
    learned: tuple[pd.Timestamp, pd.Timestamp]
    drivers: dict[str, float]
    verdict: str
    skill: bool
    warnings: tuple[str, ...]
    provisional: bool
    overdue: bool
    logged: bool = False
    record: TrackRecord | None = None
    orders: Orders | None = None
    holdings: Holdings | None = None

    def table(self) -> pd.DataFrame:
        """A row an instrument: `date`, `target_date`, `trained_through` and the target's columns.

        A universe's table also has `ticker` and `rank`, and begins with the most favoured member.
        """
        return self.rows.copy()

    @property
    def values(self) -> dict[str, Any]:
        """The table as plain values. A universe's rows are listed under `ranking`."""
        rows = [{k: _plain(v) for k, v in row.items()} for row in self.rows.to_dict("records")]
        if "ticker" not in self.rows:
            return rows[0]
        ranking = [{key: row[key] for key in row if key not in DATES} for row in rows]
        return {key: rows[0][key] for key in DATES} | {"ranking": ranking}

    @property
    def log(self) -> dict[str, float] | None:
        """`n`, the number of forecasts that the track record counts, and the model's metrics."""
        if self.record is None:
            return None
        return {"n": self.record.counted, **self.record.metrics.get("model", {})}

    @property
    def answer(self) -> str:
        """The forecast in a plain sentence."""
        when = f"{self.name} for {_plain(self.rows['target_date'].iloc[0])}"
        if self.provisional:
            when += " (provisional)"
        if "ticker" not in self.rows:
            return f"{when}: {self.target.in_words(self.rows.iloc[0].to_dict())}."
        tickers = self.rows["ticker"]
        return (
            f"{when}: of {len(tickers):,} members, {tickers.iloc[0]} ranks first and "
            f"{tickers.iloc[-1]} last."
        )

    @property
    def basis(self) -> str:
        """What the forecast is made from, and what its model learned from, in words."""
        first, last = map(_plain, self.learned)
        date, fitted = (_plain(self.rows[key].iloc[0]) for key in ("date", "trained_through"))
        return (
            f"It is made from the bars up to {date}, by a model that learned from the dates of "
            f"{first} to {last}, and whose fit saw no bar after {fitted}."
        )

    def to_json(self) -> dict[str, Any]:
        """What `nextbell predict --json` prints."""
        flags = "drivers", "verdict", "skill", "provisional", "overdue", "logged", "log"
        return dict(
            finite(
                {"warnings": list(self.warnings), "answer": self.answer, **self.values}
                | {"learned_through": _plain(self.learned[1])}
                | {name: getattr(self, name) for name in flags}
                | {"track_record": asdict(self.record) if self.record else None}
                | (
                    _plain_orders(self.orders, self.holdings)
                    if self.orders and self.holdings
                    else {}
                )
            )
        )

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {warning}" for warning in self.warnings), self.answer])


def _plain_orders(orders: Orders, holdings: Holdings) -> dict[str, Any]:
    read = {
        "positions": orders.positions.to_dict("records"),
        "cash": holdings.cash,
        "left_out": [asdict(rows) for rows in holdings.left_out],
    }
    totals = {"strategy": orders.strategy, "wealth": orders.wealth, "cash_after": orders.cash}
    return totals | {"holdings": read, "orders": orders.table.to_dict("records")}


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return None if value is pd.NaT else value


@dataclass(frozen=True)
class Fit:
    """The model for one forecast.

    Attributes:
        overdue: Whether the schedule asks for a later fit than this one.
        keep: Whether it is a new fit on final data, which should replace the bundle's.
    """

    bundle: Bundle
    overdue: bool = False
    keep: bool = False


def fit_for(bundle: Bundle, situation: Situation, refit: bool) -> Fit:
    """The bundle's own model, an earlier fold's for a replay, or with `refit` a new one if due."""
    if situation.replay:
        return Fit(_fold_of(bundle, situation.universe))
    if not _is_due(bundle, situation.universe):
        if refit:
            notice("No refit is due by the schedule that was tested.")
        return Fit(bundle)
    if not refit or not situation.continues:
        notice("The model is overdue by the schedule that was tested. Add --refit.")
        return Fit(bundle, overdue=True)
    # Calls that always come before the bar is final still have to keep a refit, a bar later.
    final = situation.unfinished and _is_due(bundle, situation.finished)
    past = situation.finished if final else situation.universe
    refitted = bundle.refitted(past)
    notice(f"Refitted on the bars up to {past.dates[-1]:%Y-%m-%d}.")
    return Fit(refitted, keep=final or not situation.provisional)


def with_updates(fit: Fit, situation: Situation, refit: bool) -> Fit:
    """`fit` after each update that the test would have made since, on the data of its day.

    With `refit` they are kept, so that the next forecast need not take these steps again.
    """
    bundle, universe = fit.bundle, situation.universe
    known, last = bundle.setup.universe, len(universe) - 1
    if not situation.continues:
        return fit
    if pd.Timestamp(bundle.fitted.trained_through_) > universe.dates[-1]:  # A kept update.
        bundle = bundle.refitted(known)
    fitted, since = bundle.fitted, int((universe.dates > known.dates[-1]).sum())
    with threadpool_limits(1, "blas"):
        for row in bundle.setup.split.update_rows(last - since, last):
            if universe.dates[row] > pd.Timestamp(fitted.trained_through_):
                fitted = fitted.updated(universe.known_at(universe.issues[row]))
    if fitted is bundle.fitted:
        return replace(fit, bundle=bundle)
    keep = refit and bundle is fit.bundle and not situation.provisional
    return replace(fit, bundle=replace(bundle, fitted=fitted), keep=keep)


def _is_due(bundle: Bundle, universe: Universe) -> bool:
    known = bundle.setup.universe
    life = bundle.setup.split.refit_after(len(known) - 1)
    return bool(life and (universe.dates > known.dates[-1]).sum() >= life)


def _fold_of(bundle: Bundle, universe: Universe) -> Bundle:
    """The bundle's model has seen what followed, so the one of that time is fitted again."""
    known = bundle.setup.universe
    folds = replace(bundle.setup.split, test_start=bundle.tested.start).folds(known)
    cutoff = max(fold.cutoff for fold in folds if fold.cutoff <= universe.issues[-1])
    notice(
        f"The bundle's model has seen later bars. Replaying with the model of {cutoff:%Y-%m-%d}."
    )
    return bundle.refitted(known.known_at(cutoff))


def issue(fit: Fit, situation: Situation) -> Forecast:
    """The forecast that the test's loop would make at the last bar, at the prices quoted today."""
    fitted, universe = fit.bundle.fitted, situation.universe
    target, last = fitted.target, len(universe) - 1
    rows = fitted.usable(universe, np.array([last]))
    if not len(rows):
        raise UserError(
            f"This model makes no forecast on {universe.dates[-1]:%Y-%m-%d}: its features "
            f"({', '.join(fitted.feature_sets())}) leave that day out, as they would in its test."
        )
    if not situation.replay:
        _require_side_inputs(fitted, rows)
    forecasts = fitted.forecast(rows).reset_index(drop=True)
    target_date = universe.dates_ahead(np.array([last]), target.reach)[0]
    dates = {
        "date": universe.dates[-1],
        "target_date": target_date,
        "trained_through": pd.Timestamp(fitted.trained_through_),
    }
    table = pd.DataFrame(dates | rows.tickers(), index=forecasts.index)
    table = table.assign(**ranks(target, forecasts, rows))
    table = table.join(target.rescaled(forecasts, rows.pick(universe.quote_ratios)))

    warnings = [*situation.warnings, calendars.ended(universe.calendar, target_date)]
    for feature_set in fitted.feature_sets().values():
        warnings += feature_set.warnings(universe)
    return Forecast(
        name=universe.name,
        target=target,
        rows=table if universe.single else table.sort_values("rank", ignore_index=True),
        learned=_learned(fit.bundle),
        drivers=drivers(fitted, universe, last) if universe.single else {},
        verdict=fit.bundle.tested.verdict,
        skill=fit.bundle.tested.skill,
        warnings=tuple(text for text in dict.fromkeys(warnings) if text),
        provisional=bool(situation.provisional),
        overdue=fit.overdue,
    )


def _learned(bundle: Bundle) -> tuple[pd.Timestamp, pd.Timestamp]:
    fitted, known = bundle.fitted, bundle.setup.universe
    first = known.dates[known.sample_days[fitted.learn_rows_.min()]]
    if hasattr(fitted, "labelled_through_"):
        return first, pd.Timestamp(fitted.labelled_through_)
    # Bundles before format 3 do not say. Only these models learned from the validation rows then.
    model = fitted.model_
    refits = isinstance(model, Ensemble) or (model and type(model).refit is not Model.refit)
    last = fitted.valid_rows_ if fitted.refit_on_validation and refits else fitted.learn_rows_
    return first, known.dates[known.sample_days[last.max()]]


def _require_side_inputs(fitted: Forecaster, rows: Rows) -> None:
    """A file may be current while one of its columns has stopped."""
    sourced = [key for key, feature_set in fitted.feature_sets().items() if feature_set.sources()]
    if not sourced:
        return
    frame = fitted.inputs_.scaler_.kept(
        fitted.inputs_.unscaled(rows.universe, rows.days[0]).rows(rows.numbers)
    )
    if missing := frame.take(frame.within(sourced) & np.isnan(frame.values).all(axis=0)).names:
        raise UserError(
            f"These inputs are missing or stale: {', '.join(missing)}. Update their files."
        )
