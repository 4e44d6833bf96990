"""The level of a dataset's prices: which are quotes, and at which level a run sees the others."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.core.findings import Code, Finding
from nextbell.data.market import Market, columns_of, frame_of, on_dates, quotes_like
from nextbell.data.quotes import Scale, on_tick
from nextbell.data.readers.prices.price_file import PriceFile
from nextbell.data.tickers import is_chinese, is_chinese_fund
from nextbell.data.universe import Universe

LEVELS_HOLD_FUTURE = Finding(
    "The prices seem to be divided by their own maximum, mean or last value, so their levels hold "
    "the future. Returns are not affected. A run that reads levels gets no verdict: use the prices "
    "as they were quoted.",
    Code.LEVELS_HOLD_FUTURE,
)
SHORTEST = 20  # Fewer bars may have a round maximum by chance.


def scaled_with_hindsight(tables: Collection[pd.DataFrame]) -> list[str]:
    """The warning, if most instruments' maximum, mean or last close is 1 or 100.

    A first close of that size is harmless, even where it is the maximum too.
    """
    by_instrument = []
    for bars in tables:
        columns = columns_of(bars)
        close = columns["close"]
        top = np.fmax.reduce(columns["high"]) if "high" in columns else np.nan
        # A quoted price may well peak or end at a round number, but then it is in whole cents.
        if len(close) >= SHORTEST and (len(tables) > 2 or (close.round(2) != close).mean() > 0.8):
            by_instrument.append([close[0], close.max(), top, close.mean(), close[-1]])
    if not by_instrument:
        return []
    figures = np.transpose(by_instrument)
    for unit in (1, 100):
        first, *others = np.isclose(figures, unit, rtol=2e-5, atol=0)
        shares = np.mean(others & ~first, axis=1)
        # Cut to a span, only some keep their maximum, but none is above it.
        capped = np.nanmax(figures[1]) <= unit * (1 + 2e-5)
        if shares.max() > 0.5 or (capped and shares[:2].max() > 0.1):
            return [LEVELS_HOLD_FUTURE]
    return []


UNROUNDED = 0.2  # With this share of closes between two ticks, the prices are adjusted.


def checked_by_ticks(files: Mapping[str, PriceFile]) -> dict[str, PriceFile]:
    """`files`, with what their closes' decimals tell of their quotes.

    Quotes in mainland China are whole ticks, so other closes there are adjusted. Anywhere, adjusted
    closes that end in whole ticks are adjusted up to their last bar, and are quotes there.
    """
    quoted = {}
    whole = {}
    for ticker, file in files.items():
        quotes = file.quotes
        unknown = quotes is not None and not quotes["known"].to_numpy().any()
        if unknown or (is_chinese(ticker) and _are_as_written(file)):
            quoted[ticker] = columns_of(_quotes_of(file))
            closes = quoted[ticker]["close"]
            whole[ticker] = on_tick(closes, 0.001 if is_chinese_fund(ticker) else 0.01)
    if not whole or np.concatenate(list(whole.values())).mean() > 1 - UNROUNDED:
        return dict(files)
    end_as_quoted = np.mean([flags[-1] for flags in whole.values()]) > 0.5
    checked = dict(files)
    for ticker, flags in whole.items():
        known = np.logical_and.accumulate(flags[::-1])[::-1] & end_as_quoted
        quotes = frame_of(quoted[ticker] | {"known": known}, files[ticker].bars.index)
        checked[ticker] = replace(files[ticker], quotes=quotes)
    return checked


def _quotes_of(file: PriceFile) -> pd.DataFrame:
    if file.quotes is None:
        return quotes_like(file.bars)
    return on_dates(file.quotes, file.bars.index)


def _are_as_written(file: PriceFile) -> bool:
    """Whether the closes are taken for quotes just as the file has them."""
    if file.quotes is None or file.plain_close is None:
        return file.quotes is None
    written = file.plain_close.to_numpy()
    same = np.abs(file.quotes["close"].to_numpy() - written) <= 1e-8 + 1e-5 * written
    return bool(same.all() and file.quotes["known"].to_numpy().all())


def at_first_quotes(universe: Universe, tickers: Collection[str] | None = None) -> Universe:
    """With each stock's bars, or those of `tickers`, at the level of its first known quote.

    A vendor's level depends on later splits and dividends. This one was known on every later day.
    """
    if universe.is_as_quoted:
        return universe
    instruments = {ticker: i for i, ticker in enumerate(universe.tickers)}
    volume_ratios = universe.traded_volumes() / universe.table("volume").to_numpy()

    def rescaled(market: Market) -> Market:
        instrument = instruments[market.name]
        days = np.flatnonzero(universe.has_quote[:, instrument])
        if not len(days) or (tickers is not None and market.name not in tickers):
            return market
        own = volume_ratios[days, instrument]
        own = own[np.isfinite(own)]
        scale = Scale(universe.quote_ratios[days[0], instrument], own[0] if len(own) else 1)
        if scale == Scale():
            return market
        return replace(market, bars=scale.applied_to(market.bars), quotes=market.quote_table())

    return universe.with_markets(rescaled)
