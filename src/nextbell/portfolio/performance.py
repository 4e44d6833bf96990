"""The tables and figures that sum up a backtest."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.portfolio.costs import BASIS_POINT
from nextbell.portfolio.engine import Ledger
from nextbell.stats.bootstrap import interval, resamples

FEW_BARS = 30
STOCKS_SHOWN = 10  # At each end.
STRESS = -0.3  # The delisting return that is shown too, where the true one is not known.
MATERIAL = 0.5  # The points of net return that it must cost to be worth showing.


def label(name: str) -> str:
    """A column of `backtest.csv` in words."""
    return name.replace("_", "/" if name in ("long_flat", "long_short") else " ")


def summary(
    bars: Mapping[str, pd.DataFrame],
    benchmark: str,
    neutral: Collection[str],
    yearly: float,
    horizon: int,
    note: str,
    stressed: pd.Series | None = None,
) -> list[Diagnostic]:
    """Each strategy's results with 95% intervals, and its growth after costs.

    Args:
        bars: Each strategy's `Ledger.bars`.
        benchmark: The one of them that the others are measured against.
        neutral: Those that are measured against cash instead.
        yearly: The bars in a year.
        horizon: The bars for which a position is held, which the bootstrap keeps together.
        note: How the trades were made, to be shown under the first table.
        stressed: What `at_stress` gave, if it is to be shown.
    """
    net = pd.DataFrame({label(name): table["net"] for name, table in bars.items()})
    extra = [table if name in neutral else table - bars[benchmark] for name, table in bars.items()]
    series = np.array([net.to_numpy().T, [table["net"] for table in extra]])
    point = _statistics(series, yearly)
    draws = np.array([_statistics(series[..., at], yearly) for at in resamples(len(net), horizon)])
    bounds = np.apply_along_axis(interval, 0, draws)

    def with_interval(row: int, name: str, short_name: str) -> dict[str, np.ndarray]:
        low, high = bounds[:, row]
        return {name: point[row], f"{short_name} low": low, f"{short_name} high": high}

    wealth = (1 + net).cumprod()
    # The last bar is left out: every position is closed in it.
    invested = pd.DataFrame(
        {label(name): table["positions"][:-1] > 0 for name, table in bars.items()}
    )
    results = with_interval(0, "net return %", "return") | with_interval(1, "Sharpe", "Sharpe")
    results["in the market %"] = 100 * invested.mean().to_numpy()
    results["trades"] = np.array([int(table["trades"].sum()) for table in bars.values()])
    if stressed is not None:
        results[f"with delistings at {STRESS:.0%}"] = stressed.to_numpy()
    against = with_interval(2, "lead % a year", "lead") | {
        "tracking error %": 100 * _spread(series[1]) * np.sqrt(yearly),
        "information ratio": ratio(series[1], yearly),
        "drawdown %": 100 * (1 - wealth / wealth.cummax().clip(lower=1)).max().to_numpy(),
        "turnover a year": [table["traded"].mean() * yearly for table in bars.values()],
        "break-even bps": [_break_even(table.sum()) for table in extra],
    }
    note += " Low and high bound a 95% interval. A trade opens, closes or reverses a position."
    for name, count in invested.sum().items():
        if count < FEW_BARS:
            note += f" Bars with a position are too few to judge {name} by: {count}."
    cash = f", and for {' and '.join(map(label, neutral))} over cash" if neutral else ""
    lead_note = (
        f"The lead is the mean net return over that of {label(benchmark)}{cash}. The tracking "
        "error is its volatility, and the information ratio the lead over that. Break-even is the "
        "cost of a trade at which the lead is zero. It is blank for a strategy that trails even "
        "when trading is free, or that trades less."
    )
    return [
        Diagnostic("Backtest", "table", pd.DataFrame(results, net.columns), note=note),
        Diagnostic(
            f"Backtest: against {label(benchmark)}",
            "table",
            pd.DataFrame(against, net.columns),
            note=lead_note,
        ),
        Diagnostic("Backtest: growth of 1, after costs", "lines", wealth, "wealth"),
    ]


def at_stress(bars: Mapping[str, pd.DataFrame]) -> pd.Series | None:
    """Each net return in %, had every delisting cost `STRESS`; None if that changes little."""
    plain, stressed = (
        pd.Series({name: (1 + t["net"] + loss * t["delisted"]).prod() for name, t in bars.items()})
        for loss in (0, STRESS)
    )
    return 100 * (stressed - 1) if 100 * (plain - stressed).abs().max() >= MATERIAL else None


def ratio(returns: np.ndarray, yearly: float) -> np.ndarray:
    """The yearly mean over the yearly standard deviation, along the last axis; NaN without one."""
    spread = _spread(returns)
    return np.asarray(
        returns.mean(axis=-1) / np.where(spread > 1e-12, spread, np.nan) * yearly**0.5
    )


def holdings(ledgers: Mapping[str, Ledger], tickers: pd.Index) -> list[Diagnostic]:
    """Turnover over time, and the stocks that added most and least to the first strategy."""
    traded = pd.DataFrame({label(name): ledger.bars["traded"] for name, ledger in ledgers.items()})
    stocks = pd.DataFrame(
        {label(name): 100 * ledger.contributions for name, ledger in ledgers.items()},
        pd.Index(tickers, name="ticker"),
    )
    stocks = stocks.sort_values(stocks.columns[0], ascending=False, kind="stable")
    note = "Each stock's part of the sum of the strategy's net returns."
    if len(stocks) > 2 * STOCKS_SHOWN:
        note += f" The {STOCKS_SHOWN} best and worst of {len(stocks):,} for {stocks.columns[0]}."
        stocks = pd.concat([stocks.head(STOCKS_SHOWN), stocks.tail(STOCKS_SHOWN)])
    return [
        Diagnostic(
            "Backtest: turnover",
            "lines",
            100 * traded[1:-1].rolling(20, min_periods=min(20, len(traded[1:-1]))).mean().dropna(),
            "% of wealth a bar",
            "Purchases and sales, averaged over 20 bars, without the first bar and the last.",
        ),
        Diagnostic("Backtest: results by stock", "bars", stocks, "percentage points", note),
    ]


def _statistics(series: np.ndarray, yearly: float) -> np.ndarray:
    """(3, strategies): the return, the Sharpe ratio and the yearly lead.

    Args:
        series: (2, strategies, bars), the net returns and their excess over the benchmark's.
    """
    net, excess = series
    total = 100 * ((1 + net).prod(axis=1) - 1)
    return np.array([total, ratio(net, yearly), 100 * yearly * excess.mean(axis=1)])


def _spread(returns: np.ndarray) -> np.ndarray:
    return np.asarray(returns.std(axis=-1, ddof=min(returns.shape[-1] - 1, 1)))


def _break_even(extra: pd.Series) -> float:
    lead = extra["net"] + extra["cost"]
    return float(lead / extra["traded"] / BASIS_POINT) if min(lead, extra["traded"]) > 0 else np.nan
