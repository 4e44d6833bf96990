"""The tables and figures that sum up a backtest."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.numerics.stats.comparison import interval, times_drawn
from nextbell.portfolio.costs import BASIS_POINT
from nextbell.portfolio.ledger import Ledger

TITLE = "Backtest"  # Each title begins so.
EXCESS_RETURN = "excess return % a year"
INFORMATION_RATIO = "information ratio"
TURNOVER = "turnover a year"
FEW_BARS = 30
STOCKS_SHOWN = 10  # At each end.
STRESS = -0.3  # The delisting return that is shown too, where the true one is not known.
MATERIAL = 0.5  # The points of net return that it must cost to be worth showing.

Bars = Mapping[str, pd.DataFrame]  # Each strategy's `Ledger.bars`, by its column in backtest.csv.


def label(name: str) -> str:
    """A column of `backtest.csv` in words, such as `top k` or `long/short`."""
    if name in ("long_flat", "long_short"):
        return name.replace("_", "/")
    return name.replace("_", " ")


def ratio(returns: np.ndarray, bars_per_year: float) -> np.ndarray:
    """The yearly mean over the yearly standard deviation, along the last axis; NaN without one.

    Of net returns it is the Sharpe ratio, and of excess returns the information ratio.
    """
    return _yearly_ratio(returns.mean(axis=-1), _deviation(returns), bars_per_year)


def drawdown(returns: pd.DataFrame | pd.Series) -> Any:
    """For each column, the largest fall of wealth from an earlier peak, as a share of that."""
    wealth = returns.add(1).cumprod()
    return (1 - wealth / wealth.cummax().clip(lower=1)).max()


def summary(
    bars: Bars,
    benchmarks: Mapping[str, str],
    neutral: Collection[str],
    bars_per_year: float,
    held_for: int,
    note: str,
    stressed: pd.Series | None = None,
) -> list[Diagnostic]:
    """A table of returns, one of excess returns for each benchmark, and the growth after costs.

    Args:
        bars: Of the strategies, and of any index.
        benchmarks: Those of them that the others are measured against, each with a remark.
        neutral: Those that are measured against cash instead.
        bars_per_year: For the yearly figures.
        held_for: The bars for which a position is held, which the bootstrap keeps together.
        note: How the trades were made, to be shown under the first table.
        stressed: What `at_stress` gave, if it is to be shown.
    """
    net = pd.DataFrame({label(name): table["net"] for name, table in bars.items()})
    excesses = [excess_over(benchmark, bars, neutral) for benchmark in benchmarks]
    excess_returns = [[table["net"] for table in excess.values()] for excess in excesses]
    series = np.array([net.to_numpy().T, *excess_returns])
    total, sharpe, *yearly_excesses = _with_intervals(series, bars_per_year, held_for)

    columns = _columns(total, "net return %", "return")
    columns |= _columns(sharpe, "Sharpe", "Sharpe")
    diagnostics = [_returns_table(bars, columns, note, stressed)]
    for number, (benchmark, remark) in enumerate(benchmarks.items()):
        returns = series[1 + number]
        columns = _columns(yearly_excesses[number], EXCESS_RETURN, "excess return")
        columns["tracking error %"] = 100 * _deviation(returns) * np.sqrt(bars_per_year)
        columns[INFORMATION_RATIO] = ratio(returns, bars_per_year)
        if number == 0:  # The first of these tables has what needs saying only once.
            columns["drawdown %"] = 100 * drawdown(net).to_numpy()
            columns[TURNOVER] = [table["traded"].mean() * bars_per_year for table in bars.values()]
            columns["break-even bps"] = [_break_even(table) for table in excesses[0].values()]
            remark = f"{_definitions(benchmark, neutral)} {remark}".strip()
        title = f"{TITLE}: against {label(benchmark)}"
        table = pd.DataFrame(columns, net.columns)
        diagnostics.append(Diagnostic(title, "table", table, note=remark))
    wealth = (1 + net).cumprod()
    diagnostics.append(Diagnostic(f"{TITLE}: growth of 1, after costs", "lines", wealth, "wealth"))
    return diagnostics


def excess_over(benchmark: str, bars: Bars, neutral: Collection[str]) -> dict[str, pd.DataFrame]:
    """Each strategy's bars less the benchmark's. Those that are `neutral` stay as they are."""
    return {
        name: table if name in neutral else table - bars[benchmark] for name, table in bars.items()
    }


def at_stress(bars: Bars) -> pd.Series | None:
    """Each net return in %, had every delisting cost `STRESS`; None if that changes little."""

    def growth(delisting_return: float) -> pd.Series:
        return pd.Series(
            {
                name: (1 + table["net"] + delisting_return * table["delisted"]).prod()
                for name, table in bars.items()
            }
        )

    stressed = growth(STRESS)
    if 100 * (growth(0) - stressed).abs().max() >= MATERIAL:
        return 100 * (stressed - 1)
    return None


def excess_over_time(name: str, bars: pd.DataFrame, benchmark: pd.Series) -> Diagnostic:
    """A figure of one strategy's summed excess return, and of its fall from the last peak.

    Args:
        name: The strategy's.
        bars: Its `Ledger.bars`.
        benchmark: The net returns that it is measured against, under their name.
    """
    summed = 100 * (bars["net"] - benchmark).cumsum()
    table = pd.DataFrame({"excess return": summed, "drawdown": _below_peak(summed)})
    note = (
        f"The sum of the net returns of {label(name)} over those of {label(str(benchmark.name))}. "
        f"The drawdown is how far that stands below its peak: at most "
        f"{abs(table['drawdown'].min()):.1f} points."
    )
    title = f"{TITLE}: excess return and drawdown"
    return Diagnostic(title, "panels", table, "percentage points", note)


def by_year(
    name: str, bars: pd.DataFrame, benchmark: pd.Series, bars_per_year: float
) -> Diagnostic:
    """A table of one strategy's results in each calendar year; see `excess_over_time`."""
    rows = {}
    for year, part in bars.groupby(pd.DatetimeIndex(bars.index).year):
        theirs = benchmark[part.index]
        excess = part["net"] - theirs
        rows[str(year)] = {
            "bars": len(part),
            "net return %": 100 * ((1 + part["net"]).prod() - 1),
            "benchmark %": 100 * ((1 + theirs).prod() - 1),
            "excess return %": 100 * excess.sum(),
            INFORMATION_RATIO: float(ratio(excess.to_numpy(), bars_per_year)),
            "excess drawdown %": abs(_below_peak(100 * excess.cumsum()).min()),
            "turnover": part["traded"].sum(),
        }
    note = (
        f"For {label(name)}, against {label(str(benchmark.name))}, over the bars that each year "
        "has. The first two returns are compounded. The excess return is a sum, as in the figure, "
        "and so is not quite their difference. Turnover is purchases and sales over the wealth."
    )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("year")
    return Diagnostic(f"{TITLE}: by year", "table", table, note=note)


def turnover(ledgers: Mapping[str, Ledger]) -> Diagnostic:
    """A figure of each strategy's purchases and sales over time, in % of its wealth."""
    traded = pd.DataFrame({label(name): ledger.bars["traded"] for name, ledger in ledgers.items()})
    traded = traded[1:-1]
    smoothed = traded.rolling(20, min_periods=min(20, len(traded))).mean().dropna()
    note = "Purchases and sales, averaged over 20 bars, without the first bar and the last."
    return Diagnostic(f"{TITLE}: turnover", "lines", 100 * smoothed, "% of wealth a bar", note)


def by_stock(ledgers: Mapping[str, Ledger], tickers: pd.Index) -> Diagnostic:
    """A figure of the stocks that added most and least to the first strategy's return."""
    points = {label(name): 100 * ledger.contributions for name, ledger in ledgers.items()}
    stocks = pd.DataFrame(points, pd.Index(tickers, name="ticker"))
    ever_held = np.any([ledger.shares.any(axis=0) for ledger in ledgers.values()], axis=0)
    stocks = stocks[ever_held | stocks.any(axis=1)]
    stocks = stocks.sort_values(stocks.columns[0], ascending=False, kind="stable")
    note = "Each stock's part of the sum of the strategy's net returns."
    if len(stocks) > 2 * STOCKS_SHOWN:
        note += f" The {STOCKS_SHOWN} best and worst of {len(stocks):,} for {stocks.columns[0]}."
        stocks = pd.concat([stocks.head(STOCKS_SHOWN), stocks.tail(STOCKS_SHOWN)])
    return Diagnostic(f"{TITLE}: results by stock", "bars", stocks, "percentage points", note)


def by_source(parts: pd.DataFrame, excess: Bars, against: str, bars_per_year: float) -> Diagnostic:
    """A table of each strategy's excess return, split by where it came from.

    Args:
        parts: What `attribution.sources` gave.
        excess: What `excess_over` gave, for the same strategies.
        against: The name of their benchmark.
        bars_per_year: For the yearly figures.
    """
    means = pd.DataFrame({name: table.mean() for name, table in excess.items()})
    total = means.loc["net"]
    costs = -means.loc["cost"] - means.loc["borrowing"]
    rest = {"selection": total - costs - parts.sum(), "costs": costs, "excess return": total}
    table = 100 * bars_per_year * pd.concat([parts, pd.DataFrame(rest).T]).rename(columns=label)
    method = (
        "Each day the stocks' returns are regressed on their sectors, where the data has them, and "
        "on their styles."
    )
    if list(parts.index) == ["market"]:
        method = "There are too few stocks to tell sectors and styles from selection."
    note = (
        f"In % a year, over {label(against)} or, for a long/short book, over cash. {method} Market "
        "is what holding more or less than the benchmark in all gave. Selection is what is left."
    )
    title = f"{TITLE}: where the excess return came from"
    return Diagnostic(title, "table", table.rename_axis("source"), note=note)


def by_capital(
    name: str, ledgers: Mapping[float, Ledger], benchmark: pd.Series, bars_per_year: float
) -> Diagnostic:
    """A table of one strategy's results at each of several capitals.

    Args:
        name: The strategy's.
        ledgers: Its record with each capital.
        benchmark: The net returns that it is measured against.
        bars_per_year: For the yearly figures.
    """
    rows = {}
    for capital, ledger in ledgers.items():
        net = ledger.bars["net"]
        excess = net - benchmark
        rows[f"{capital:,.0f}"] = {
            "net return %": 100 * ((1 + net).prod() - 1),
            EXCESS_RETURN: 100 * bars_per_year * excess.mean(),
            INFORMATION_RATIO: float(ratio(excess.to_numpy(), bars_per_year)),
            "costs % a year": 100 * bars_per_year * ledger.bars["cost"].mean(),
            TURNOVER: bars_per_year * ledger.bars["traded"].mean(),
            "invested %": 100 * np.abs(ledger.weights).sum(axis=1).mean(),
        }
    note = (
        f"The backtest of {label(name)}, run again with each capital. A small one loses to lots "
        "and minimum fees, and a large one to its impact and to the cap on its share of the volume."
    )
    table = pd.DataFrame(rows).T.rename_axis("capital")
    return Diagnostic(f"{TITLE}: as the capital grows", "table", table, note=note)


def _below_peak(summed: pd.Series) -> pd.Series:
    """A running sum that starts from 0, less its highest value so far."""
    return summed - summed.cummax().clip(lower=0)


def _returns_table(
    bars: Bars, returns: Mapping[str, Any], note: str, stressed: pd.Series | None
) -> Diagnostic:
    """The first table: the columns of `returns`, and how much each strategy held and traded."""
    # The last bar is left out: every position is closed in it.
    invested = pd.DataFrame(
        {label(name): table["positions"][:-1] > 0 for name, table in bars.items()}
    )
    columns = dict(returns)
    columns["in the market %"] = 100 * invested.mean().to_numpy()
    columns["trades"] = [int(table["trades"].sum()) for table in bars.values()]
    if stressed is not None:
        columns[f"with delistings at {STRESS:.0%}"] = stressed.to_numpy()
    note += " A trade opens, closes or reverses a position."
    for name, count in invested.sum().items():
        if count < FEW_BARS:
            note += f" Bars with a position are too few to judge {name} by: {count}."
    return Diagnostic(TITLE, "table", pd.DataFrame(columns, invested.columns), note=note)


def _definitions(benchmark: str, neutral: Collection[str]) -> str:
    over_cash = ""
    if neutral:
        over_cash = f", and for {' and '.join(map(label, neutral))} over cash"
    return (
        f"The excess return is the mean net return over that of {label(benchmark)}{over_cash}. The "
        "tracking error is its volatility, and the information ratio the excess return over that. "
        "The drawdown is that of the strategy's own wealth. Break-even is the cost of a trade at "
        "which the excess return is zero. It is blank for a strategy that trails even when trading "
        "is free, or that trades less than its benchmark."
    )


def _with_intervals(series: np.ndarray, bars_per_year: float, held_for: int) -> np.ndarray:
    """(2 + benchmarks, 3, strategies): each of `_statistics`, and the ends of its 95% interval."""
    bars = np.arange(series.shape[-1])
    each_once = np.ones((1, len(bars)))
    batches = chain([each_once], times_drawn(bars, held_for))
    statistics = _statistics(series, batches, bars_per_year)
    low, high = np.apply_along_axis(interval, 0, statistics[1:])
    return np.stack([statistics[0], low, high], axis=1)


def _statistics(
    series: np.ndarray, batches: Iterable[np.ndarray], bars_per_year: float
) -> np.ndarray:
    """(draws, 2 + benchmarks, strategies): return, Sharpe ratio, and each yearly excess return.

    Args:
        series: (1 + benchmarks, strategies, bars), the net returns and their excess over each.
        batches: Each (draws, bars): how often a bar is in a draw.
        bars_per_year: For the yearly figures.
    """
    net = series[0]
    bars = net.shape[1]
    growth = np.log(np.maximum(1 + net, np.finfo(float).tiny))  # A total loss has no logarithm.
    # From the median, a return that never varies has a variance of exactly 0.
    median = np.median(net, axis=1)
    centred = net - median[:, None]
    terms = np.array([growth, centred, centred**2, *series[1:]])
    means = np.concatenate([np.tensordot(weights, terms, (1, 2)) for weights in batches]) / bars
    mean_growth, mean, mean_square, *excesses = means.swapaxes(0, 1)

    total = 100 * np.expm1(bars * mean_growth)
    variance = np.maximum(mean_square - mean**2, 0) * bars / max(bars - 1, 1)
    sharpe = _yearly_ratio(median + mean, np.sqrt(variance), bars_per_year)
    return np.stack([total, sharpe, *(100 * bars_per_year * one for one in excesses)], axis=1)


def _yearly_ratio(mean: np.ndarray, deviation: np.ndarray, bars_per_year: float) -> np.ndarray:
    deviation = np.where(deviation > 1e-12, deviation, np.nan)
    return np.asarray(mean / deviation * bars_per_year**0.5)


def _columns(statistic: np.ndarray, name: str, short_name: str) -> dict[str, Any]:
    """The column of a statistic, and beside it that of its interval, as text."""
    estimate, low, high = statistic
    intervals = list(map(_interval_in_words, low, high))
    return {name: estimate, f"95% interval of {short_name}": intervals}


def _interval_in_words(low: float, high: float) -> str | None:
    if not low < high:
        return None
    decimals = 2 if high - low < 10 else 1
    return f"{low:z,.{decimals}f} to {high:z,.{decimals}f}"


def _deviation(returns: np.ndarray) -> np.ndarray:
    return np.asarray(returns.std(axis=-1, ddof=min(returns.shape[-1] - 1, 1)))


def _break_even(excess: pd.DataFrame) -> float:
    """The cost of a trade, in basis points, that would use up the excess return before costs."""
    sums = excess.sum()
    before_costs = sums["net"] + sums["cost"]
    if min(before_costs, sums["traded"]) > 0:
        return float(before_costs / sums["traded"] / BASIS_POINT)
    return np.nan
