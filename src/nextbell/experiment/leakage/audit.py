"""Testing a setup for look-ahead: change what follows a cut, and see whose past changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.frame import DENOISED
from nextbell.data import calendars
from nextbell.data.datasets.simulation import another_future
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.leakage import cache_check, spot_checks, stage_checks
from nextbell.experiment.leakage.stage_checks import changes
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.loop import step
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.targets.pooled import labels_of

SWAPS = 12  # Other futures for the side data, the membership, the labels and the split.
FORECASTS = 3  # Cuts at which the fitted model forecasts with another future.
RECENT = 20_000  # Samples before the cut whose inputs are compared.
MIXES_WINDOWS = "a window's result changes with the later windows that are given with it"


@dataclass(frozen=True)
class Leak:
    """Look-ahead that an audit found.

    Attributes:
        stage: Where it is.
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
    """Test each stage of a run for look-ahead. It fits the first fold two or three times."""
    setup = rewrite(declared)
    universe, fold = setup.universe, setup.folds()[0]
    fitted = _fit(setup, fold)
    checks = _surroundings(declared, setup)
    # One instrument stands for all, for the stages that are never shown another.
    market = max(universe.markets.values(), key=len)
    with cache_check.rechecking(fitted) as caches:
        chain = {}
        for block, output in spot_checks.outputs_of(fitted):
            output(market)  # Its cache tests it on the way.
            if block not in caches or not caches[block].reads_later:
                chain[_stage(block)] = stage_checks.truncated(market, fitted, block, output)
        _forecasts(fitted, universe, list(fold.test_rows[: cache_check.RUN_OF]))
    chain |= {_stage(name): MIXES_WINDOWS for name, one in caches.items() if one.reads_later}
    unrepeatable = [name for name, one in caches.items() if one.differs and not one.reads_later]
    if fitted.inputs_.denoiser_ and not chain["denoiser"] and not setup.lookahead:
        chain["denoiser"] = stage_checks.within_training_rows(fitted, market)
    notes = stage_checks.start_dependence(market, fitted)
    notes += [f"Not checked: {cache_check.NOT_REPEATABLE.format(name=n)}." for n in unrepeatable]
    untested = spot_checks.unresponsive(fitted, market)
    if untested:
        notes.append(f"Not checked for look-ahead: {spot_checks.in_words(untested)}.")

    # Fitted state: fit again with another future from the fold's very first forecast on.
    cut = int(fold.test_rows[0])
    other = _with_another_future(declared, cut, seed=0)
    ours = dict(_outputs(fitted, universe, cut))
    theirs = dict(_outputs(_fit(other, fold), other.universe, cut))
    for stage, table in ours.items():
        chain[stage] = chain.get(stage) or changes(table, theirs[stage], universe.dates[cut])
        if chain[stage]:
            break  # Every later stage reads this one, so its changes would say nothing new.
    if chain.get("model") not in (None, "", MIXES_WINDOWS) and changes(
        ours["model"], _forecasts(_fit(setup, fold), universe, [cut]), universe.dates[cut]
    ):
        notes.append("Two fits on the same data differ, so the model's fit is not tested. Seed it.")
        del ours["model"], chain["model"]
    if not any(chain.values()):
        with cache_check.rechecking(fitted):
            chain["model"] = _peeking_model(universe, fitted, fold)
    tested = ours.keys() - map(_stage, [*untested, *unrepeatable])
    checks |= {stage: text for stage, text in chain.items() if text or stage in tested}
    leaks = [Leak(stage, text) for stage, text in checks.items() if text]
    return Audit([stage for stage, text in checks.items() if not text], leaks, notes)


def on_noise(declared: Setup, count: int) -> Iterator[Setup]:
    """The same configuration on `count` random walks, with side data drawn at random."""
    universe = declared.universe
    for seed in range(count):
        noise = another_future(universe, universe.closes[0] - 100 * 365 * calendars.DAY, seed + 1)
        yield replace(declared, universe=noise)


def _stage(block: str) -> str:
    return {DENOISED: "denoiser", cache_check.MODEL: "model"}.get(block, f"features.{block}")


def _with_another_future(declared: Setup, cut: int, seed: int) -> Setup:
    other = another_future(declared.universe, declared.universe.issues[cut], seed)
    return rewrite(replace(declared, universe=other))


def _fit(setup: Setup, fold: Fold) -> Forecaster:
    untested = replace(fold, test_rows=fold.test_rows[:0])
    return step(replace(setup, tuner=clone(setup.tuner)), untested).fitted


def _surroundings(declared: Setup, setup: Setup) -> dict[str, str]:
    """What stands around the forecaster: side data, membership, the split and the labels."""
    universe, target = setup.universe, setup.forecaster.target
    parts = {"side data": universe.side, "membership": not universe.single, "split": 1, "labels": 1}
    texts = {name: "" for name, present in parts.items() if present}
    folds = [fold for fold in setup.split.folds(universe) if len(fold.test_rows)]
    for fold in folds:
        if fold.cutoff > universe.issues[fold.test_rows[0]]:
            bars = universe.closes.searchsorted(fold.cutoff, "right") - 1 - fold.test_rows[0]
            texts["split"] = (
                f"a fold is fitted on data up to {bars:,} bars after its first test row"
            )

    def tested(run: Setup, cut: int) -> list[int]:
        return [
            row for fold in run.split.folds(run.universe) for row in fold.test_rows if row <= cut
        ]

    def labels(run: Setup) -> pd.DataFrame:
        days = run.universe.sample_days
        return pd.DataFrame(labels_of(run.forecaster.target, run.universe), days).add_prefix(
            "label_"
        )

    start = int(min(fold.test_rows[0] for fold in folds))
    cuts = np.linspace(start, max(start, len(universe) - target.reach - 2), SWAPS).astype(int)
    ours, settled = labels(setup), True
    for seed, cut in enumerate(cuts):
        time, other = universe.issues[cut], _with_another_future(declared, cut, seed)
        for name, side in universe.side.items():
            if not side.known_at(time).records.equals(
                other.universe.side[name].known_at(time).records
            ):
                texts["side data"] = f"{name} is used with figures that were not yet released"
        if (universe.members != other.universe.members)[: cut + 1].any():
            return texts | {"membership": "who is a member depends on what happens later"}
        if not texts["split"] and tested(setup, cut) != tested(other, cut):
            texts["split"] = "test rows are chosen by what happened after them"
        theirs, resolved = labels(other), cut - target.reach
        if text := changes(ours.loc[:resolved], theirs, universe.dates[resolved]):
            return texts | {"labels": f"past their horizon, {text}"}
        settled &= np.array_equal(ours.loc[cut:cut], theirs.loc[cut:cut], equal_nan=True)
    if settled:
        texts["labels"] = "a row's label is already known when its forecast is issued"
    return texts


def _outputs(
    fitted: Forecaster, universe: Universe, cut: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """What each stage gives for the samples up to the day `cut`, indexed by day."""
    rows = Rows.on(universe, np.arange(cut + 1))[-RECENT:]
    unscaled = fitted.inputs_.unscaled(universe)(rows.numbers)
    frames = {
        _stage(block): unscaled.take(unscaled.within([block]))
        for block in dict.fromkeys(unscaled.blocks)
    }
    frames["scaler"] = fitted.inputs_.scaler_.transform(unscaled)
    if fitted.inputs_.selector_:
        frames["feature_selector"] = fitted.inputs_.scaled(unscaled)
    for stage, frame in frames.items():
        yield stage, pd.DataFrame(frame.values, rows.days, list(frame.names))
    yield "model", _forecasts(fitted, universe, [cut])


def _forecasts(fitted: Forecaster, universe: Universe, days: list[int]) -> pd.DataFrame:
    return fitted.predict(universe, np.array(days)).select_dtypes("number")


def _peeking_model(universe: Universe, fitted: Forecaster, fold: Fold) -> str:
    """The fitted model must not read the samples that follow the one that it forecasts."""
    days = fold.test_rows[fold.test_rows < len(universe) - 1]
    if not len(days):
        return ""
    cuts = np.unique(days[np.linspace(0, len(days) - 1, FORECASTS).astype(int)])
    together = _forecasts(fitted, universe, sorted({*cuts, *(cuts + 1)}))
    for seed, cut in enumerate(cuts):
        other = another_future(universe, universe.issues[cut], seed)
        other = other.known_at(other.issues[min(cut + 29, len(other) - 1)])
        if text := changes(
            together.loc[[cut]], _forecasts(fitted, other, [cut]), universe.dates[cut]
        ):
            return text
    return ""
