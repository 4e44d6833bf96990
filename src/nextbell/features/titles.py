"""Readable names for the columns of nextbell's feature sets."""

import re
from collections.abc import Container

# By the name without its number of bars, which is added in words where there is one.
_INDICATORS = {
    "return": "Last return", "gain": "Last gain", "volume": "Volume", "open": "Open",
    "high": "High", "low": "Low", "close": "Close", "volatility": "Volatility",
    "skew": "Skew of returns", "max": "Maximum", "min": "Minimum", "illiquidity": "Illiquidity",
    "sma": "Moving average", "wma": "Weighted average", "ema": "Exponential average",
    "dema": "Double exponential average", "tema": "Triple exponential average",
    "t3": "Tillson's average", "kama": "Kaufman's adaptive average", "trima": "Triangular average",
    "mama": "MESA adaptive average", "mama_following": "MESA following average",
    "tsf": "Trend line's forecast", "linearreg_slope": "Trend line's slope",
    "midprice": "Middle of the recent range", "medprice": "Middle of the bar",
    "typprice": "Typical price", "wclprice": "Weighted close", "sar": "Parabolic stop and reverse",
    "bbands_upper": "Upper Bollinger band", "bbands_middle": "Middle Bollinger band",
    "bbands_lower": "Lower Bollinger band", "bollinger_upper": "Upper Bollinger band",
    "bollinger_lower": "Lower Bollinger band", "ad": "Accumulation and distribution",
    "adosc": "Chaikin oscillator", "obv": "On-balance volume", "mfi": "Money flow index",
    "adx": "Trend strength (ADX)", "adxr": "Smoothed trend strength",
    "dx": "Directional movement", "plus_di": "Upward movement", "minus_di": "Downward movement",
    "cci": "Commodity channel index", "ultosc": "Ultimate oscillator", "willr": "Williams %R",
    "apo": "Absolute price oscillator", "ppo": "Percentage price oscillator", "mom": "Momentum",
    "roc": "Rate of change", "rsi": "Relative strength (RSI)", "cmo": "Chande's momentum",
    "aroon_up": "Nearness of the last high", "aroon_down": "Nearness of the last low",
    "aroonosc": "Aroon oscillator", "bop": "Balance of power", "macd": "MACD",
    "macd_signal": "MACD's signal line", "macd_histogram": "MACD less its signal",
    "stoch_k": "Stochastic %K", "stoch_d": "Stochastic %D", "stochastic_k": "Stochastic %K",
    "stochrsi_k": "Stochastic RSI %K", "stochrsi_d": "Stochastic RSI %D", "trix": "TRIX",
    "natr": "Average true range", "trange": "True range",
    "denoised": "Denoised close", "denoised_return": "Return of the denoised close",
    "denoised_gap": "Close less the denoised close", "overnight": "Overnight return",
    "daytime": "Daytime return", "range": "Range", "activity": "Volume against its year",
    "volume_against": "Volume against its mean", "close_against": "Close against its mean",
    "below_high": "Distance below the high", "text": "Posts", "has_posts": "Any posts",
}  # fmt: skip
_ALPHA158 = {
    "KMID": "Body", "KMID2": "Body's share of the range", "KLEN": "Range", "KUP": "Upper wick",
    "KUP2": "Upper wick's share", "KLOW": "Lower wick", "KLOW2": "Lower wick's share",
    "KSFT": "Close less the bar's middle", "KSFT2": "Close's place in the bar", "OPEN0": "Open",
    "HIGH0": "High", "LOW0": "Low", "VWAP0": "Typical price", "ROC": "Earlier close",
    "MA": "Moving average", "STD": "Spread of closes", "BETA": "Trend line's slope",
    "RSQR": "Trend line's fit", "RESI": "Close less its trend line", "MAX": "Highest high",
    "MIN": "Lowest low", "QTLU": "Upper fifth of closes", "QTLD": "Lower fifth of closes",
    "RANK": "Rank of the close", "RSV": "Close's place in the range", "IMAX": "Date of the high",
    "IMIN": "Date of the low", "IMXD": "High's date less the low's",
    "CORR": "Price with volume", "CORD": "Returns with volume changes", "CNTP": "Share of rises",
    "CNTN": "Share of falls", "CNTD": "Rises less falls", "SUMP": "Gains' share of moves",
    "SUMN": "Losses' share of moves", "SUMD": "Gains less losses", "VMA": "Mean volume",
    "VSTD": "Spread of volume", "WVMA": "Spread of traded moves", "VSUMP": "Volume's rises",
    "VSUMN": "Volume's falls", "VSUMD": "Volume's rises less falls",
}  # fmt: skip
_PATTERNS = {
    r"return_lag_0": "Last return",
    r"return_lag_1": "Return 1 bar before",
    r"return_lag_(\d+)": r"Return \1 bars before",
    r"close_lag_(\d+)": r"Close \1 bars before",
    r"momentum_(\d+)w": r"\1-week return",
    r"momentum_(\d+)m": r"\1-month return",
    r"mean_(overnight|daytime)_(\d+)": r"Mean \1 return, \2 bars",
    r"(\w+_volatility|\w+_return|mean_range)_(\d+)": r"\1, \2 bars",
    r"(\w+)_news": r"\1: move since our close",
    r"(\w+)_move": r"\1: last return",
    r"(\w+)_finish": r"\1: close's place in its range",
}


def readable(name: str, given: Container[str] = ()) -> str:
    """A feature's name in words, as in `Relative strength (RSI), 14 bars` for `rsi_14`.

    A name that is not nextbell's own only has its underscores replaced. One that the user has
    `given` stays as it is, since their `mom` need not be nextbell's momentum.
    """
    if name in given:
        return name
    titles = _INDICATORS | _ALPHA158
    if name in titles:
        return titles[name]
    for pattern, words in _PATTERNS.items():
        match = re.fullmatch(pattern, name)
        if match:
            text = match.expand(words).replace("_", " ")
            return text[0].upper() + text[1:]
    stem = re.fullmatch(r"(.+?)_?(\d+)", name)
    if stem and stem[1] in titles and stem[1] != "text":
        return f"{titles[stem[1]]}, {stem[2]} bars"
    return name.replace("_", " ")
