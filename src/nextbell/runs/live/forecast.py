"""A live forecast, as `predict` gives it."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from nextbell.data.readers.holdings.book import Holdings
from nextbell.portfolio.orders import Orders
from nextbell.runs.live.track_record import TrackRecord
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
