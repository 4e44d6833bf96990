"""The first change point on a price path (DAE-LSTM)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.numerics.stats.pettitt import Change, all_changes, rightward
from nextbell.targets import figures
from nextbell.targets.base import Training, truth_of
from nextbell.targets.baselines import log_returns
from nextbell.targets.calibration import Calibrator
from nextbell.targets.path import PricePath
from nextbell.targets.tables import Columns

PUBLISHED_SPACING = 25.3  # Days between change points, in the paper.
SPACING_BARS = 1260  # Five years, over which the data's own spacing is measured.


class ChangePoint(PricePath):
    """A price path, and the bars to the first change point on it: `y_pred`, NaN if there is none.

    Pettitt's procedure runs on the last `history` closes followed by the path. The baselines are a
    constant guess, and the change points of a flat path, of the drift and of a random walk.

    Args:
        horizon: How many bars the path has.
        recursive: Whether a one-step model is fed its own forecasts.
        history: How many past closes the procedure sees.
        level: The level of its tests.
        levels: Whether the model learns prices, and not log returns.

    Example:
        A price that steps up five bars after the origin:

        >>> closes = np.r_[np.tile([10.0, 10.1], 17), np.tile([20.0, 20.1], 14)]
        >>> market = nextbell.Market.of(prices[:62].assign(close=closes))
        >>> nextbell.ChangePoint(horizon=30).truth(market, np.array([29]))["y_true"].tolist()
        [5.0]
    """

    headline = "date_error"
    price_columns = r"^(last_close|path_\d+|true_\d+)$"

    def __init__(
        self,
        horizon: int = 30,
        recursive: bool = False,
        history: int = 504,
        level: float = 0.05,
        levels: bool = False,
    ) -> None:
        self.horizon = horizon
        self.recursive = recursive
        self.history = history
        self.level = level
        self.levels = levels

    @property
    def memory(self) -> int:
        return self.history

    @property
    def question(self) -> str:
        return f"when the price will shift to a new level, within {self.in_bars(self.horizon)}"

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        return self.table(self.decode(outputs, rows), rows)

    def table(self, paths: np.ndarray, rows: Rows) -> pd.DataFrame:
        bars = np.full(len(rows), np.nan)
        for market, days, places in rows.by_market():
            for day, place in zip(days, places, strict=True):
                splits = self._splits(market, day, paths[place])
                if splits and splits[-1].at > 0:
                    bars[place] = splits[-1].at
        return self._dated(super().table(paths, rows), bars, rows)

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        return super().truth(market, rows).rename(columns={"change_date": "true_change_date"})

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        # Seeded by the origin's date, so that a path does not depend on which rows are asked for.
        shocks = [
            np.random.default_rng(date.toordinal()).normal(size=self.horizon)
            for date in rows.universe.dates[rows.days]
        ]
        volatility = np.nanstd(training.rows.at(log_returns), ddof=1)
        returns = self.naive_returns(training, rows)
        returns = {name: returns[name] for name in ("last_close", "drift")}
        returns["random_walk"] = volatility * np.cumsum(shocks, axis=1)
        tables = {
            name: self.table(rows.close[:, None] * np.exp(path), rows)
            for name, path in returns.items()
        }

        examples = training.rows[:: max(1, len(training.rows) // 100)]
        guess = np.floor(np.median(self._censored(truth_of(self, examples)["y_true"])))
        if guess > self.horizon:  # Usually there is no change point.
            guess = np.nan
        guesses = np.full(len(rows), guess)
        return {"constant_guess": self._dated(tables["last_close"], guesses, rows), **tables}

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> None:
        return None

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        return {"date_error": self._date_errors(table), **super().losses(table)}

    def metrics(self, table: Columns) -> dict[str, float]:
        forecast = np.isfinite(table["y_pred"])
        real = np.isfinite(table["y_true"])
        distance = np.abs(table["y_pred"] - table["y_true"])
        path = super().metrics(table)
        return {
            "date_error": float(self._date_errors(table).mean()),
            "hits_within_5": float((distance <= 5).sum() / max(real.sum(), 1)),
            "misses": float((real & ~forecast).sum() / max(real.sum(), 1)),
            "false_alarms": float((forecast & ~real).sum() / max((~real).sum(), 1)),
            **{name: path[name] for name in ("path_mape", "last_step_mape")},
        }

    def metrics_against(self, forecasts: pd.DataFrame, outcome: Any) -> dict[str, float]:
        """`outcome` is a date. No change point counts as one at the end of the path."""
        dates = forecasts["change_date"].fillna(forecasts["target_date"])
        return {"days_off": float(((dates - pd.Timestamp(outcome)).abs() / calendars.DAY).mean())}

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        if pd.isna(forecast["y_pred"]):
            return f"no change point within {self.in_bars(self.horizon)}"
        date = f"{pd.Timestamp(forecast['change_date']):%Y-%m-%d}"
        return f"a change point in {self.in_bars(int(forecast['y_pred']))}, on {date}"

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        bars = pd.DataFrame({key: self._censored(predictions[key]) for key in ("y_true", "y_pred")})
        counts = bars.value_counts().reset_index("y_pred").rename_axis("true bars to the change")
        note = (
            f"A dot's area is its number of origins, and {self.horizon + 1} stands for no change "
            "point. Right forecasts lie on the dotted line."
        )
        return [
            Diagnostic("Forecast against true change points", "bubbles", counts, "forecast", note),
            self.error_by_step({"model": predictions, "last_close": baselines["last_close"]}),
            figures.last_path(predictions, self.steps),
        ]

    def describe(self, universe: Universe, predictions: pd.DataFrame) -> list[Diagnostic]:
        market, (day,), _ = next(Rows(universe, predictions.index[-1:].to_numpy()).by_market())
        path = predictions.iloc[-1][[f"path_{step}" for step in self.steps]].to_numpy(float)
        splits = pd.DataFrame(
            [
                (f"{market.dates[day + change.at]:%Y-%m-%d}", change.at, change.p_value)
                for change in self._splits(market, day, path)
            ],
            columns=["change point", "bars after the origin", "p-value"],
        ).set_index("change point")
        title = f"Pettitt's splits from {market.dates[day]:%Y-%m-%d}"
        return [Diagnostic(title, "table", splits), self._spacing(market, day)]

    def _censored(self, bars: np.ndarray | pd.Series) -> np.ndarray:
        """No change point counts as one just past the horizon."""
        return np.nan_to_num(bars, nan=self.horizon + 1)

    def _date_errors(self, table: Columns) -> np.ndarray:
        return np.abs(self._censored(table["y_pred"]) - self._censored(table["y_true"]))

    def _splits(self, market: Market, day: int, path: np.ndarray) -> list[Change]:
        """The procedure's splits, in bars after the origin."""
        history = market.close.to_numpy()[max(0, day + 1 - self.history) : day + 1]
        history = history[np.isfinite(history)]
        origin = len(history) - 1
        changes = rightward(np.r_[history, path], origin, self.level)
        return [Change(change.at - origin, change.p_value) for change in changes]

    def _dated(self, table: pd.DataFrame, bars: np.ndarray, rows: Rows) -> pd.DataFrame:
        dates = rows.universe.dates
        dates = dates.append(calendars.following(dates, rows.universe.calendar, self.horizon))
        change_dates = dates[rows.days + np.nan_to_num(bars).astype(int)].where(np.isfinite(bars))
        return table.assign(y_pred=bars, change_date=change_dates)

    def _spacing(self, market: Market, day: int) -> Diagnostic:
        close = market.close.iloc[max(0, day - SPACING_BARS) : day + 1].dropna()
        parts = len(all_changes(close.to_numpy(), self.level)) + 1
        days = (close.index[-1] - close.index[0]) / calendars.DAY
        table = pd.DataFrame(
            {
                "calendar days": [days / parts, PUBLISHED_SPACING],
                "bars": [len(close) / parts, np.nan],
            },
            index=[f"these {len(close):,} bars, up to the last origin", "the DAE-LSTM paper"],
        )
        return Diagnostic("Mean spacing of change points", "table", table)
