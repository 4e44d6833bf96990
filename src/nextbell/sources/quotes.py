"""Which bars are quotes, and the level at which a run sees the adjusted ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from nextbell.data.labels import is_chinese, is_chinese_fund
from nextbell.data.market import Market
from nextbell.data.quotes import on_tick, quotes_like
from nextbell.data.universe import Universe
from nextbell.readers.prices import PriceFile
from nextbell.sources.splice import Scale

UNROUNDED = 0.2  # With this share of closes between two ticks, the prices are adjusted.


def quoted_at_last_bars(prices: PriceFile, bars: int) -> PriceFile:
    """Prices that are adjusted up to their last bar: so many `bars` at their end are quotes."""
    known = np.arange(len(prices.bars)) >= len(prices.bars) - bars
    return replace(prices, quotes=quotes_like(prices.bars, known))


def checked_by_ticks(files: Mapping[str, PriceFile]) -> dict[str, PriceFile]:
    """`files`, with what their closes' decimals tell of their quotes.

    Quotes in mainland China are whole ticks, so other closes there are adjusted. Anywhere, adjusted
    closes that end in whole ticks are adjusted up to their last bar, and are quotes there.
    """
    whole = {
        ticker: on_tick(file.bars["close"].to_numpy(), 0.001 if is_chinese_fund(ticker) else 0.01)
        for ticker, file in files.items()
        if (is_chinese(ticker) if file.quotes is None else not file.quotes["known"].any())
    }
    if not whole or np.concatenate(list(whole.values())).mean() > 1 - UNROUNDED:
        return dict(files)
    end_as_quoted = np.mean([flags[-1] for flags in whole.values()]) > 0.5
    checked = dict(files)
    for ticker, flags in whole.items():
        last_whole = np.logical_and.accumulate(flags[::-1]).sum()
        checked[ticker] = quoted_at_last_bars(files[ticker], last_whole if end_as_quoted else 0)
    return checked


def at_first_quotes(universe: Universe, tickers: Collection[str] | None = None) -> Universe:
    """With each stock's bars, or those of `tickers`, at the level of its first known quote.

    A vendor's level depends on later splits and dividends. This one was known on every later day.
    """
    if universe.is_as_quoted:
        return universe
    places = {ticker: place for place, ticker in enumerate(universe.tickers)}
    volumes = universe.traded_volumes() / universe.table("volume").to_numpy()

    def rescaled(market: Market) -> Market:
        place = places[market.name]
        days = np.flatnonzero(universe.has_quote[:, place])
        if not len(days) or (tickers is not None and market.name not in tickers):
            return market
        of_volumes = volumes[days, place]
        of_volumes = of_volumes[np.isfinite(of_volumes)]
        scale = Scale(
            universe.quote_ratios[days[0], place], of_volumes[0] if len(of_volumes) else 1
        )
        if scale == Scale():
            return market
        return replace(market, bars=scale.applied_to(market.bars), quotes=market.quote_table())

    return universe.with_markets(rescaled)
