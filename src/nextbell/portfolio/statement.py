"""What a backtest gives: its returns, positions and trades, its tables and its warnings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import listing
from nextbell.data.calendars import bars_per_year
from nextbell.data.quotes import HOW_TO_GIVE
from nextbell.portfolio import attribution, performance
from nextbell.portfolio.costs import BASIS_POINT
from nextbell.portfolio.engine import Ledger, Replay
from nextbell.portfolio.performance import STRESS, label
from nextbell.portfolio.policy import Policy

CASH = "cash"
CAPITALS = (0.1, 1, 10, 100)  # The multiples of the capital at which the first strategy is shown.
WARNING = "In the backtest, "  # Each warning begins so.
PRICES_ALONE = (
    "Against the index's own prices, which published results often use. Any dividends that they "
    "leave out flatter these leads."
)


@dataclass(frozen=True)
class Leader:
    """The first strategy of a backtest.

    Attributes:
        against: The column of returns that it is measured against; `cash`, or None for the last.
        turnover: Its purchases and sales in a year, as a multiple of its wealth.
    """

    against: str | None = None
    turnover: float | None = None


@dataclass(frozen=True)
class Trading:
    """The outcome of a backtest.

    Attributes:
        returns: Each strategy's net return from close to close, indexed by `date`. The first
            column is the leading strategy. An index follows the strategies, as `benchmark`. None
            where nothing could be traded.
        diagnostics: The tables and figures for the report.
        warnings: What a reader must know before trusting them.
        positions: `date`, `strategy`, `ticker` and `weight`, after that date's fills. With a
            capital, `shares` too.
        trades: A row for each fill, at the quoted price, with its costs.
        leader: What the tables of a sweep need to know of the first strategy.
    """

    returns: pd.DataFrame | None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    positions: pd.DataFrame | None = None
    trades: pd.DataFrame | None = None
    leader: Leader = field(default_factory=Leader)


def of(replay: Replay, policies: Mapping[str, Policy], capital: float | None) -> Trading:
    """Take each policy through the replay. Without an index, the last is the benchmark."""
    tape, index = replay.venue.tape, replay.venue.benchmark
    ledgers = {name: replay.run(policy, capital or 1.0) for name, policy in policies.items()}
    bars = {name: ledger.bars for name, ledger in ledgers.items()}
    first, *_, last = policies
    benchmarks = {last: ""}
    if index:
        returns = index.returns(tape, replay.days)
        bars |= {
            name: (0 * bars[last]).assign(net=net, positions=1) for name, net in returns.items()
        }
        benchmarks = dict(zip(returns, (index.in_words(), PRICES_ALONE), strict=False))
    neutral = [name for name, policy in policies.items() if policy.market_neutral]
    neutral = [] if tape.universe.single else neutral
    stressed = performance.at_stress(bars) if replay.delisting_return is None else None
    yearly = bars_per_year(tape.dates)
    held_for = int(max(replay.signals.horizon, np.median(np.diff(list(replay.decisions)))))
    note = f"{_costs_in_words(replay, capital)} {_fills_in_words(replay)}"
    diagnostics = performance.summary(bars, benchmarks, neutral, yearly, held_for, note, stressed)
    benchmark = next(iter(benchmarks))
    if capital:
        sized = {
            size: ledgers[first] if size == capital else replay.run(policies[first], size)
            for size in (capital * multiple for multiple in CAPITALS)
        }
        rival = 0.0 if first in neutral else bars[benchmark]["net"]
        diagnostics.append(performance.by_capital(first, sized, rival, yearly))
    if len(tape.tickers) > 1:
        # An index without weights cannot be split, so equal weights stand in for it.
        against, weights = last, ledgers[last].weights
        if index and index.weights is not None:
            against, weights = benchmark, index.weights[replay.days]
        judged = {name: name not in neutral for name in ledgers if name != against}
        active = {name: ledgers[name].weights - weights * long for name, long in judged.items()}
        extras = {name: bars[name] - bars[against] * long for name, long in judged.items()}
        parts = attribution.sources(tape, replay.days, active)
        diagnostics.append(performance.by_source(parts, extras, against, yearly))
        diagnostics += performance.holdings(ledgers, tape.tickers)
    return Trading(
        pd.DataFrame({name: table["net"] for name, table in bars.items()}),
        diagnostics,
        (*_on_quotes(replay), *_on_delistings(replay, ledgers, stressed), *_on_policies(ledgers)),
        _by_date(replay, {name: _positions(replay, book) for name, book in ledgers.items()}),
        _by_date(replay, {name: _trades(replay, book) for name, book in ledgers.items()}),
        Leader(CASH if first in neutral else benchmark, bars[first]["traded"].mean() * yearly),
    )


def _positions(replay: Replay, ledger: Ledger) -> pd.DataFrame:
    rows, instruments = held = ledger.shares.nonzero()
    columns = {"day": rows + replay.days.start, "instrument": instruments}
    columns["weight"] = ledger.weights[held]
    return pd.DataFrame(columns | ({"shares": ledger.shares[held]} if replay.venue.lots else {}))


def _trades(replay: Replay, ledger: Ledger) -> pd.DataFrame:
    trades = ledger.trades
    if replay.venue.lots:
        return trades
    ratios = replay.venue.tape.ratios[trades["day"], trades["instrument"]]
    trades = trades.assign(shares=trades["shares"] / ratios, price=trades["price"] * ratios)
    return trades.drop(columns=["ordered", "tax"])


def _by_date(replay: Replay, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The strategies' tables as one, with dates and tickers in place of their numbers."""
    tape = replay.venue.tape
    numbered = [table.assign(strategy=i) for i, table in enumerate(tables.values())]
    table = pd.concat(numbered).sort_values("day", kind="stable", ignore_index=True)
    keys = {
        "date": tape.dates[table.pop("day")],
        "strategy": pd.Categorical.from_codes(table.pop("strategy"), list(tables)),
        "ticker": pd.Categorical.from_codes(table.pop("instrument"), tape.tickers),
    }
    return pd.DataFrame(keys).join(table)


def _costs_in_words(replay: Replay, capital: float | None) -> str:
    costs, venue = replay.venue.costs, replay.venue
    buying, selling = (rate / BASIS_POINT for rate in costs.rates(replay.days[-1]))
    extras = "slippage and the last day's taxes" if costs.taxes.any() else "slippage"
    words = (
        f"With {extras}, buying costs {buying:g} basis points and selling {selling:g}. A short "
        f"position costs {costs.borrowing / BASIS_POINT:g} a year."
    )
    if not capital:
        return words
    words += f" A capital of {capital:,.0f} is traded in whole lots"
    words += f", for a fee of at least {costs.min_fee:g}." if costs.min_fee else "."
    if np.isnan(venue.tape.volumes[replay.days.start :]).all():
        return f"{words} The data has no volumes, so orders have no impact and no cap."
    return (
        f"{words} An order also pays for its impact, and takes at most "
        f"{100 * venue.participation:g}% of a bar's volume."
    )


def _fills_in_words(replay: Replay) -> str:
    if delay := replay.signals.delay:
        when = "the next close" if delay == 1 else f"the close {delay} bars after the forecast"
        return f"Orders are filled at {when}."
    opens, closes = ((at.can_buy | at.can_sell)[replay.days].sum() for at in replay.sessions)
    return (
        "Orders are filled at the next open where the past shows it to be a real price "
        f"({opens / closes:.0%} of bars), and else at that bar's close."
    )


def _on_quotes(replay: Replay) -> list[str]:
    tape, days = replay.venue.tape, replay.days
    if not replay.venue.lots:
        return []
    lacking = (tape.trading & tape.members & ~tape.universe.has_quote)[days].any(axis=0)
    if not lacking.any():
        return []
    return [
        f"{WARNING}the lots of {listing(tape.tickers[lacking], 3)} are bought at adjusted prices "
        f"where their quotes are not known, so sizes and impact are not as they were. {HOW_TO_GIVE}"
    ]


def _on_delistings(
    replay: Replay, ledgers: Mapping[str, Ledger], stressed: pd.Series | None
) -> list[str]:
    trades = pd.concat([ledger.trades for ledger in ledgers.values()], ignore_index=True)
    gone = trades["instrument"][replay.are_for_good(trades)].nunique()
    words = (
        f"{WARNING}the bars of {gone:,} of the stocks held end for good, and they leave at "
        f"a return of {replay.delisting_return or 0:.0%} on the last price."
    )
    if stressed is None:
        return [words] if gone and replay.delisting_return is not None else []
    plain = {name: 100 * ((1 + book.bars["net"]).prod() - 1) for name, book in ledgers.items()}
    changes = ", ".join(
        f"{label(name)} {stressed[name]:+.1f}% instead of {value:+.1f}%"
        for name, value in plain.items()
    )
    return [
        f"{words} The true return is not known. At {STRESS:.0%}, the net returns would be: "
        f"{changes}. backtest.delisting_return sets it."
    ]


def _on_policies(ledgers: Mapping[str, Ledger]) -> list[str]:
    return [
        f"{WARNING}{label(name)} kept its holdings on {len(unsolved):,} "
        f"{'date' if len(unsolved) == 1 else 'dates'}, first on {min(unsolved):%Y-%m-%d}: "
        f"{Counter(unsolved.values()).most_common(1)[0][0]}"
        for name, ledger in ledgers.items()
        if (unsolved := ledger.unsolved)
    ]
