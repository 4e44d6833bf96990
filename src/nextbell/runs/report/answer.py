"""A run's result in plain words, for the top of its page, the terminal and a notebook."""

from nextbell.core.text import day
from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.experiment.result import Result
from nextbell.targets.tables import columns_of

SHOWN = 5  # Tickers at each end of a ranking.


def answer(result: Result) -> list[str]:
    """What was forecast, how it did against the naive rules, and the next forecast."""
    lines = [question(result), *chosen(result), margin(result), next_forecast(result)]
    return list(filter(None, lines))


def chain(result: Result) -> str:
    """The option of each stage that took part, as one would type it. Empty without options."""
    options = result.options
    fitted = result.fitted
    if "model" not in options or fitted is None:
        return ""
    inputs = fitted.inputs_
    names = list(inputs.feature_sets)
    options["features"] = names[0] if len(names) == 1 else f"[{','.join(names)}]"
    took_part = {
        "denoiser": inputs.denoiser_,
        "features": names,
        "cross_section": inputs.cross_section,
        "scaler": inputs.scaler_.given_,
        "feature_selector": inputs.selector_,
        "row_filter": fitted.row_filter,
        "model": True,
        "tuner": result.searches,
        "target": True,
    }
    stages = [f"{key}={options[key]}" for key in took_part if took_part[key] and key in options]
    return f"Chain: {' '.join(stages)}"


def headline(result: Result) -> str:
    """The verdict in a few words, for the heading of a run's page."""
    if result.lookahead:
        return "No verdict: this run looks ahead"
    if result.withheld:
        return "No verdict: this result cannot be trusted"
    if result.scores.skill:
        return "The model beat every naive rule"
    return "The model did not beat every naive rule"


def question(result: Result) -> str:
    """What was forecast, on which data, and over which dates."""
    table = result.predictions
    dates = table["date"]
    stocks = f" ({table['ticker'].nunique():,} stocks)" if "ticker" in table else ""
    return (
        f"The model forecasts {result.target.question}. It was tested on {result.dataset}{stocks}, "
        f"with {len(table):,} forecasts from {day(dates.iloc[0])} to {day(dates.iloc[-1])}."
    )


def tested_losses(result: Result) -> str:
    """For a target with several losses, a sentence on what beating a rule takes; else nothing."""
    dates = result.predictions["date"]
    first_day = result.predictions[dates == dates.iloc[0]]  # Enough to learn the losses' names.
    losses = result.target.daily_losses(columns_of(first_day))
    if len(losses) < 2:
        return ""
    names = " and in ".join(name.replace("_", " ") for name in losses)
    return f"A rule must be beaten in {names}, and p is the largest."


def chosen(result: Result) -> list[str]:
    """A sentence on what the run's search chose, if it had one."""
    return [search.sentence() for search in result.searches[-1:]]


def hardest_baseline(result: Result) -> str:
    """The baseline that the verdict names: the one against which the p-value is largest."""
    comparisons = result.scores.comparisons
    return max(comparisons, key=comparisons.__getitem__)


def margin(result: Result) -> str:
    """The headline metric with its interval, and how it stands to the verdict's baseline."""
    scores = result.scores
    key = result.target.headline
    sign = 1 if result.target.higher_is_better else -1
    hardest = hardest_baseline(result)
    naive = scores.baselines[hardest][key]
    ours = scores.model[key]
    low, high = scores.intervals.get(key, (ours, ours))
    gain = sign * (ours - naive)
    if gain == 0:
        standing = "level with it"
    elif gain > 0:
        standing = f"ahead by {gain:.2g}"
        if not scores.skill and scores.p_value >= LEVEL:
            standing += ", which could be chance"
    else:
        standing = f"behind by {abs(gain):.2g}"
    return (
        f"{result.target.explain(key).title}: {ours:.4g} (95% interval {low:.3g} to {high:.3g}). "
        f"The hardest naive rule to beat, {hardest.replace('_', ' ')}, has {naive:.4g}, "
        f"so the model is {standing}."
    )


def next_forecast(result: Result) -> str:
    """The latest forecast whose outcome is still open; for a universe, both ends of its order."""
    pending = result.pending
    if pending.empty or result.lookahead:
        return ""
    if pending["date"].max() < result.predictions["date"].max():
        return ""  # These outcomes will never come.
    latest = pending[pending["date"] == pending["date"].max()]
    first = latest.iloc[0]
    opening = f"After {day(first['date'])}, the forecast for {day(first['target_date'])}"
    if "ticker" not in latest:
        return f"{opening} is {result.target.in_words(first.to_dict())}."
    order = latest.sort_values("rank")["ticker"]
    count = min(SHOWN, max(1, len(order) // 2))
    return (
        f"{opening} is highest for {', '.join(order[:count])}, and lowest for "
        f"{', '.join(order[::-1][:count])}, of {len(order):,} stocks."
    )
