"""A live forecast, as `predict` gives it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.readers.holdings.book import Holdings
from nextbell.data.rows import Rows
from nextbell.experiment.conclusion import ranks
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.explain import drivers
from nextbell.portfolio.orders import Orders
from nextbell.runs.live.current_data import CurrentData
from nextbell.runs.live.refit import Fit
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
        given_names: The features that the user has named.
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
    given_names: frozenset[str] = frozenset()

    def table(self) -> pd.DataFrame:
        """A row an instrument: `date`, `target_date`, `trained_through` and the target's columns.

        A universe's table also has `ticker` and `rank`, and begins with the most favoured member.
        """
        return self.rows.copy()

    @property
    def values(self) -> dict[str, Any]:
        """The table as plain values. A universe's rows are listed under `ranking`."""
        rows = _plain_rows(self.rows)
        if "ticker" not in self.rows:
            return rows[0]
        dates = {key: rows[0][key] for key in DATES}
        ranking = [{key: row[key] for key in row if key not in DATES} for row in rows]
        return dates | {"ranking": ranking}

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
        document = {
            "warnings": list(self.warnings),
            "answer": self.answer,
            **self.values,
            "learned_through": _plain(self.learned[1]),
            "drivers": self.drivers,
            "verdict": self.verdict,
            "skill": self.skill,
            "provisional": self.provisional,
            "overdue": self.overdue,
            "logged": self.logged,
            "log": self.log,
            "track_record": asdict(self.record) if self.record else None,
        }
        if self.orders and self.holdings:
            document |= _plain_orders(self.orders, self.holdings)
        return dict(finite(document))

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {warning}" for warning in self.warnings), self.answer])


def issue(fit: Fit, data: CurrentData) -> Forecast:
    """The forecast that the test's loop would make at the last bar, at the prices quoted today."""
    fitted = fit.bundle.fitted
    target = fitted.target
    universe = data.universe
    last = len(universe) - 1
    rows = fitted.usable(universe, np.array([last]))
    if not len(rows):
        raise UserError(
            f"This model makes no forecast on {universe.dates[-1]:%Y-%m-%d}: its features "
            f"({', '.join(fitted.feature_sets())}) leave that day out, as they would in its test."
        )
    if not data.replay:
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
    table = table.join(target.rescaled(forecasts, rows.quote_ratios))

    warnings = [*data.warnings, calendars.ended(universe.calendar, target_date)]
    for feature_set in fitted.feature_sets().values():
        warnings += feature_set.warnings(universe)
    return Forecast(
        name=universe.name,
        target=target,
        rows=table if universe.single else table.sort_values("rank", ignore_index=True),
        learned=_training_span(fit.bundle),
        drivers=drivers(fitted, universe, last) if universe.single else {},
        verdict=fit.bundle.tested.verdict,
        skill=fit.bundle.tested.skill,
        warnings=tuple(text for text in dict.fromkeys(warnings) if text),
        provisional=bool(data.provisional),
        overdue=fit.overdue,
        given_names=fitted.given_names(),
    )


def _training_span(bundle: Bundle) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and the last date whose label the model was trained on."""
    known = bundle.setup.universe
    first = known.dates[known.sample_days[bundle.fitted.learn_rows_.min()]]
    return first, pd.Timestamp(bundle.fitted.labelled_through_)


def _require_side_inputs(fitted: Forecaster, rows: Rows) -> None:
    """A file may be current while one of its columns has stopped."""
    sourced = [key for key, feature_set in fitted.feature_sets().items() if feature_set.sources()]
    if not sourced:
        return
    frame = fitted.inputs_.scaler_.kept(
        fitted.inputs_.unscaled(rows.universe, rows.days[0]).rows(rows.numbers)
    )
    missing = frame.take(frame.within(sourced) & np.isnan(frame.values).all(axis=0)).names
    if missing:
        raise UserError(
            f"These inputs are missing or stale: {', '.join(missing)}. Update their files."
        )


def _plain_orders(orders: Orders, holdings: Holdings) -> dict[str, Any]:
    return {
        "strategy": orders.strategy,
        "wealth": orders.wealth,
        "cash_after": orders.cash,
        "holdings": {
            "positions": orders.positions.to_dict("records"),
            "cash": holdings.cash,
            "left_out": [asdict(rows) for rows in holdings.left_out],
        },
        "orders": _plain_rows(orders.table),
    }


def _plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{key: _plain(value) for key, value in row.items()} for row in table.to_dict("records")]


def _plain(value: Any) -> Any:
    """A date as text, and a missing one as None."""
    if value is pd.NaT:
        return None
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value
