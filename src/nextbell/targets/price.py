"""The close some bars ahead, as a price or as a return."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.paths import Paths
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.targets import figures
from nextbell.targets.base import Target, Training
from nextbell.targets.baselines import (
    least_squares,
    log_returns,
    recent_volatility,
    regressors_by_rule,
)
from nextbell.targets.tables import Columns, coverage, r_squared


class FutureCloses(Target):
    """What the targets that are made of later closes share.

    The model learns the log return up to each of `steps` or, with `levels`, the price itself.
    """

    levels: bool = False

    @property
    def steps(self) -> tuple[int, ...]:
        """The bars ahead that are forecast."""
        return (self.horizon,)

    @property
    def task(self) -> Task:
        unit = "price" if self.levels else "log return"
        return Task(self.steps, unit=unit, from_paths=self._from_paths)

    @property
    def labels_are_levels(self) -> bool:
        return self.levels

    @property
    def memory(self) -> int:
        return 120

    def labels(self, market: Market) -> np.ndarray:
        closes = future_closes(market, self.task.steps)
        if self.levels:
            return closes
        return np.log(closes / market.close.to_numpy()[:, None])

    def decode(self, outputs: np.ndarray, rows: Rows) -> np.ndarray:
        if self.levels:
            return outputs
        return rows.close[:, None] * np.exp(outputs)

    def spread(self, market: Market) -> np.ndarray:
        if self.levels:
            return recent_volatility(market) * market.close.to_numpy()
        return recent_volatility(market)

    def anchor(self, rows: Rows) -> np.ndarray:
        return rows.close if self.levels else np.zeros(len(rows))

    def naive_returns(self, training: Training, rows: Rows) -> dict[str, np.ndarray]:
        """(rows, steps): the log returns of no change, the training drift and the last bar."""
        flat = np.zeros((len(rows), len(self.steps)))
        drift = np.nanmean(training.rows.at(log_returns)) * np.array(self.steps)
        coming = training.y
        if self.levels:
            coming = np.log(coming / training.rows.close[:, None])
        rules = {"last_close": flat, "drift": flat + drift}
        for name, regressors in regressors_by_rule(training, rows).items():
            rules[name] = flat + least_squares(regressors, coming)
        return rules

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        returns = paths.median(self.task.steps)
        if self.levels:
            return samples.histories("close", 1) * np.exp(returns)
        return returns


class Price(FutureCloses):
    """The close in `horizon` bars, with an interval that widens with recent volatility.

    The baselines are the last close, the training drift, and a regression on the last bar,
    which captures a bid-ask bounce.

    Args:
        horizon: How many bars ahead the close lies.
        levels: Whether the model learns the price itself, and not the log return.

    Example:
        >>> market = nextbell.Market.of(prices[:3].assign(close=[10.0, 11.0, 12.0]))
        >>> nextbell.Price().truth(market, np.arange(3))
           y_true  last_close
        0    11.0        10.0
        1    12.0        11.0
    """

    headline = "mape"
    unit = "price"
    price_columns = r"^(y_pred|y_true|lower|upper|last_close|path_\d+|true_\d+)$"

    def __init__(self, horizon: int = 1, levels: bool = False) -> None:
        self.horizon = horizon
        self.levels = levels

    @property
    def question(self) -> str:
        return f"the close in {self.in_bars(self.horizon)}"

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        closes = {"y_true": market.close.shift(-self.horizon), "last_close": market.close}
        return pd.DataFrame(closes).iloc[rows].set_axis(rows).dropna()

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        return {
            name: pd.DataFrame({"y_pred": rows.close * np.exp(returns[:, -1])})
            for name, returns in self.naive_returns(training, rows).items()
        }

    def rescaled(self, forecasts: pd.DataFrame, ratio: float | np.ndarray) -> pd.DataFrame:
        prices = forecasts.filter(regex=self.price_columns)
        return forecasts.assign(**prices.mul(ratio, axis="index"))

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        table = super().read_forecasts(table)
        if (table["y_pred"] <= 0).any():
            raise UserError("y_pred must be a price, above zero. Add target=return for returns.")
        return table

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
        return pd.DataFrame({"signal": forecasts["y_pred"] / rows.close - 1})

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        # Relative to the last close, so that the years with the highest prices do not decide.
        return {"squared_error": ((table["y_pred"] - table["y_true"]) / table["last_close"]) ** 2}

    def metrics(self, table: Columns) -> dict[str, float]:
        error = table["y_pred"] - table["y_true"]
        mse = np.mean(error**2)
        naive_mse = np.mean((table["last_close"] - table["y_true"]) ** 2)
        return {
            "mape": float(100 * np.mean(np.abs(error / table["y_true"]))),
            "mse": float(mse),
            **super().metrics(table),
            "r2_oos": r_squared(mse, naive_mse),
            **coverage(table),
        }

    def amount(self, value: float) -> str:
        return f"{value:,.2f}" if abs(value) >= 10 else f"{value:.4g}"


class Return(FutureCloses):
    """The simple return over the next `horizon` bars, such as 0.01 for one percent.

    The baselines are no change, the training drift, and a regression on the last bar.

    Args:
        horizon: How many bars the return spans.

    Example:
        >>> market = nextbell.Market.of(prices[:3].assign(close=[10.0, 11.0, 8.8]))
        >>> nextbell.Return().truth(market, np.arange(3))
           y_true
        0     0.1
        1    -0.2
    """

    headline = "rmse"
    unit = "return"

    @property
    def question(self) -> str:
        return f"the return over the next {self.in_bars(self.horizon)}"

    def decode(self, outputs: np.ndarray, rows: Rows) -> np.ndarray:
        return np.expm1(outputs)

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        returns = self.naive_returns(training, rows)
        returns = {"no_change": returns.pop("last_close")} | returns
        return {
            name: pd.DataFrame({"y_pred": np.expm1(steps[:, -1])})
            for name, steps in returns.items()
        }

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        table = super().read_forecasts(table)
        if table["y_pred"].abs().median() > 0.5:
            raise UserError(
                "y_pred must be a return, such as 0.01 for 1%. Add target=price for prices."
            )
        return table

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame:
        return pd.DataFrame({"signal": forecasts["y_pred"]})

    def metrics(self, table: Columns) -> dict[str, float]:
        errors = super().metrics(table)
        mse = errors["rmse"] ** 2
        return errors | {
            "mse": mse,
            "r2_oos": r_squared(mse, np.mean(table["y_true"] ** 2)),
            "hit_rate": float(np.mean((table["y_pred"] > 0) == (table["y_true"] > 0))),
            **coverage(table),
        }

    def amount(self, value: float) -> str:
        return f"{value:+.2%}"

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        return figures.against_truth(predictions, "return, %", lambda returns: 100 * returns)


def future_closes(market: Market, steps: tuple[int, ...]) -> np.ndarray:
    """(bars, steps): the close each of `steps` bars later, NaN past the last bar."""
    return np.column_stack([market.close.shift(-step) for step in steps])
