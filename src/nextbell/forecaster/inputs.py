"""The stages before the model: denoiser, features, cross-section, scaler and selector."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.frame import DENOISED, Frame, LazyFrame
from nextbell.core.progress import timed
from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples, Task
from nextbell.data.universe import Universe
from nextbell.denoise.base import Denoiser
from nextbell.features.base import FeatureSet, market_by_market
from nextbell.forecaster import feature_table
from nextbell.forecaster.cross_section import CrossSection
from nextbell.forecaster.feature_table import Parts
from nextbell.forecaster.rows import thinned
from nextbell.forecaster.scaling import Scaler
from nextbell.selection.base import Selector
from nextbell.targets.base import Training


@dataclass(eq=False)
class InputChain:
    """The part of a `Forecaster` that turns a market into the model's inputs.

    It holds only the stages whose output the model reads. `Forecaster` explains their parameters.

    Attributes:
        declared: The names of all the forecaster's feature sets, whether they are read or not.
        seconds: Where the time of each stage is added up.
        denoiser_: The fitted denoiser, or None.
        scaler_: The fitted scaler.
        selector_: The fitted selector, or None.
        input_spread_: Each input's standard deviation, if there is `test_noise`.
    """

    feature_sets: dict[str, FeatureSet]
    declared: list[str]
    denoiser: Denoiser | None
    cross_section: CrossSection | None
    scaler: Scaler | None
    feature_selector: Selector | None
    levels: bool
    test_noise: float
    seed: int
    cache: Cache | None
    seconds: dict[str, float]
    denoiser_: Denoiser | None = None
    scaler_: Scaler = field(default_factory=Scaler)
    selector_: Selector | None = None
    input_spread_: np.ndarray | None = None

    def using(self, cache: Cache | None) -> None:
        """Let the stages keep their results in `cache`."""
        self.cache = cache
        for stage in (*self.feature_sets.values(), self.denoiser_):
            if stage is not None:
                stage.using(cache)

    def fit(self, training: Training, task: Task) -> LazyFrame:
        """Fit each stage on `training.learn`. Returns the unscaled inputs of `training.past`."""
        unscaled = self.prepare(training, training.past)
        with timed(self.seconds, "scaler"):
            self.scaler_ = self.fit_scaler(unscaled, training)
        with timed(self.seconds, "feature_selector"):
            self.selector_ = self.fit_selector(unscaled, training, task)
        if self.test_noise:
            self.input_spread_ = self.scaled(_examples(unscaled, training.learn)).values.std(axis=0)
        return unscaled

    def prepare(self, training: Training, universe: Universe) -> LazyFrame:
        """Fit the denoiser, and give the unscaled inputs of `universe`. Folds share this work."""
        with timed(self.seconds, "denoiser"):
            if self.denoiser:
                self.denoiser_ = self.fit_denoiser(self.denoiser, training)
        self.using(self.cache)  # `cached_fit` gives a stage without one.
        return self.unscaled(universe)

    def fit_denoiser(self, denoiser: Denoiser, training: Training) -> Denoiser:
        """Fit it on the training closes of the instrument that has the most training samples."""
        past = training.past
        learn = Rows(past, training.learn)
        instrument = np.bincount(learn.instruments).argmax()
        days = learn.days[learn.instruments == instrument]
        first, last = past.bar_days[instrument].searchsorted([days.min(), days.max()])
        close = past.markets[past.tickers[instrument]].close
        return self.cached_fit(denoiser, close.iloc[max(0, first - denoiser.warmup) : last + 1])

    def fit_scaler(self, unscaled: LazyFrame, training: Training) -> Scaler:
        """Fit the scaler on `training.learn`."""
        scaler = clone(self.scaler or Scaler(StandardScaler()))
        examples = _examples(unscaled, training.learn)
        if not self.declared:
            # The model is to read the filtered close alone, and its gap gives the raw one away.
            examples = examples.take(np.array(examples.names) != feature_table.GAP)
        return scaler.fit(examples)

    def fit_selector(self, unscaled: LazyFrame, training: Training, task: Task) -> Selector | None:
        """Fit the selector on its scaled input blocks. None if there is none, or it has none."""
        if not self.feature_selector:
            return None
        scaled = unscaled.map(self.scaler_.transform)
        chosen = self._selector_inputs(scaled.rows(training.learn[:1]))
        if not chosen.any():
            return None
        labels = training.labels
        task = replace(task, from_paths=None)
        if not self.feature_selector.supervised:  # Without them, all targets share its cached fit.
            labels = labels[:, :0]
            task = Task()

        def examples(samples: np.ndarray) -> tuple[Frame, np.ndarray]:
            samples = thinned(samples, len(chosen))
            return scaled.rows(samples).take(chosen), labels[samples]

        train = examples(training.learn)
        valid = examples(training.valid)
        return self.cached_fit(self.feature_selector, train, valid, task, fit=_fit_selector)

    def unscaled(self, universe: Universe, since: int = 0) -> LazyFrame:
        """The denoised block and the feature sets, for the samples from the day `since` on."""
        with timed(self.seconds, "features"):
            features = universe.remembered(self._features_key(), self._features, since)
        # They may have been computed once for the whole history, of which `universe` is the start.
        features = replace(features, span=range(features.span.start, len(universe.sample_days)))
        if not self.denoiser_:
            return features
        with timed(self.seconds, "denoiser"):
            lookback = self.denoiser_.lookback
            if lookback is not None:
                lookback += 1  # The filtered close's return reads one bar more.
            parts = partial(self._denoised, lookback)
            denoised = self._blocks({DENOISED: (parts, None)}, universe, since)
        return denoised.join(features)

    def scaled(self, unscaled: Frame) -> Frame:
        """What the model gets of these rows: scaled, and then selected."""
        scaled = self.scaler_.transform(unscaled)
        if not self.selector_:
            return scaled
        chosen = self._selector_inputs(scaled)
        return scaled.take(~chosen).join(self.selector_.transform(scaled.take(chosen)))

    def for_windows(self, unscaled: LazyFrame, rows: Rows, window: int, noisy: bool) -> LazyFrame:
        """The model's inputs for the windows of `rows`. With `noisy`, `test_noise` is added."""
        universe = rows.universe
        days = rows.days
        first, stop = universe.sample_days.searchsorted([days.min() - window + 1, days.max() + 1])

        def compute(samples: np.ndarray) -> Frame:
            frame = self.scaled(unscaled.rows(samples))
            if not noisy or self.input_spread_ is None:
                return frame
            draws = _normal_draws(Rows(universe, samples), len(frame.names), self.seed)
            noise = self.test_noise * self.input_spread_ * draws
            return replace(frame, values=frame.values + noise)

        return LazyFrame(compute, range(first, stop))

    def cached_fit(self, stage: Stage, *data: Any, fit: Callable[..., Any] | None = None) -> Any:
        """A fitted copy of `stage`, from the cache if it has been fitted on this data before.

        Args:
            stage: The unfitted stage.
            *data: What it is fitted on.
            fit: Is called with the copy and `data`, in place of the stage's own `fit`.
        """
        # The fit is kept whole under its data. A key of the stage's own might outlast the fold.
        compute = partial(fit or type(stage).fit, clone(stage).using(None), *data)
        if not self.cache:
            return compute()
        return self.cache.get(type(stage).__name__, fingerprint(stage, data), compute)

    def _denoised(
        self, lookback: int | None, universe: Universe, since: int
    ) -> Iterator[pd.DataFrame]:
        def block(market: Market) -> pd.DataFrame:
            assert self.denoiser_
            filtered = self.denoiser_.transform(market.close.rename(market.name))
            if not isinstance(filtered, pd.Series) or not filtered.index.equals(market.dates):
                raise UserError(
                    f"The denoiser {type(self.denoiser_).__name__} must return a Series with the "
                    "closes' index. Leave its first values as NaN instead of dropping them."
                )
            return feature_table.denoised_block(market.close, filtered, self.levels)

        return market_by_market(block, universe, lookback, since)

    def _features_key(self) -> str:
        """Within a run no code changes, so a class and its parameters tell the features apart."""
        kinds = [
            (name, id(type(feature_set)), feature_set.get_params(deep=False))
            for name, feature_set in self.feature_sets.items()
        ]
        return fingerprint(kinds, self.cross_section)

    def _features(self, universe: Universe, since: int) -> LazyFrame:
        sources: dict[str, tuple[Parts, int | None]] = {
            name: (feature_set.transform_panel, feature_set.lookback)
            for name, feature_set in self.feature_sets.items()
        }
        return self._blocks(sources, universe, since)

    def _blocks(
        self, sources: dict[str, tuple[Parts, int | None]], universe: Universe, since: int
    ) -> LazyFrame:
        """The blocks that `sources` give, each with its lookback, after the cross-section."""
        span = range(universe.first_sample(since), len(universe.sample_days))
        blocks = {
            name: feature_table.block(name, parts, universe, since, lookback)
            for name, (parts, lookback) in sources.items()
        }
        cross_section = self.cross_section
        if cross_section and "features" in cross_section.parts:
            rows = Rows(universe, np.arange(span.start, span.stop))
            for name in blocks.keys() & self._cross_section_inputs(cross_section):
                cross_section.apply(blocks[name].values, rows)
        return feature_table.side_by_side(list(blocks.values()), span)

    def _cross_section_inputs(self, cross_section: CrossSection) -> list[str]:
        """The names of the blocks that the cross-section changes."""
        taken = [name for name, one in self.feature_sets.items() if one.takes_cross_section()]
        return self._checked(cross_section.inputs, "cross_section") or [DENOISED, *taken]

    def _selector_inputs(self, frame: Frame) -> np.ndarray:
        """A mask of the columns of `frame` that the selector replaces."""
        assert self.feature_selector
        default = [name for name, one in self.feature_sets.items() if not one.embedding]
        blocks = self._checked(self.feature_selector.inputs, "feature_selector") or default
        return frame.within(blocks)

    def _checked(self, blocks: list[str] | None, group: str) -> list[str] | None:
        unknown = set(blocks or []) - {*self.declared, DENOISED}
        if unknown:
            raise UserError(f"{group}.inputs names {unknown.pop()}, which is not in features.")
        return blocks


def _examples(unscaled: LazyFrame, samples: np.ndarray) -> Frame:
    """The inputs of `samples`, or of as many as fit in memory."""
    return unscaled.rows(thinned(samples, len(unscaled.names)))


def _fit_selector(
    selector: Selector, train: tuple[Frame, np.ndarray], valid: tuple[Frame, np.ndarray], task: Task
) -> Selector:
    return selector.fit(Samples.of(*train), Samples.of(*valid), task)


def _normal_draws(rows: Rows, width: int, seed: int) -> np.ndarray:
    """(rows, width), seeded by each sample's date and ticker so that no other sample counts."""
    stamps = rows.universe.dates.as_unit("ns").asi8[rows.days]
    keys = [[seed, int(stamp) % 2**63] for stamp in stamps]
    for key, ticker in zip(keys, rows.tickers().get("ticker", []), strict=False):
        key.append(zlib.crc32(ticker.encode()))
    return np.array([np.random.default_rng(key).normal(size=width) for key in keys])
