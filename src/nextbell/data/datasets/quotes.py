"""Which bars are quotes, and the level at which a run sees the adjusted ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.findings import Code, Finding
from nextbell.data.market import PRICES, Market
from nextbell.data.quotes import on_tick, quotes_like
from nextbell.data.readers.prices.price_file import PriceFile
from nextbell.data.tickers import is_chinese, is_chinese_fund
from nextbell.data.universe import Universe

COMPARED = 20  # How many of the last shared bars must agree.
SMALLEST_SPLIT = 0.03  # A log ratio. A stock dividend of 5% is one, and a restated volume is not.


@dataclass(frozen=True)
class Scale:
    """What one copy's prices and volume are multiplied by to match another's."""

    prices: float = 1.0
    volume: float = 1.0

    def applied_to(self, bars: pd.DataFrame) -> pd.DataFrame:
        """`bars` at this scale. Of a user's own columns, only a VWAP is a price."""
        vwaps = [name for name in bars if str(name).casefold() == "vwap"]
        factors = dict.fromkeys([*PRICES, *vwaps], self.prices) | {"volume": self.volume}
        return bars.assign(**{k: bars[k] * f for k, f in factors.items() if k in bars and f != 1})


def scale_between(bars: pd.DataFrame, later: pd.DataFrame) -> Scale | None:
    """The scale that makes `later` match `bars` at their last shared close.

    Returns:
        None if the two share no date, or move differently on the dates that they share.
    """
    shared = bars.index.intersection(later.index)[-COMPARED:]
    ratios = (bars["close"][shared] / later["close"][shared]).to_numpy()
    if not len(shared) or (len(shared) > 1 and np.median(np.abs(np.diff(np.log(ratios)))) > 1e-3):
        return None
    prices = float(ratios[-1])
    if "volume" not in bars or "volume" not in later:
        return Scale(prices)
    # A dividend rescales the prices alone, so the volumes themselves show how much was a split.
    volume = float((bars["volume"][shared] / later["volume"][shared]).median())
    opposed = volume > 0 and np.log(volume) * np.log(prices) < 0
    split = opposed and min(abs(np.log(volume)), abs(np.log(prices))) > SMALLEST_SPLIT
    exactly_opposed = np.isclose(volume * prices, 1, rtol=1e-6) and opposed
    return Scale(prices, volume if split or exactly_opposed else 1.0)


def extend(bars: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """`bars`, and then those of `later` that follow them, with the scale and columns of `bars`."""
    scale = scale_between(bars, later)
    if scale is None:
        raise UserError(
            f"The newer prices do not continue the ones that end on {bars.index[-1]:%Y-%m-%d}: "
            "they share no dates, or move differently on them. Give a file of the whole history."
        )
    added = later[later.index > bars.index[-1]].reindex(columns=bars.columns)
    return pd.concat([bars, scale.applied_to(added)])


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
    figures = []
    for bars in tables:
        close = bars["close"].to_numpy()
        top = np.fmax.reduce(bars["high"].to_numpy()) if "high" in bars else np.nan
        # A quoted price may well peak or end at a round number, but then it is in whole cents.
        if len(close) >= SHORTEST and (len(tables) > 2 or (close.round(2) != close).mean() > 0.8):
            figures.append([close[0], close.max(), top, close.mean(), close[-1]])
    for unit in (1, 100) if figures else ():
        first, *others = np.isclose(np.transpose(figures), unit, rtol=2e-5, atol=0)
        shares = np.mean(others & ~first, axis=1)
        # Cut to a span, only some keep their maximum, but none is above it.
        capped = np.nanmax(np.array(figures)[:, 1]) <= unit * (1 + 2e-5)
        if shares.max() > 0.5 or (capped and shares[:2].max() > 0.1):
            return [LEVELS_HOLD_FUTURE]
    return []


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
