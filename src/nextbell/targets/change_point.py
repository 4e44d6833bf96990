"""A price path, and the first change point on it (DAE-LSTM)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.stage import Task
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.stats.pettitt import Change, all_changes, rightward
from nextbell.targets.base import Columns, Errors, Predict
from nextbell.targets.price import Price, future_closes, mean_log_return

PUBLISHED_SPACING = 25.3  # Days between change points, in the paper.
RECURSION_HISTORY = 1200  # Bars that a recursive step is given: more than any stage remembers.


class ChangePoint(Price):
    """`y_pred` is the number of bars to the first change point after the origin; NaN if none.

    Pettitt's procedure runs on `history` bars plus the path. A `recursive` path comes from a
    one-step model that is fed its own forecasts; otherwise the model gives all steps at once.
    Columns `path_K` and `true_K` hold the forecast and the true close K bars ahead.
    """

    headline = "date_error"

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
    def task(self) -> Task:
        return Task("path", (1,) if self.recursive else self._steps, self.levels)

    @property
    def memory(self) -> int:
        return self.history

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        rows = rows[rows + self.horizon < len(market)]
        table = self._table(future_closes(market, self._steps)[rows], market, rows)
        table = table.rename(columns=lambda name: name.replace("path_", "true_"))
        table = table.rename(columns={"y_pred": "y_true", "change_date": "true_change_date"})
        return table.assign(last_close=market.close.to_numpy()[rows])

    def forecast(
        self, predict: Predict, errors: Errors, market: Market, rows: np.ndarray
    ) -> pd.DataFrame:
        if self.recursive:
            paths = np.array([self._roll(predict, market, row) for row in rows])
        else:
            paths = self.decode(predict(market, rows), market, rows)
        return self._table(paths, market, rows)

    def baselines(
        self, past: Market, train: np.ndarray, y: np.ndarray, market: Market, rows: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        last = market.close.to_numpy()[rows, None]
        flat = np.repeat(last, self.horizon, axis=1)
        drift = last * np.exp(mean_log_return(past, train) * np.array(self._steps))
        # Seeded by the origin's date, so that a path does not depend on which rows are asked for.
        shocks = [
            np.random.default_rng(market.dates[row].toordinal()).normal(size=self.horizon)
            for row in rows
        ]
        walk = last * np.exp(
            np.log(past.close).diff().iloc[train].std() * np.cumsum(shocks, axis=1)
        )
        usual = self._censored(self.truth(past, train[:: max(1, len(train) // 100)])["y_true"])
        guess = np.floor(np.median(usual))
        guesses = np.full(len(rows), guess if guess <= self.horizon else np.nan)
        return {
            "constant_guess": self._dated(self._table(flat, market, rows), guesses, market),
            "last_close": self._table(flat, market, rows),
            "drift": self._table(drift, market, rows),
            "random_walk": self._table(walk, market, rows),
        }

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        date_error = np.abs(self._censored(table["y_pred"]) - self._censored(table["y_true"]))
        return {
            "date_error": date_error,
            "path_error": np.mean(self._path_errors(table) ** 2, axis=1),
        }

    def metrics(self, table: Columns) -> dict[str, float]:
        said, real = np.isfinite(table["y_pred"]), np.isfinite(table["y_true"])
        distance = np.abs(table["y_pred"] - table["y_true"])
        errors = np.abs(self._path_errors(table))
        return {
            "date_error": float(self.losses(table)["date_error"].mean()),
            "hits_within_5": float((distance <= 5).sum() / max(real.sum(), 1)),
            "misses": float((real & ~said).sum() / max(real.sum(), 1)),
            "false_alarms": float((said & ~real).sum() / max((~real).sum(), 1)),
            "path_mape": float(100 * errors.mean()),
            "last_step_mape": float(100 * errors[:, -1].mean()),
        }

    def describe(self, market: Market, table: pd.DataFrame) -> list[Diagnostic]:
        columns = {name: table[name].to_numpy() for name in table}
        flat = columns | {f"path_{step}": columns["last_close"] for step in self._steps}
        by_step = pd.DataFrame(
            {
                "model": 100 * np.abs(self._path_errors(columns)).mean(axis=0),
                "last close": 100 * np.abs(self._path_errors(flat)).mean(axis=0),
            },
            index=pd.Index(self._steps, name="bars ahead"),
        )
        row = int(table.index[-1])
        path = np.array([columns[f"path_{step}"][-1] for step in self._steps])
        return [
            Diagnostic("Path error by horizon", "lines", by_step, "MAPE, %"),
            *self._last_origin(market, row, path),
            self._spacing(market, row),
        ]

    @property
    def _steps(self) -> tuple[int, ...]:
        return tuple(range(1, self.horizon + 1))

    def _censored(self, bars: np.ndarray | pd.Series) -> np.ndarray:
        """No change point counts as one just past the horizon."""
        return np.nan_to_num(bars, nan=self.horizon + 1)

    def _path_errors(self, table: Columns) -> np.ndarray:
        return np.column_stack([table[f"path_{k}"] / table[f"true_{k}"] - 1 for k in self._steps])

    def _splits(self, market: Market, row: int, path: np.ndarray) -> list[Change]:
        """The procedure's splits, in bars after the origin."""
        history = market.close.to_numpy()[max(0, row + 1 - self.history) : row + 1]
        origin = len(history) - 1
        changes = rightward(np.r_[history, path], origin, self.level)
        return [Change(change.at - origin, change.p_value) for change in changes]

    def _table(self, paths: np.ndarray, market: Market, rows: np.ndarray) -> pd.DataFrame:
        splits = [self._splits(market, row, path) for row, path in zip(rows, paths, strict=True)]
        bars = [found[-1].at if found and found[-1].at > 0 else np.nan for found in splits]
        table = pd.DataFrame(paths, index=rows, columns=[f"path_{step}" for step in self._steps])
        return self._dated(table, np.array(bars, dtype=float), market)

    def _dated(self, table: pd.DataFrame, bars: np.ndarray, market: Market) -> pd.DataFrame:
        rows = table.index.to_numpy() + np.nan_to_num(bars).astype(int)
        ahead = market.dates.append(
            calendars.following(market.dates, market.calendar, self.horizon)
        )
        return table.assign(y_pred=bars, change_date=ahead[rows].where(np.isfinite(bars)))

    def _roll(self, predict: Predict, market: Market, row: int) -> list[float]:
        """Each forecast becomes a flat bar with the last volume. Side data stays as it was."""
        known = market.known_at(market.issues[row]).between(
            max(0, row - RECURSION_HISTORY), row + 1
        )
        dates = calendars.following(known.dates, known.calendar, self.horizon)
        bars = known.bars.reindex(known.dates.append(dates), method="ffill")
        clock = Market.of(bars, known.name, known.calendar, known.issued)
        prices = [i for i, name in enumerate(bars.columns) if name != "volume"]
        values, path = bars.to_numpy(copy=True), []
        for last in range(len(known) - 1, len(bars) - 1):
            grown = replace(
                clock, side=known.side, bars=pd.DataFrame(values, bars.index, bars.columns)
            )
            grown, rows = grown.between(0, last + 1), np.array([last])
            # A model of levels can stray below zero, where no price is and logarithms fail.
            path.append(
                max(
                    self.decode(predict(grown, rows), grown, rows).item(),
                    1e-3 * known.close.iloc[-1],
                )
            )
            values[last + 1, prices] = path[-1]
        return path

    def _last_origin(self, market: Market, row: int, path: np.ndarray) -> list[Diagnostic]:
        ahead = market.dates[row + 1 : row + 1 + self.horizon]
        close = market.close.iloc[max(0, row - 90) : row + 1 + self.horizon]
        lines = pd.DataFrame({"close": close, "forecast path": pd.Series(path, index=ahead)})
        splits = pd.DataFrame(
            [
                (f"{market.dates[row + change.at]:%Y-%m-%d}", change.at, change.p_value)
                for change in self._splits(market, row, path)
            ],
            columns=["change point", "bars after the origin", "p-value"],
        )
        origin = f"{market.dates[row]:%Y-%m-%d}"
        return [
            Diagnostic(f"Forecast path from {origin}", "lines", lines, "price"),
            Diagnostic(
                f"Pettitt's splits from {origin}", "table", splits.set_index("change point")
            ),
        ]

    def _spacing(self, market: Market, row: int) -> Diagnostic:
        close = market.close.iloc[max(0, row - 1260) : row + 1]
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
