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
from nextbell.forecaster.feature_table import FeatureTable, Parts
from nextbell.forecaster.rows import thinned
from nextbell.forecaster.scaling import Scaler
from nextbell.selection.base import Selector
from nextbell.targets.training import Training

Unscaled = Callable[[np.ndarray], Frame]  # From samples' numbers to their unscaled inputs.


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
                stage.cache = cache

    def fit(self, training: Training, task: Task) -> Unscaled:
        """Fit each stage on the samples that teach. Returns the unscaled inputs of the past."""
        unscaled = self.prepare(training, training.past)
        with timed(self.seconds, "scaler"):
            self.scaler_ = self.fit_scaler(unscaled, training)
        with timed(self.seconds, "feature_selector"):
            self.selector_ = self.fit_selector(unscaled, training, task)
        if self.test_noise:
            self.input_spread_ = self.scaled(_examples(unscaled, training.learn)).values.std(axis=0)
        return unscaled

    def prepare(self, training: Training, universe: Universe) -> Unscaled:
        """Fit the denoiser, and give the unscaled inputs of `universe`. Folds share this work."""
        with timed(self.seconds, "denoiser"):
            self.denoiser_ = self.fit_denoiser(self.denoiser, training) if self.denoiser else None
        self.using(self.cache)
        return self.unscaled(universe)

    def fit_denoiser(self, denoiser: Denoiser, training: Training) -> Denoiser:
        """Fit it on the training closes of the instrument that has the most training samples."""
        learn = Rows(training.past, training.learn)
        instrument = np.bincount(learn.instruments).argmax()
        days = learn.days[learn.instruments == instrument]
        first, last = training.past.bar_days[instrument].searchsorted([days.min(), days.max()])
        close = training.past.markets[training.past.tickers[instrument]].close
        return self.cached_fit(denoiser, close.iloc[max(0, first - denoiser.warmup) : last + 1])

    def fit_scaler(self, unscaled: Unscaled, training: Training) -> Scaler:
        """Fit the scaler on the samples that teach."""
        scaler = clone(self.scaler or Scaler(StandardScaler()))
        examples = _examples(unscaled, training.learn)
        if not self.declared:
            # The model is to read the filtered close alone, and its gap gives the raw one away.
            examples = examples.take(np.array(examples.names) != feature_table.GAP)
        return scaler.fit(examples)

    def fit_selector(self, unscaled: Unscaled, training: Training, task: Task) -> Selector | None:
        """Fit the selector on its scaled input blocks. None if there is none, or it has none."""
        first = self.scaler_.transform(unscaled(training.learn[:1]))
        if not self.feature_selector or not (chosen := self._selector_inputs(first)).any():
            return None
        supervised = self.feature_selector.supervised
        labels = training.labels if supervised else training.labels[:, :0]
        train, valid = (
            (self.scaler_.transform(unscaled(part)).take(chosen), labels[part])
            for part in (
                thinned(rows, len(first.names)) for rows in (training.learn, training.valid)
            )
        )
        task = replace(task, from_paths=None) if supervised else Task()
        return self.cached_fit(self.feature_selector, train, valid, task, fit=_fit_selector)

    def unscaled(self, universe: Universe, since: int = 0) -> Unscaled:
        """The denoised block and the feature sets, for any samples from the day `since` on."""
        sets = self.feature_sets
        with timed(self.seconds, "features"):
            # Within a run no code changes, so a class and its parameters tell the features apart.
            kinds = [(name, id(type(one)), one.get_params(False)) for name, one in sets.items()]
            key = fingerprint(kinds, self.cross_section)
            table = universe.remembered(key, self._features, since)
        count = len(universe.sample_days) - table.first
        table = replace(table, blocks=[block.rows(slice(count)) for block in table.blocks])
        if not self.denoiser_:
            return table.rows
        with timed(self.seconds, "denoiser"):
            lookback = self.denoiser_.lookback
            parts = partial(self._denoised, None if lookback is None else lookback + 1)
            denoised = self._table({DENOISED: (parts, None)}, universe, since)
        return lambda rows: denoised.rows(rows).join(table.rows(rows))

    def scaled(self, unscaled: Frame) -> Frame:
        """What the model gets of these rows: scaled, and then selected."""
        scaled = self.scaler_.transform(unscaled)
        if not self.selector_:
            return scaled
        chosen = self._selector_inputs(scaled)
        return scaled.take(~chosen).join(self.selector_.transform(scaled.take(chosen)))

    def for_windows(self, unscaled: Unscaled, rows: Rows, window: int, noisy: bool) -> LazyFrame:
        """The model's inputs for the windows of `rows`. With `noisy`, `test_noise` is added."""
        universe, days = rows.universe, rows.days
        span = universe.sample_days.searchsorted([days.min() - window + 1, days.max() + 1])

        def compute(samples: np.ndarray) -> Frame:
            frame = self.scaled(unscaled(samples))
            if not noisy or self.input_spread_ is None:
                return frame
            noise = _noise(Rows(universe, samples), len(frame.names), self.seed)
            return replace(
                frame, values=frame.values + self.test_noise * self.input_spread_ * noise
            )

        return LazyFrame(compute, range(*span))

    def cached_fit(self, stage: Stage, *data: Any, fit: Callable[..., Any] | None = None) -> Any:
        """A fitted copy of `stage`, from the cache if it has been fitted on this data before."""
        compute = partial(fit or type(stage).fit, clone(stage), *data)
        if not self.cache:
            return compute()
        return self.cache.get(type(stage).__name__, fingerprint(stage, data), compute)

    def compares(self, part: str) -> CrossSection | None:
        """The cross-section, if it applies to this `part`: features, labels or scores."""
        stage = self.cross_section
        return stage if stage and part in stage.parts else None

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

    def _features(self, universe: Universe, since: int) -> FeatureTable:
        sets = self.feature_sets.items()
        return self._table({k: (v.transform_panel, v.lookback) for k, v in sets}, universe, since)

    def _table(
        self, sources: dict[str, tuple[Parts, int | None]], universe: Universe, since: int
    ) -> FeatureTable:
        """The blocks that `sources` give, each with its lookback, after the cross-section."""
        first = universe.first_sample(since)
        blocks = {
            name: feature_table.block(name, parts, universe, since, lookback)
            for name, (parts, lookback) in sources.items()
        }
        if stage := self.compares("features"):
            own = [key for key, one in self.feature_sets.items() if one.takes_cross_section()]
            rows = Rows(universe, np.arange(first, len(universe.sample_days)))
            for name in {*blocks} & {
                *(self._known(stage.inputs, "cross_section") or [DENOISED, *own])
            }:
                stage.apply(blocks[name].values, rows)
        return FeatureTable(first, list(blocks.values()))

    def _selector_inputs(self, frame: Frame) -> np.ndarray:
        assert self.feature_selector
        default = [
            key for key, feature_set in self.feature_sets.items() if not feature_set.embedding
        ]
        return frame.within(
            self._known(self.feature_selector.inputs, "feature_selector") or default
        )

    def _known(self, blocks: list[str] | None, group: str) -> list[str] | None:
        if unknown := set(blocks or []) - {*self.declared, DENOISED}:
            raise UserError(f"{group}.inputs names {unknown.pop()}, which is not in features.")
        return blocks


def _examples(unscaled: Unscaled, samples: np.ndarray) -> Frame:
    return unscaled(thinned(samples, len(unscaled(samples[:1]).names)))


def _fit_selector(
    selector: Selector, train: tuple[Frame, np.ndarray], valid: tuple[Frame, np.ndarray], task: Task
) -> Selector:
    return selector.fit(Samples.of(*train), Samples.of(*valid), task)


def _noise(rows: Rows, width: int, seed: int) -> np.ndarray:
    """Seeded by each sample's date and ticker, so that it does not depend on the others."""
    keys = [
        [seed, int(stamp) % 2**63] for stamp in rows.universe.dates.as_unit("ns").asi8[rows.days]
    ]
    for key, ticker in zip(keys, rows.tickers().get("ticker", []), strict=False):
        key.append(zlib.crc32(ticker.encode()))
    return np.array([np.random.default_rng(key).normal(size=width) for key in keys])
