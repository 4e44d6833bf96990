"""The audit: the test for look-ahead with many cuts, for every part of a run.

The denoiser and the feature sets have their history cut short. What is fitted, and what stands
around the forecaster, is given another future after the cut. Either way, the past must not change.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.frame import DENOISED
from nextbell.data import calendars
from nextbell.data.datasets.simulation import another_future, simulate
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.leakage import stages
from nextbell.experiment.leakage.cuts import (
    Dependence,
    changes,
    evenly_spaced,
    history_test,
    reads_ahead,
)
from nextbell.experiment.leakage.stages import MarketStage
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.loop import step
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.targets.base import labels_of

# Consecutive cuts for one of nextbell's own stages, and for a user's. A leak that touches one row
# in a hundred, at random, slips through the second number once in 400 audits.
BUILT_IN_CUTS = 110
PLUG_IN_CUTS = 600
SURROUNDING_CUTS = 12  # For the side data, the membership, the labels and the split.
MODEL_CUTS = 3  # At which the fitted model forecasts with another future.
MODEL_BATCH = 64  # Test dates that the model forecasts together, for its cache to test.
COMPARED_SAMPLES = 20_000  # The latest before a cut, whose inputs are compared.
LATER_RETURNS = 5  # Bars for which a denoiser's training rows are compared with later returns.
BEYOND_CHANCE = 5  # Standard errors of a correlation. Noise gets there once in 100,000 audits.
MIXES_WINDOWS = "a window's result changes with the later windows that are given with it"
UNSEEDED = "Two fits on the same data differ, so the model's fit is not tested. Seed it."

Outcomes = dict[str, str]  # For each part that was tested, its leak in words; empty if it has none.


@dataclass(frozen=True)
class Leak:
    """Look-ahead that an audit found.

    Attributes:
        stage: Where it is, such as `labels`, `denoiser` or `features.ta40`.
        text: How it shows, in words.
    """

    stage: str
    text: str


@dataclass(frozen=True)
class Audit:
    """What an audit found.

    Attributes:
        passed: The stages that were tested, and showed no look-ahead.
        leaks: In the order of the pipeline.
        notes: What is worth knowing and is not look-ahead, such as a stage that cannot be tested.
    """

    passed: list[str]
    leaks: list[Leak]
    notes: list[str]


def audit(declared: Setup) -> Audit:
    """Test each stage of a run for look-ahead. It fits the first fold two or three times.

    Args:
        declared: The run, before its switches are applied.
    """
    setup = rewrite(declared)
    fold = setup.folds()[0]
    fitted = _fit(setup, fold)
    # One instrument stands for all, for the stages that are never shown another.
    market = max(setup.universe.markets.values(), key=len)

    surroundings = _test_surroundings(declared, setup)
    chain, unrepeatable = _test_market_stages(setup, fold, fitted, market)
    outside = stages.outside_columns(fitted, market)
    notes = _start_dependence(fitted, market)
    notes += [f"Not checked: {stages.NOT_REPEATABLE.format(name=name)}." for name in unrepeatable]
    if outside:
        notes.append(f"Not checked for look-ahead: {stages.outside_in_words(outside)}.")

    chain = _test_fitted_stages(declared, setup, fold, fitted, chain)
    untested = {_stage_name(block) for block in [*outside, *unrepeatable]}
    if chain.get("model") not in (None, "", MIXES_WINDOWS) and _fits_differ(setup, fold, fitted):
        notes.append(UNSEEDED)
        untested.add("model")
        del chain["model"]
    if not any(chain.values()):
        chain["model"] = _test_fitted_model(setup.universe, fold, fitted)

    outcomes = surroundings | chain
    return Audit(
        passed=[part for part, text in outcomes.items() if not text and part not in untested],
        leaks=[Leak(part, text) for part, text in outcomes.items() if text],
        notes=notes,
    )


def on_noise(declared: Setup, count: int) -> Iterator[Setup]:
    """The same configuration on `count` random walks, with side data drawn at random."""
    long_ago = declared.universe.closes[0] - 100 * 365 * calendars.DAY
    for seed in range(1, count + 1):
        yield replace(declared, universe=another_future(declared.universe, long_ago, seed))


def _stage_name(block: str) -> str:
    return {DENOISED: "denoiser", stages.MODEL: "model"}.get(block, f"features.{block}")


def _with_another_future(declared: Setup, cut: int, seed: int) -> Setup:
    other = another_future(declared.universe, declared.universe.issues[cut], seed)
    return rewrite(replace(declared, universe=other))


def _fit(setup: Setup, fold: Fold) -> Forecaster:
    without_test = replace(fold, test_days=fold.test_days[:0])
    return step(replace(setup, tuner=clone(setup.tuner)), without_test).fitted


def _forecasts(fitted: Forecaster, universe: Universe, days: list[int]) -> pd.DataFrame:
    return fitted.predict(universe, np.array(days)).select_dtypes("number")


# What stands around the forecaster


def _test_surroundings(declared: Setup, setup: Setup) -> Outcomes:
    """Test the side data, the membership, the split and the labels, with other futures."""
    universe = setup.universe
    reach = setup.forecaster.target.reach
    folds = [fold for fold in setup.split.folds(universe) if len(fold.test_days)]
    outcomes = {}
    if universe.side:
        outcomes["side data"] = ""
    if not universe.single:
        outcomes["membership"] = ""
    outcomes["split"] = _late_cutoff(folds, universe)
    outcomes["labels"] = ""

    first = int(min(fold.test_days[0] for fold in folds))
    last = max(first, len(universe) - reach - 2)
    our_labels = _labels(setup)
    labels_are_known = True
    for seed, cut in enumerate(np.linspace(first, last, SURROUNDING_CUTS).astype(int)):
        other = _with_another_future(declared, cut, seed)
        if text := _unreleased_side_data(universe, other.universe, cut):
            outcomes["side data"] = text
        if (universe.members != other.universe.members)[: cut + 1].any():
            return outcomes | {"membership": "who is a member depends on what happens later"}
        if not outcomes["split"] and _test_days(setup, cut) != _test_days(other, cut):
            outcomes["split"] = "test rows are chosen by what happened after them"
        their_labels = _labels(other)
        resolved = cut - reach
        if text := changes(our_labels.loc[:resolved], their_labels, universe.dates[resolved]):
            return outcomes | {"labels": f"past their horizon, {text}"}
        at_cut = slice(cut, cut)
        if not np.array_equal(our_labels.loc[at_cut], their_labels.loc[at_cut], equal_nan=True):
            labels_are_known = False
    if labels_are_known:
        outcomes["labels"] = "a row's label is already known when its forecast is issued"
    return outcomes


def _late_cutoff(folds: list[Fold], universe: Universe) -> str:
    for fold in reversed(folds):
        first_test = fold.test_days[0]
        if fold.cutoff > universe.issues[first_test]:
            bars = universe.closes.searchsorted(fold.cutoff, "right") - 1 - first_test
            return f"a fold is fitted on data up to {bars:,} bars after its first test row"
    return ""


def _unreleased_side_data(ours: Universe, theirs: Universe, cut: int) -> str:
    time = ours.issues[cut]
    for name in reversed(list(ours.side)):
        known = ours.side[name].known_at(time).records
        if not known.equals(theirs.side[name].known_at(time).records):
            return f"{name} is used with figures that were not yet released"
    return ""


def _test_days(setup: Setup, cut: int) -> list[int]:
    folds = setup.split.folds(setup.universe)
    return [day for fold in folds for day in fold.test_days if day <= cut]


def _labels(setup: Setup) -> pd.DataFrame:
    labels = labels_of(setup.forecaster.target, setup.universe)
    return pd.DataFrame(labels, setup.universe.sample_days).add_prefix("label_")


# The denoiser and the feature sets


def _test_market_stages(
    setup: Setup, fold: Fold, fitted: Forecaster, market: Market
) -> tuple[Outcomes, list[str]]:
    """Cut the market's history, and the batches that go through the cache.

    Returns:
        The outcomes, and the blocks whose results cannot be repeated, and so cannot be tested.
    """
    outcomes = {}
    with stages.rechecking(fitted) as caches:
        for stage in stages.market_stages(fitted):
            stage.output(market)  # Its cache tests its batch on the way.
            if stage.block not in stages.depending(caches, Dependence.LATER_SAMPLES):
                cuts = _many_cuts(stage, market, fitted.warmup)
                outcomes[_stage_name(stage.block)] = history_test(stage.output, market, cuts)
        _forecasts(fitted, setup.universe, list(fold.test_days[:MODEL_BATCH]))
    for block in stages.depending(caches, Dependence.LATER_SAMPLES):
        outcomes[_stage_name(block)] = MIXES_WINDOWS
    if fitted.inputs_.denoiser_ and not outcomes["denoiser"] and not setup.lookahead:
        outcomes["denoiser"] = _test_denoisers_training_rows(fitted, market)
    return outcomes, stages.depending(caches, Dependence.OTHER)


def _many_cuts(stage: MarketStage, market: Market, warmup: int) -> pd.DatetimeIndex:
    """Issue times: some spread over the history, latest first, and the rest consecutive."""
    count = PLUG_IN_CUTS if stage.is_plug_in else BUILT_IN_CUTS
    first = min(warmup + 50, len(market) // 2)
    stop = len(market) - 1
    bars = sorted(np.random.default_rng(0).integers(first, stop, count // 10), reverse=True)
    if stage.is_plug_in:
        # A value that is filled in backwards shows only in the first rows.
        bars.extend(range(warmup, first, 10))
    bars.extend(range(first, min(first + count, stop)))
    return market.issues[bars]


def _test_denoisers_training_rows(fitted: Forecaster, market: Market) -> str:
    """Whether the denoiser, fitted on a random walk, knows that walk's later returns.

    A denoiser may smooth its training span all at once, and later bars day by day. Its test rows
    are then honest, but the model learns from inputs that it will never have again.
    """
    denoiser = fitted.inputs_.denoiser
    assert denoiser
    close = simulate(market.dates[: denoiser.warmup + 1000], seed=1)["close"]
    fitted_on_noise = clone(denoiser).using(None).fit(close).using(fitted.cache)
    gap = fitted_on_noise.transform(close) / close - 1
    if not gap.std() > 0:
        return ""
    returns = np.log(close).diff()
    horizons = np.arange(1, LATER_RETURNS + 1)
    correlations = np.abs([gap.corr(returns.shift(-bars)) for bars in horizons])
    leaking = horizons[correlations * np.sqrt(gap.count()) > BEYOND_CHANCE]
    if not len(leaking):
        return ""
    return (
        "within its training rows, it knows the later returns of a random walk (correlation "
        f"{correlations.max():.2f}); {reads_ahead(leaking[-1])}"
    )


def _start_dependence(fitted: Forecaster, market: Market) -> list[str]:
    """A note on the features that still depend on where the history starts. That is no leak."""
    third = len(market) // 3
    dropped = int(np.clip(len(market) - 1000, min(20, third), third))
    names = []
    for stage in stages.market_stages(fitted):
        whole = stage.output(market)
        ours = whole[-5:].astype(float)
        theirs = stage.output(market.between(dropped, len(market)))[-5:].astype(float)
        gaps = (ours - theirs.reindex_like(ours)).abs()
        names += [str(name) for name in whole.columns[(gaps > 1e-3 * whole.std()).any()]]
    if not names:
        return []
    return [
        f"These features depend on where the history starts, even {len(market) - dropped:,} bars "
        f"later, so live forecasts need the same first bar: {', '.join(names)}."
    ]


# What is fitted


def _test_fitted_stages(
    declared: Setup, setup: Setup, fold: Fold, fitted: Forecaster, so_far: Outcomes
) -> Outcomes:
    """`so_far`, and what a fit with another future after the fold's first forecast adds to it."""
    cut = int(fold.test_days[0])
    other = _with_another_future(declared, cut, seed=0)
    ours = _outputs(fitted, setup.universe, cut)
    theirs = _outputs(_fit(other, fold), other.universe, cut)
    outcomes = {stage: text for stage, text in so_far.items() if text or stage in ours}
    for stage, table in ours.items():
        if not outcomes.get(stage):
            outcomes[stage] = changes(table, theirs[stage], setup.universe.dates[cut])
        if outcomes[stage]:
            break  # Every later stage reads this one, so its changes would say nothing new.
    return outcomes


def _outputs(fitted: Forecaster, universe: Universe, cut: int) -> dict[str, pd.DataFrame]:
    """What each stage gives for the samples up to the day `cut`, indexed by day."""
    rows = Rows.on(universe, np.arange(cut + 1))[-COMPARED_SAMPLES:]
    unscaled = fitted.inputs_.unscaled(universe).rows(rows.numbers)
    frames = {
        _stage_name(block): unscaled.take(unscaled.within([block]))
        for block in dict.fromkeys(unscaled.blocks)
    }
    frames["scaler"] = fitted.inputs_.scaler_.transform(unscaled)
    if fitted.inputs_.selector_:
        frames["feature_selector"] = fitted.inputs_.scaled(unscaled)
    tables = {
        stage: pd.DataFrame(frame.values, rows.days, list(frame.names))
        for stage, frame in frames.items()
    }
    return tables | {"model": _forecasts(fitted, universe, [cut])}


def _fits_differ(setup: Setup, fold: Fold, fitted: Forecaster) -> bool:
    """Whether a second fit on the very same data gives another first forecast."""
    cut = int(fold.test_days[0])
    ours = _forecasts(fitted, setup.universe, [cut])
    again = _forecasts(_fit(setup, fold), setup.universe, [cut])
    return bool(changes(ours, again, setup.universe.dates[cut]))


def _test_fitted_model(universe: Universe, fold: Fold, fitted: Forecaster) -> str:
    """Compare forecasts that were made with the next date's, and alone with another future."""
    days = fold.test_days[fold.test_days < len(universe) - 1]
    if not len(days):
        return ""
    cuts = evenly_spaced(days, MODEL_CUTS)
    with stages.rechecking(fitted):
        together = _forecasts(fitted, universe, sorted({*cuts, *(cuts + 1)}))
        for seed, cut in enumerate(cuts):
            other = another_future(universe, universe.issues[cut], seed)
            # A short future shows as much, and its features are quicker to compute.
            other = other.known_at(other.issues[min(cut + 29, len(other) - 1)])
            alone = _forecasts(fitted, other, [cut])
            if text := changes(together.loc[[cut]], alone, universe.dates[cut]):
                return text
    return ""
