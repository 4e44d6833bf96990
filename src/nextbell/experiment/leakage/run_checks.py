"""The quick checks that every run makes of its inputs and its model, with a few cuts each."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import cuts, levels, stages
from nextbell.experiment.leakage.cuts import Dependence
from nextbell.experiment.leakage.stages import MarketStage, RecheckingCache
from nextbell.experiment.loop import Step
from nextbell.forecaster import feature_table
from nextbell.forecaster.chain import Forecaster
from nextbell.targets.base import labels_of

INSTRUMENTS = 3  # Of a universe, the longest are checked.
# A user's stage is also cut at so many consecutive bars, this far past its warm-up, where that is
# cheap. At one cut, a column that holds only the sign of the next move is right by chance in two.
EARLY_CUTS = 12
EARLY_BARS = 250
PANEL_DATES = 250  # That are compared of a feature set which sees all instruments at once.

# A fold's first test dates are forecast again: as many as hold `BATCH_SAMPLES`, within limits.
BATCH_SAMPLES = 2400
FEWEST_BATCH_DATES = 8

SAME_AS_OUTCOME = 0.95  # The rank correlation beyond which a column is the outcome itself.
OUTCOME_SAMPLES = 50_000  # The latest training samples, over which it is taken.
OUTCOME_HORIZONS = (1, 2, 3, 4, 5, 10, 20)  # In bars. The target's own is tried too.

UNTESTABLE = (
    "such an input may hold the future. Put it in the prices as a column and use features=columns, "
    "or compute it from the market that the stage is given"
)
NOT_REPEATABLE = (
    "the {part}'s forecast for a date changes from call to call, or with the earlier dates that "
    "are forecast with it, so it cannot be checked, and `predict` would give another. Make each "
    "forecast from its own sample alone"
)


def check_run(steps: Sequence[Step], universe: Universe) -> Provenance:
    """What a verdict may say of the forecasts that `steps` made on `universe`."""
    last = steps[-1]
    past = universe.known_at(last.fold.cutoff)
    longest = max(steps, key=lambda step: len(step.fold.test_days))
    tested = Rows(universe, longest.forecasts.index.to_numpy())
    return (
        check_inputs(last.fitted, past, universe)
        | levels.check_levels(last.fitted, past)
        | check_model(longest.fitted, tested)
    )


def check_inputs(fitted: Forecaster, past: Universe, universe: Universe) -> Provenance:
    """What a verdict may say of the inputs of a forecaster that saw the `past` of `universe`."""
    longest = universe.markets[_longest_tickers(past)[0]]
    unchecked = stages.outside_in_words(stages.outside_columns(fitted, longest))
    with stages.rechecking(fitted) as caches:
        changed = _changed_by_later_bars(fitted, past, universe)
    withheld = _outcome_among_columns(fitted, past)
    if unchecked and not withheld:
        withheld = UNTESTABLE
    feature_sets = fitted.feature_sets().values()
    found = Provenance(
        lookahead=[f"found in {block}" for block in changed],
        unchecked=unchecked,
        withheld=withheld,
        assumptions=[clause for one in feature_sets for clause in one.assumptions()],
    )
    other_caches = {block: cache for block, cache in caches.items() if block not in changed}
    return _found_by_caches(other_caches) | found


def leaking_blocks(fitted: Forecaster, past: Universe, universe: Universe) -> list[str]:
    """The blocks of inputs whose values for `past` change with the later bars of `universe`."""
    with stages.rechecking(fitted) as caches:
        changed = _changed_by_later_bars(fitted, past, universe)
    return list(dict.fromkeys(changed + stages.depending(caches, Dependence.LATER_SAMPLES)))


def check_model(fitted: Forecaster, tested: Rows) -> Provenance:
    """What a verdict may say of a forecaster that forecast the samples `tested` in one batch.

    A fold's test dates are forecast together, for speed. A date's forecast must be the same
    whichever other dates are forecast with it.
    """
    days = np.unique(tested.days)
    count = BATCH_SAMPLES * len(days) // len(tested)
    days = days[: np.clip(count, FEWEST_BATCH_DATES, cuts.LONGEST_BATCH)]
    rows = tested[tested.days <= days[-1]]
    alone = days[[0, len(days) // 2, -1], None]
    subsets = [days[::2], *alone]

    unscaled = fitted.inputs_.unscaled(rows.universe)
    parts: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "model": lambda positions: fitted.outputs(rows[positions], unscaled)
    }
    if stages.is_plug_in(fitted.target):
        parts["target"] = lambda positions: _numbers(fitted.forecast(rows[positions]))
    with stages.rechecking(fitted) as caches:
        for part, compute in parts.items():
            together = compute(np.arange(len(rows)))
            dependence = cuts.batch_test(compute, together, rows.days, subsets)
            if dependence is Dependence.LATER_SAMPLES:
                return Provenance([f"found in the {part}, which reads later dates of its batch"])
            if dependence is Dependence.OTHER:
                return Provenance(withheld=NOT_REPEATABLE.format(part=part))
    return _found_by_caches({name: one for name, one in caches.items() if name == stages.MODEL})


def _numbers(forecasts: pd.DataFrame) -> np.ndarray:
    return forecasts.select_dtypes("number").to_numpy(float)


def _found_by_caches(caches: dict[str, RecheckingCache]) -> Provenance:
    found = Provenance()
    for name in stages.depending(caches, Dependence.LATER_SAMPLES):
        found |= Provenance([f"found in {name}, which reads later windows of its batch"])
    for name in stages.depending(caches, Dependence.OTHER):
        found |= Provenance(withheld=stages.NOT_REPEATABLE.format(name=name))
    return found


def _changed_by_later_bars(fitted: Forecaster, past: Universe, universe: Universe) -> list[str]:
    blocks = [
        stage.block
        for stage in stages.market_stages(fitted)
        if _market_stage_changes(stage, fitted, past, universe)
    ]
    for block, feature_set in fitted.feature_sets().items():
        own_panel = feature_set.sees_panel and stages.is_plug_in(feature_set)
        if own_panel and _panel_stage_changes(block, fitted, past, universe):
            blocks.append(block)
    return blocks


def _market_stage_changes(
    stage: MarketStage, fitted: Forecaster, past: Universe, universe: Universe
) -> bool:
    for ticker in _longest_tickers(past):
        early = _early_issues(fitted, past.markets[ticker])[:-1] if stage.is_plug_in else ()
        if cuts.history_test(stage.output, universe.markets[ticker], past.issues[-1:], early):
            return True
    return False


def _panel_stage_changes(
    block: str, fitted: Forecaster, past: Universe, universe: Universe
) -> bool:
    """Such a stage is slow, so only the dates near the cuts are computed."""
    transform = fitted.feature_sets()[block].transform_panel

    def output(data: Universe, since: int = 0) -> pd.DataFrame:
        return pd.DataFrame(feature_table.block(block, transform, data, since).values)

    recent = partial(output, since=max(len(past) - PANEL_DATES, 0))
    if cuts.history_test(recent, universe, past.issues[-1:]):
        return True
    *early, end = _early_issues(fitted, past)
    try:
        return bool(cuts.history_test(output, past.known_at(end), (), early))
    except Exception:  # It needs more history.
        return False


def _longest_tickers(universe: Universe) -> list[str]:
    by_length = sorted(universe.markets, key=lambda ticker: -len(universe.markets[ticker]))
    return by_length[:INSTRUMENTS]


def _early_issues(fitted: Forecaster, history: Market | Universe) -> pd.DatetimeIndex:
    """The issue times of the early cuts, and of the bar after them."""
    return history.issues[: fitted.warmup + EARLY_BARS][-(EARLY_CUTS + 1) :]


def _outcome_among_columns(fitted: Forecaster, past: Universe) -> str:
    """Name a user's column that is the label, the coming return, its sign, or the coming close.

    Such a column comes with the prices, so no cut can show that it holds the future.
    """
    blocks = [block for block, one in fitted.feature_sets().items() if one.own_columns()]
    if not blocks:
        return ""
    rows = Rows(past, np.sort(fitted.learn_rows_)[-OUTCOME_SAMPLES:])
    outcome_ranks = _outcomes(fitted, rows).rank()
    frame = fitted.inputs_.unscaled(past).rows(rows.numbers)
    frame = frame.take(frame.within(blocks))
    for name, column in zip(frame.names, frame.values.T, strict=True):
        for values in (column, column / rows.close):
            with np.errstate(divide="ignore", invalid="ignore"):
                correlations = outcome_ranks.corrwith(pd.Series(values).rank())
            if (correlations.abs() > SAME_AS_OUTCOME).any():
                return f"the column {name} is the outcome itself, which nobody knew on the day"
    return ""


def _outcomes(fitted: Forecaster, rows: Rows) -> pd.DataFrame:
    """The label, and the coming return and its sign over several horizons, for each of `rows`."""
    target = fitted.target
    outcomes = {}
    for bars in {*OUTCOME_HORIZONS, target.reach}:
        move = rows.at(partial(_coming_return, bars=bars))
        outcomes[f"move {bars}"] = move
        outcomes[f"sign {bars}"] = np.sign(move).clip(0)
    if not target.labels_are_levels:
        outcomes["label"] = labels_of(target, rows.universe)[rows.numbers, -1]
    return pd.DataFrame(outcomes)


def _coming_return(market: Market, bars: int) -> pd.Series:
    return market.close.shift(-bars) / market.close - 1
