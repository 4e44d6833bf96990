"""How a stock tends to trade, and how the market's state bears on it, for ranking many stocks."""

from nextbell.features.candles import MOVES
from nextbell.features.formulas.feature_set import FixedFormulas

_RETURN = MOVES["return"]
_OVERNIGHT = MOVES["overnight"]
_RANGE = MOVES["range"]
_MARKET = f"CSMean({_RETURN})"
_EXCESS = f"({_RETURN} - {_MARKET})"
_VOLUME = "Log($volume)"
_SURGE = f"({_VOLUME} - Mean({_VOLUME}, 60))"
_USUAL_RANGE = f"Mean({_RANGE}, 60)"

RISK = {
    **{f"beta_{n}": f"Cov({_RETURN}, {_MARKET}, {n}) / Var({_MARKET}, {n})" for n in (60, 250)},
    "excess_volatility": f"Std({_EXCESS}, 20)",
    "excess_skew": f"Skew({_EXCESS}, 60)",
    "range_volatility": f"Std({_RANGE}, 20)",
    "overnight_size": f"Mean(Abs({_OVERNIGHT}), 20)",
    "upper_wick": "Mean(Log($high / Greater($open, $close)), 20)",
    "lower_wick": "Mean(Log(Less($open, $close) / $low), 20)",
}
RETURNS_BY_KIND_OF_DAY = {
    **{f"return_by_volume_{n}": f"Mean({_EXCESS} * {_SURGE}, {n})" for n in (5, 20, 120)},
    "return_on_low_volume": f"Mean({_EXCESS} * ({_SURGE} < 0), 120)",
    "return_on_high_volume": f"Mean({_EXCESS} * ({_SURGE} > 0.5), 20)",
    "return_on_calm_days": f"Mean({_EXCESS} * ({_RANGE} < {_USUAL_RANGE}), 160)",
    "return_on_wild_days": f"Mean({_EXCESS} * ({_RANGE} > {_USUAL_RANGE}), 20)",
    "overnight_after_volume": f"Mean({_OVERNIGHT} * Ref({_SURGE}, 1), 20)",
    "daytime_after_volume": f"Mean({MOVES['daytime']} * Ref({_SURGE}, 1), 20)",
}
PERSISTENCE = {
    **{f"momentum_{n}": f"Ref(Mean({_RETURN}, {n}), 20)" for n in (100, 230)},
    **{f"days_ahead_{n}": f"Mean({_EXCESS} > 0, {n})" for n in (60, 250)},
    "steady_momentum": f"Mean({_EXCESS}, 250) / Std({_EXCESS}, 250)",
    "overnight_momentum": f"Mean({_OVERNIGHT}, 120)",
    "autocorrelation": f"Corr({_EXCESS}, Ref({_EXCESS}, 1), 60)",
    "lag_behind_market": f"Cov({_EXCESS}, Ref({_MARKET}, 1), 60)",
    # These windows hold the coming week of a year ago, whether a year has 243 bars or 252.
    "return_a_year_ago": f"Ref(Mean({_RETURN}, 20), 230)",
    "volume_a_year_ago": f"Ref(Mean({_SURGE}, 15), 235)",
}

# Each state is about a standard score, and the same for all stocks of a date.
STATES = {
    **{
        f"market_{n}": f"Mean({_MARKET}, {n}) * Sqrt({n} / Mean(Power({_MARKET}, 2), 60))"
        for n in (1, 5, 20)
    },
    "market_volume": f"3 * CSMean(Mean({_VOLUME}, 5) - Mean({_VOLUME}, 120))",
}
STYLES = {"volatility": f"Std({_RETURN}, 60)", "last_week": f"Mean({_RETURN}, 5)"}
STYLES_BY_STATE = {
    f"{style}_by_{state}": f"(CSRank({exposure}) - 0.5) * Greater(Less({level}, 2), -2)"
    for style, exposure in STYLES.items()
    for state, level in STATES.items()
}


class Habits(FixedFormulas):
    """A stock's kind of risk, the kinds of day on which it gains, and how its moves persist.

    A young stock's windows hold the bars that it has.

    Args:
        compared: Whether `cross_section` ranks or standardises these numbers within each day.
    """

    expressions = RISK | RETURNS_BY_KIND_OF_DAY | PERSISTENCE
    warmup = 20


class MarketState(FixedFormulas):
    """A stock's rank in volatility and in last week's return, times each state of the market.

    The states are the market's return over 1, 5 and 20 bars, and its volume. With these products a
    model can learn that a style pays after a rise and not after a fall.

    Args:
        compared: Whether `cross_section` applies. Ranks would keep only each state's sign.
    """

    expressions = STYLES_BY_STATE
    warmup = 20
