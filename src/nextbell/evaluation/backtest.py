"""What trading the forecasts would have earned."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data.calendars import bars_per_year

BASIS_POINT = 1e-4


def fill_prices(bars: pd.DataFrame) -> pd.Series:
    """The first price to be had in each bar: its open, or its close if the open is stale.

    An open is stale if it is missing or equals the previous close, or if most of the last 60 did.
    """
    opens = bars.get("open", bars["close"] * np.nan)
    stale = opens.isna() | np.isclose(opens, bars["close"].shift(), rtol=1e-6, atol=0)
    return opens.mask(stale | (stale.rolling(60, min_periods=20).mean() > 0.5), bars["close"])


@dataclass
class Backtest:
    """A forecast's position is taken in the next bar and held until the bar after that.

    Cost and slippage are charged on each unit traded, the final exit included. Cash earns nothing,
    and shorting is free.
    """

    cost_bps: float = 5.0
    slippage_bps: float = 2.0

    def __post_init__(self) -> None:
        if min(self.cost_bps, self.slippage_bps) < 0:
            raise UserError("backtest.cost_bps and backtest.slippage_bps cannot be negative.")

    def returns(self, bars: pd.DataFrame, position: pd.Series) -> pd.DataFrame:
        """`gross`, `traded` and `net` for each bar, from positions by the forecast's row."""
        rows = np.arange(position.index[0], position.index[-1] + 1)
        held = position.reindex(rows, fill_value=0).to_numpy(float)
        fills = np.r_[fill_prices(bars), bars["close"].iloc[-1]]
        traded = np.abs(np.diff(held, prepend=0))
        traded[-1] += abs(held[-1])
        gross = held * (fills[rows + 2] / fills[rows + 1] - 1)
        net = gross - traded * (self.cost_bps + self.slippage_bps) * BASIS_POINT
        return pd.DataFrame({"gross": gross, "traded": traded, "net": net}, bars.index[rows + 1])

    def report(self, bars: pd.DataFrame, up: pd.Series) -> list[Diagnostic]:
        always = pd.Series(1, index=np.arange(up.index[0], up.index[-1] + 1))
        positions = {"long/flat": up, "long/short": 2 * up - 1, "buy and hold": always}
        returns = {name: self.returns(bars, position) for name, position in positions.items()}
        yearly = bars_per_year(pd.DatetimeIndex(bars.index))
        summary = {
            name: _summary(one, returns["buy and hold"], yearly) for name, one in returns.items()
        }
        wealth = pd.DataFrame({name: _wealth(one) for name, one in returns.items()})
        at_close = (fill_prices(bars) == bars["close"])[wealth.index].mean()
        note = (
            f"Cost {self.cost_bps:g} and slippage {self.slippage_bps:g} basis points a trade. "
            "Filled at the next open, or at its close where the open is stale "
            f"({at_close:.0%} of bars). "
            "Break-even is the cost at which the mean return equals that of buying and holding."
        )
        return [
            Diagnostic("Backtest", "table", pd.DataFrame(summary).T, note=note),
            Diagnostic("Backtest: growth of 1, after costs", "lines", wealth, "wealth"),
        ]


def _wealth(returns: pd.DataFrame) -> pd.Series:
    return (1 + returns["net"]).clip(lower=0).cumprod()


def _summary(returns: pd.DataFrame, hold: pd.DataFrame, yearly: float) -> dict[str, float]:
    net, wealth = returns["net"], _wealth(returns)
    lead = returns["gross"].sum() - hold["gross"].sum()
    more_trades = returns["traded"].sum() - hold["traded"].sum()
    return {
        "net return %": 100 * (wealth.iloc[-1] - 1),
        "Sharpe": net.mean() / net.std() * np.sqrt(yearly) if net.std() > 0 else np.nan,
        "drawdown %": 100 * (1 - wealth / wealth.cummax().clip(lower=1)).max(),
        "turnover a year": returns["traded"].mean() * yearly,
        "break-even bps": lead / more_trades / BASIS_POINT if more_trades > 0 else np.nan,
    }
