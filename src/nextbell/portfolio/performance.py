"""The tables and figures that sum up a backtest."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.numerics.stats.comparison import interval, resamples
from nextbell.portfolio.costs import BASIS_POINT
from nextbell.portfolio.engine import Ledger

TITLE = "Backtest"  # Each title begins so.
LEAD, RATIO, TURNOVER = "lead % a year", "information ratio", "turnover a year"
FEW_BARS = 30
STOCKS_SHOWN = 10  # At each end.
STRESS = -0.3  # The delisting return that is shown too, where the true one is not known.
MATERIAL = 0.5  # The points of net return that it must cost to be worth showing.


def label(name: str) -> str:
    """A column of `backtest.csv` in words."""
    return name.replace("_", "/" if name in ("long_flat", "long_short") else " ")


def summary(
    bars: Mapping[str, pd.DataFrame],
    benchmarks: Mapping[str, str],
    neutral: Collection[str],
    yearly: float,
    horizon: int,
    note: str,
    stressed: pd.Series | None = None,
) -> list[Diagnostic]:
    """Each strategy's results with 95% intervals, and its growth after costs.

    Args:
        bars: Each strategy's `Ledger.bars`.
        benchmarks: Those of them that the others are measured against, each with a remark.
        neutral: Those that are measured against cash instead.
        yearly: The bars in a year.
        horizon: The bars for which a position is held, which the bootstrap keeps together.
        note: How the trades were made, to be shown under the first table.
        stressed: What `at_stress` gave, if it is to be shown.
    """
    net = pd.DataFrame({label(name): table["net"] for name, table in bars.items()})
    extras = [
        [table if name in neutral else table - bars[benchmark] for name, table in bars.items()]
        for benchmark in benchmarks
    ]
    series = np.array([net.to_numpy().T, *([table["net"] for table in extra] for extra in extras)])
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
    leads = [
        with_interval(2 + i, LEAD, "lead")
        | {
            "tracking error %": 100 * _spread(excess) * np.sqrt(yearly),
            RATIO: ratio(excess, yearly),
        }
        for i, excess in enumerate(series[1:])
    ]
    leads[0] |= {
        "drawdown %": 100 * drawdown(net).to_numpy(),
        TURNOVER: np.array([table["traded"].mean() * yearly for table in bars.values()]),
        "break-even bps": np.array([_break_even(table.sum()) for table in extras[0]]),
    }
    note += " Low and high bound a 95% interval. A trade opens, closes or reverses a position."
    for name, count in invested.sum().items():
        if count < FEW_BARS:
            note += f" Bars with a position are too few to judge {name} by: {count}."
    cash = f", and for {' and '.join(map(label, neutral))} over cash" if neutral else ""
    (first, remark), *others = benchmarks.items()
    lead_note = (
        f"The lead is the mean net return over that of {label(first)}{cash}. The tracking "
        "error is its volatility, and the information ratio the lead over that. Break-even is the "
        "cost of a trade at which the lead is zero. It is blank for a strategy that trails even "
        f"when trading is free, or that trades less. {remark}"
    )
    notes = {first: lead_note.strip(), **dict(others)}
    return [
        Diagnostic(TITLE, "table", pd.DataFrame(results, net.columns), note=note),
        *(
            Diagnostic(
                f"{TITLE}: against {label(name)}",
                "table",
                pd.DataFrame(lead, net.columns),
                note=text,
            )
            for (name, text), lead in zip(notes.items(), leads, strict=True)
        ),
        Diagnostic(f"{TITLE}: growth of 1, after costs", "lines", wealth, "wealth"),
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


def drawdown(returns: pd.DataFrame | pd.Series) -> Any:
    """For each column, the largest fall of wealth from an earlier peak, as a share of that."""
    wealth = returns.add(1).cumprod()
    return (1 - wealth / wealth.cummax().clip(lower=1)).max()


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
            f"{TITLE}: turnover",
            "lines",
            100 * traded[1:-1].rolling(20, min_periods=min(20, len(traded[1:-1]))).mean().dropna(),
            "% of wealth a bar",
            "Purchases and sales, averaged over 20 bars, without the first bar and the last.",
        ),
        Diagnostic(f"{TITLE}: results by stock", "bars", stocks, "percentage points", note),
    ]


def by_source(
    parts: pd.DataFrame, extras: Mapping[str, pd.DataFrame], against: str, yearly: float
) -> Diagnostic:
    """Each strategy's lead, split by where it came from.

    Args:
        parts: What `attribution.sources` gave.
        extras: Each strategy's `Ledger.bars`, less those of what it is measured against.
        against: The name of that.
        yearly: The bars in a year.
    """
    means = pd.DataFrame({name: table.mean() for name, table in extras.items()})
    lead, costs = means.loc["net"], -means.loc["cost"] - means.loc["borrowing"]
    rest = {"selection": lead - costs - parts.sum(), "costs": costs, "lead": lead}
    table = 100 * yearly * pd.concat([parts, pd.DataFrame(rest).T]).rename(columns=label)
    note = (
        f"In % a year, over {label(against)} or, for a long/short book, over cash. Each day the "
        "stocks' returns are regressed on their sectors, where the data has them, and on their "
        "styles. Market is what holding more or less than the benchmark in all gave. Selection is "
        "what is left."
    )
    return Diagnostic(
        f"{TITLE}: where the lead came from", "table", table.rename_axis("source"), note=note
    )


def by_capital(
    name: str, ledgers: Mapping[float, Ledger], benchmark: pd.Series | float, yearly: float
) -> Diagnostic:
    """One strategy's results at each of several capitals.

    Args:
        name: The strategy's.
        ledgers: Its record with each capital.
        benchmark: The net returns that it is measured against.
        yearly: The bars in a year.
    """
    rows = {}
    for capital, ledger in ledgers.items():
        net, excess = ledger.bars["net"], ledger.bars["net"] - benchmark
        rows[f"{capital:,.0f}"] = {
            "net return %": 100 * ((1 + net).prod() - 1),
            LEAD: 100 * yearly * excess.mean(),
            RATIO: float(ratio(excess.to_numpy(), yearly)),
            "costs % a year": 100 * yearly * ledger.bars["cost"].mean(),
            TURNOVER: yearly * ledger.bars["traded"].mean(),
            "invested %": 100 * np.abs(ledger.weights).sum(axis=1).mean(),
        }
    note = (
        f"The backtest of {label(name)}, run again with each capital. A small one loses to lots "
        "and minimum fees, and a large one to its impact and to the cap on its share of the volume."
    )
    table = pd.DataFrame(rows).T.rename_axis("capital")
    return Diagnostic(f"{TITLE}: as the capital grows", "table", table, note=note)


def _statistics(series: np.ndarray, yearly: float) -> np.ndarray:
    """(2 + benchmarks, strategies): the return, the Sharpe ratio, and each yearly lead.

    Args:
        series: (1 + benchmarks, strategies, bars), the net returns and their excess over each.
    """
    total = 100 * ((1 + series[0]).prod(axis=1) - 1)
    return np.array([total, ratio(series[0], yearly), *(100 * yearly * series[1:].mean(axis=2))])


def _spread(returns: np.ndarray) -> np.ndarray:
    return np.asarray(returns.std(axis=-1, ddof=min(returns.shape[-1] - 1, 1)))


def _break_even(extra: pd.Series) -> float:
    lead = extra["net"] + extra["cost"]
    return float(lead / extra["traded"] / BASIS_POINT) if min(lead, extra["traded"]) > 0 else np.nan
