"""Which bars are quotes, and the level at which a run sees the adjusted ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.data.datasets.splice import Scale
from nextbell.data.market import Market
from nextbell.data.quotes import on_tick, quotes_like
from nextbell.data.readers.prices.one_ticker import PriceFile
from nextbell.data.tickers import is_chinese, is_chinese_fund
from nextbell.data.universe import Universe

UNROUNDED = 0.2  # With this share of closes between two ticks, the prices are adjusted.


def checked_by_ticks(files: Mapping[str, PriceFile]) -> dict[str, PriceFile]:
    """`files`, with what their closes' decimals tell of their quotes.

    Quotes in mainland China are whole ticks, so other closes there are adjusted. Anywhere, adjusted
    closes that end in whole ticks are adjusted up to their last bar, and are quotes there.
    """
    whole = {}
    for ticker, file in files.items():
        quotes = file.quotes
        unknown = quotes is not None and not quotes["known"].any()
        if unknown or (is_chinese(ticker) and _are_as_written(file)):
            closes = _quotes_of(file)["close"].to_numpy()
            whole[ticker] = on_tick(closes, 0.001 if is_chinese_fund(ticker) else 0.01)
    if not whole or np.concatenate(list(whole.values())).mean() > 1 - UNROUNDED:
        return dict(files)
    end_as_quoted = np.mean([flags[-1] for flags in whole.values()]) > 0.5
    checked = dict(files)
    for ticker, flags in whole.items():
        known = np.logical_and.accumulate(flags[::-1])[::-1] & end_as_quoted
        quotes = _quotes_of(files[ticker]).assign(known=known)
        checked[ticker] = replace(files[ticker], quotes=quotes)
    return checked


def _quotes_of(file: PriceFile) -> pd.DataFrame:
    return quotes_like(file.bars) if file.quotes is None else file.quotes.loc[file.bars.index]


def _are_as_written(file: PriceFile) -> bool:
    """Whether the closes are taken for quotes just as the file has them."""
    if file.quotes is None or file.plain_close is None:
        return file.quotes is None
    return bool(file.quotes["known"].all() and np.allclose(file.quotes["close"], file.plain_close))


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
