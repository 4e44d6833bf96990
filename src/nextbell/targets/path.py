"""The closes of several bars ahead."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.market import PRICES, Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Task
from nextbell.targets import figures
from nextbell.targets.base import Predict, Target, Training
from nextbell.targets.calibration import Calibrator
from nextbell.targets.price import Price, future_closes
from nextbell.targets.tables import Columns, coverage, r_squared

RECURSION_HISTORY = 1200  # Bars that a recursive step is given: more than any stage remembers.


class PricePath(Price):
    """The close at each of the next `horizon` bars.

    The columns `path_K` and `true_K` hold the forecast and the true close `K` bars ahead. `y_pred`,
    `y_true` and the interval are those of the last step. The baselines are those of `Price`.

    Args:
        horizon: How many bars the path has.
        recursive: Whether a one-step model is fed its own forecasts. Otherwise the model gives all
            steps at once.
        levels: Whether the model learns prices, and not log returns.

    Example:
        >>> market = nextbell.Market.of(prices[:3].assign(close=[10.0, 11.0, 12.0]))
        >>> nextbell.PricePath(horizon=2).truth(market, np.arange(3))
           true_1  true_2  y_true  last_close
        0    11.0    12.0    12.0        10.0
    """

    headline = "path_mape"

    def __init__(self, horizon: int = 5, recursive: bool = False, levels: bool = False) -> None:
        self.horizon = horizon
        self.recursive = recursive
        self.levels = levels

    @property
    def steps(self) -> tuple[int, ...]:
        return tuple(range(1, self.horizon + 1))

    @property
    def task(self) -> Task:
        if self.recursive:
            return replace(super().task, steps=(1,))
        return super().task

    @property
    def question(self) -> str:
        return f"the close at each of the next {self.in_bars(self.horizon)}"

    def as_learned(self) -> Target:
        return PricePath(1 if self.recursive else self.horizon, levels=self.levels)

    def outputs(self, predict: Predict, rows: Rows) -> np.ndarray:
        if not self.recursive:
            return predict(rows)
        markets = list(rows.universe.markets.values())
        paths = []
        for instrument, day in zip(rows.instruments, rows.days, strict=True):
            known = markets[instrument].known_at(rows.universe.issues[day])
            paths.append(self._roll(predict, known))
        if self.levels:
            return np.array(paths)
        return np.log(np.array(paths) / rows.close[:, None])

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        table = self.table(self.decode(outputs, rows), rows)
        spread = rows.at(self.spread)
        if self.recursive:
            # The model is calibrated on one step, and the errors of its steps add up.
            spread = spread * np.sqrt(self.horizon)
        return table.assign(**self.interval(outputs, rows, calibrator, spread))

    def table(self, paths: np.ndarray, rows: Rows) -> pd.DataFrame:
        """Forecasts from (rows, steps) prices."""
        table = pd.DataFrame(paths, columns=[f"path_{step}" for step in self.steps])
        return table.assign(y_pred=paths[:, -1])

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        closes = future_closes(market, self.steps)[rows]
        whole = np.isfinite(closes).all(axis=1)
        table = self.table(closes[whole], Rows.on(market, rows[whole])).set_axis(rows[whole])
        table = table.rename(columns=lambda name: name.replace("path_", "true_"))
        last_close = market.close.to_numpy()[rows[whole]]
        return table.rename(columns={"y_pred": "y_true"}).assign(last_close=last_close)

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        return {
            name: self.table(rows.close[:, None] * np.exp(returns), rows)
            for name, returns in self.naive_returns(training, rows).items()
        }

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        raise UserError("paths from another tool cannot be scored. Use target=price for one step.")

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        return {"path_error": np.mean(self.errors(table) ** 2, axis=1)}

    def metrics(self, table: Columns) -> dict[str, float]:
        errors = self.errors(table)
        naive_mse = np.mean(self.errors(self._unchanged(table)) ** 2)
        return {
            "path_mape": float(100 * np.abs(errors).mean()),
            "last_step_mape": float(100 * np.abs(errors[:, -1]).mean()),
            "r2_oos": r_squared(np.mean(errors**2), naive_mse),
            **coverage(table),
        }

    def errors(self, table: Columns) -> np.ndarray:
        """(rows, steps): each step's error, as a share of the true close."""
        return np.column_stack([table[f"path_{k}"] / table[f"true_{k}"] - 1 for k in self.steps])

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        return f"a path that ends at {super().in_words(forecast)}"

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        return [
            self.error_by_step({"model": predictions, **baselines}),
            figures.last_path(predictions, self.steps),
            *super().figures(predictions, baselines),
        ]

    def error_by_step(self, tables: Mapping[str, pd.DataFrame]) -> Diagnostic:
        """The mean error at each step, with a line for each of `tables`."""
        errors = {name: 100 * np.abs(self.errors(t)).mean(axis=0) for name, t in tables.items()}
        table = pd.DataFrame(errors, index=pd.Index(self.steps, name="bars ahead"))
        return Diagnostic("Path error by step", "lines", table, "MAPE, %", at_least=(0, 0))

    def _unchanged(self, table: Columns) -> Columns:
        return {**table, **{f"path_{step}": table["last_close"] for step in self.steps}}

    def _roll(self, predict: Predict, known: Market) -> list[float]:
        """Each forecast becomes a flat bar with the last volume. Side data stays as it was."""
        known = known.between(max(0, len(known) - 1 - RECURSION_HISTORY), len(known))
        dates = calendars.following(known.dates, known.calendar, self.horizon)
        bars = known.bars.reindex(known.dates.append(dates), method="ffill")
        extended = replace(
            Market.of(bars, known.name, known.calendar, known.issued), side=known.side
        )
        prices = [i for i, name in enumerate(bars.columns) if name in PRICES]
        values = bars.to_numpy(copy=True)
        path = []
        for last in range(len(known) - 1, len(bars) - 1):
            grown = replace(extended, bars=pd.DataFrame(values, bars.index, bars.columns))
            row = Rows.on(grown.between(0, last + 1), np.array([last]))
            # A model of levels can stray below zero, where no price is and logarithms fail.
            path.append(max(self.decode(predict(row), row).item(), 1e-3 * known.close.iloc[-1]))
            values[last + 1, prices] = path[-1]
        return path
