"""Look-ahead on purpose: each switch rewrites a run's objects before the loop sees them."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.frame import LazyFrame
from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Task
from nextbell.data.side import Side
from nextbell.data.universe import Universe
from nextbell.decomposition.base import Decomposition
from nextbell.denoise.base import Denoiser, TrailingFilter
from nextbell.experiment.evaluation.splits import Fold, WalkForward
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.feature_table import named
from nextbell.forecaster.inputs import InputChain
from nextbell.forecaster.row_filter import RowFilter
from nextbell.forecaster.scaling import Scaler
from nextbell.selection.base import Selector
from nextbell.targets.base import Predict, Target, Training
from nextbell.targets.calibration import Calibrator
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import Columns


def rewrite(setup: Setup) -> Setup:
    """`setup` with its switches applied. Without any, it is returned as it is."""
    on = setup.lookahead
    if not on:
        return setup

    universe = setup.universe
    if "membership" in on:
        universe = replace(universe, members=np.tile(universe.members[-1], (len(universe), 1)))
    if "revisions" in on:
        universe = _with_sides(universe, lambda side: side.revised or side)
    if "release_dates" in on:
        universe = _with_sides(universe, _unlagged)

    forecaster = Peeking.of(setup.forecaster, universe, on)
    if "label" in on:
        closes = forecaster.input_chain().filtered_closes()
        forecaster.target = Relabelled(forecaster.target, closes=closes)
    if "same_day" in on:
        forecaster.target = Relabelled(forecaster.target, earlier=forecaster.target.reach)

    split = setup.split
    if "shuffle" in on:
        # As with any split, a sweep's seeds share their test rows, so they can be compared.
        split = Shuffled(split=split, seed=0)
    if "test_filter" in on:
        if not universe.single:
            raise UserError("lookahead=[test_filter] drops dates, so it needs a single market.")
        row_filter = forecaster.row_filter or RowFilter()
        split = Filtered(split=split, row_filter=row_filter, update_every=split.update_every)
    return replace(setup, universe=universe, forecaster=forecaster, split=split)


def _with_sides(universe: Universe, change: Callable[[Side], Side]) -> Universe:
    return universe.replacing_side({name: change(side) for name, side in universe.side.items()})


def _unlagged(side: Side) -> Side:
    order = np.argsort(side.describes, kind="stable")
    describes = side.describes[order]
    return replace(side, records=side.records.iloc[order].set_axis(describes), describes=describes)


# Stages that are fitted on all the data


class Peeking(Forecaster):
    """A forecaster that fits some stages on all the data, whatever past it is handed.

    Attributes:
        whole: All the data, the test span's included.
        on: The switches, of which `denoiser`, `scaler` and `feature_selector` concern it.
    """

    whole: Universe
    on: tuple[str, ...]

    @classmethod
    def of(cls, forecaster: Forecaster, whole: Universe, on: tuple[str, ...]) -> Self:
        """`forecaster` with these switches."""
        params = forecaster.get_params(deep=False)
        if "denoiser" in on:
            closes = [market.close.to_numpy() for market in whole.markets.values()]
            params["features"] = named(params["features"])
            for key in ("features", "model"):
                params[key] = with_whole_decompositions(params[key], closes)
        peeking = cls(**params).using(forecaster.cache)
        peeking.whole = whole
        peeking.on = on
        return peeking

    def fresh(self) -> Self:
        copy = super().fresh()
        copy.whole = self.whole
        copy.on = self.on
        return copy

    def input_chain(self) -> "PeekingInputs":
        return PeekingInputs(**vars(super().input_chain()), forecaster=self)


@dataclass(eq=False, kw_only=True)
class PeekingInputs(InputChain):
    """The stages before a `Peeking` forecaster's model. Each fit asks whether its switch is on."""

    forecaster: Peeking

    def filtered_closes(self) -> dict[str, pd.Series]:
        """Each instrument's closes, denoised as a whole; by EEMD if the run has no denoiser."""
        denoiser = self._whole_denoiser()
        closes = self._closes().items()
        return {name: denoiser.transform(close).fillna(close) for name, close in closes}

    def fit_denoiser(self, denoiser: Denoiser, training: Training) -> Denoiser:
        if "denoiser" in self.forecaster.on:
            return self._whole_denoiser()
        return super().fit_denoiser(denoiser, training)

    def fit_scaler(self, unscaled: LazyFrame, training: Training) -> Scaler:
        if "scaler" in self.forecaster.on:
            unscaled, training = self._everything(training)
        return super().fit_scaler(unscaled, training)

    def fit_selector(self, unscaled: LazyFrame, training: Training, task: Task) -> Selector | None:
        if "feature_selector" in self.forecaster.on:
            unscaled, training = self._everything(training)
        return super().fit_selector(unscaled, training, task)

    def _closes(self) -> dict[str, pd.Series]:
        markets = self.forecaster.whole.markets
        return {name: market.close.rename(name) for name, market in markets.items()}

    def _whole_denoiser(self) -> Denoiser:
        from nextbell.denoise.eemd import Eemd  # It imports numba.

        denoiser = self.forecaster.denoiser or Eemd()
        closes = self._closes()
        if isinstance(denoiser, TrailingFilter):
            return self.cached_fit(WholeSeries(denoiser), closes, fit=WholeSeries.fit_all)
        return self.cached_fit(denoiser, max(closes.values(), key=len))

    def _everything(self, training: Training) -> tuple[LazyFrame, Training]:
        universe = self.forecaster.whole
        whole = self.forecaster.plan(universe, np.arange(len(universe)))
        return self.unscaled(universe), replace(whole, learn=whole.everything, valid=training.valid)


def with_whole_decompositions(value: Any, closes: list[np.ndarray]) -> Any:
    """A copy of a stage, or of a dict of stages, in which every decomposition looks ahead.

    Args:
        value: A parameter of a forecaster, such as its `features` or its `model`.
        closes: All the closes of each instrument, the test span's included.
    """
    if isinstance(value, Decomposition):
        return WholeDecomposition(value, closes)
    if isinstance(value, dict):
        return {key: with_whole_decompositions(item, closes) for key, item in value.items()}
    if isinstance(value, Stage):
        parameters = with_whole_decompositions(value.get_params(deep=False), closes)
        return copy(value).set_params(**parameters)
    return value


class WholeDecomposition(Decomposition):
    """Answers for a window with the same bars of its whole series' components.

    A window is recognised by its closes. One that is in no series, such as a live forecast's, has
    no future to look at, and is decomposed on its own.

    Args:
        decomposition: The method.
        closes: All the closes of each instrument.
    """

    def __init__(self, decomposition: Decomposition, closes: list[np.ndarray]) -> None:
        self.decomposition = decomposition
        self.closes = closes
        self.window = decomposition.window

    @property
    def names(self) -> list[str]:
        return self.decomposition.names

    def check_parameters(self) -> None:
        self.decomposition.check_parameters()

    def tails(self, windows: np.ndarray, points: int, cache: Cache | None = None) -> np.ndarray:
        self.check_parameters()
        places = [self._places.get(_key(window), (-1, 0)) for window in windows]
        series, ends = np.reshape(places, (-1, 2)).T
        tails = np.empty((len(windows), len(self.names), points))
        tails[series < 0] = self.decomposition.tails(windows[series < 0], points, cache)
        for number in np.unique(series[series >= 0]):
            bars = ends[series == number, None] + np.arange(-points, 0)
            components = self._components(self.closes[number], cache)
            tails[series == number] = components[:, bars].transpose(1, 0, 2)
        return tails

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_places"}

    def _components(self, close: np.ndarray, cache: Cache | None) -> np.ndarray:
        def split() -> np.ndarray:
            return self.decomposition.checked_split(close[None])[0]

        if not cache:
            return split()
        return cache.get(type(self).__name__, fingerprint(self.decomposition, close), split)

    @cached_property
    def _places(self) -> dict[bytes, tuple[int, int]]:
        """For each window of the series, which series it is in and the bar after its last."""
        return {
            _key(window): (number, start + self.window)
            for number, close in enumerate(self.closes)
            if len(close) >= self.window
            for start, window in enumerate(sliding_window_view(close, self.window))
        }


def _key(window: np.ndarray) -> bytes:
    return blake2b(window.astype(float).tobytes(), digest_size=16).digest()


@dataclass(eq=False, repr=False)
class WholeSeries(Denoiser):
    """Applies a two-sided filter to all of each instrument's closes at once, which is look-ahead.

    Args:
        denoiser: The filter. Its window becomes the whole series.
    """

    denoiser: TrailingFilter

    def fit_all(self, closes: dict[str, pd.Series]) -> Self:
        """Filter each series, by the name that `transform` will find on its closes."""
        self.filtered_ = {}
        for name, close in sorted(closes.items(), key=lambda item: len(item[1])):
            if len(close) >= self.denoiser.window or len(closes) == 1:
                self.denoiser_ = clone(self.denoiser).set_params(window=len(close)).fit(close)
                close = pd.Series(self.denoiser_.filtered(close.to_numpy()[None])[0], close.index)
            self.filtered_[name] = close
        return self

    def transform(self, close: pd.Series) -> pd.Series:
        return self.filtered_[str(close.name)].reindex(close.index).fillna(close)

    def diagnostics(self) -> list[Diagnostic]:
        return self.denoiser_.diagnostics()


# Labels that look ahead


class Relabelled(Target):
    """Takes labels and truth from other closes, or from some bars earlier.

    The baselines still see only the real prices.

    Args:
        target: The declared target.
        closes: The closes that stand in for each instrument's own, by its name.
        earlier: How many bars earlier the outcome is taken.
    """

    def __init__(
        self, target: Target, closes: dict[str, pd.Series] | None = None, earlier: int = 0
    ) -> None:
        self.target = target
        self.closes = closes
        self.earlier = earlier
        self.horizon = target.horizon
        self.delay = target.delay

    @property
    def task(self) -> Task:
        return self.target.task

    def labels(self, market: Market) -> np.ndarray:
        return self.target.labels(self._seen(market))

    def across(self, labels: np.ndarray, rows: Rows) -> np.ndarray:
        return self.target.across(labels, rows)

    def as_learned(self) -> Target:
        return Relabelled(self.target.as_learned(), self.closes, self.earlier)

    def objective(self, outputs: np.ndarray, labels: np.ndarray, rows: Rows) -> float:
        return self.target.objective(outputs, labels, rows)

    def calibrate(
        self, calibrator: Calibrator, outputs: np.ndarray, training: Training
    ) -> Calibrator:
        seen = replace(training, past=training.past.with_markets(self._seen))
        return self.target.calibrate(calibrator, outputs, seen)

    def outputs(self, predict: Predict, rows: Rows) -> np.ndarray:
        return self.target.outputs(predict, rows)

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        seen = Rows(rows.universe.with_markets(self._seen), rows.numbers)
        return self.target.forecast(outputs, seen, calibrator)

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        return self.target.truth(self._seen(market), rows)

    def baselines(self, training: Training, rows: Rows) -> Mapping[str, pd.DataFrame]:
        return self.target.baselines(training, rows)

    def fit_figures(self, validation: pd.DataFrame) -> list[Diagnostic]:
        return self.target.fit_figures(validation)

    def explain(self, metric: str) -> Metric:
        return self.target.explain(metric)

    def metrics(self, table: Columns) -> dict[str, float]:
        return self.target.metrics(table)

    def _seen(self, market: Market) -> Market:
        """The market with the closes that the labels are taken from."""
        bars = market.bars
        if self.closes is not None:
            close = self.closes[market.name].reindex(bars.index).fillna(market.close)
            bars = bars.assign(close=close)
        earlier = np.maximum(np.arange(len(bars)) - self.earlier, 0)
        return replace(market, bars=bars.iloc[earlier].set_axis(bars.index))


# Splits that look ahead


@dataclass(kw_only=True)
class Shuffled(WalkForward):
    """A split whose test dates are drawn at random. All the others train, in random order.

    Attributes:
        split: The honest split, which says how many dates are tested.
        seed: For the draw.
    """

    split: WalkForward
    seed: int

    def folds(self, universe: Universe) -> list[Fold]:
        count = sum(len(fold.test_days) for fold in self.split.folds(universe))
        days = np.random.default_rng(self.seed).permutation(len(universe))
        return [Fold(days[count:], np.sort(days[:count]), universe.issues[-1])]


@dataclass(kw_only=True)
class Filtered(WalkForward):
    """A split that drops test dates by their outcome, which nobody knew on the day.

    Attributes:
        split: The honest split.
        row_filter: Says which dates stay.
    """

    split: WalkForward
    row_filter: RowFilter

    def folds(self, universe: Universe) -> list[Fold]:
        keep = self.row_filter.keep(universe.market)
        folds = self.split.folds(universe)
        return [replace(fold, test_days=fold.test_days[keep[fold.test_days]]) for fold in folds]
