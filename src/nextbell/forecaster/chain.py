"""The forecaster: denoiser, features, scaler, selector, windows, model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.stage import DENOISED, RAW, Frame, Samples, Stage
from nextbell.data.market import Market
from nextbell.data.side import Source
from nextbell.denoise.base import Denoiser
from nextbell.features.base import FeatureSet
from nextbell.forecaster.calibration import Calibrator
from nextbell.forecaster.row_filter import RowFilter
from nextbell.forecaster.rows import TrainingRows, divide
from nextbell.forecaster.scaling import Scaler
from nextbell.models.ensemble import as_model
from nextbell.selection.base import Selector
from nextbell.targets.base import Target


class Forecaster(Stage):
    """A stage that feeds no block that the model reads is skipped.

    The latest `validation` share of the training rows is held out to stop training and calibrate.
    With `levels` the denoised close is given as it is, and otherwise as its return and its gap to
    the close. `test_noise` is the standard deviation of noise on the model's inputs when it
    forecasts, as a share of each input's own.
    """

    def __init__(
        self,
        target: Target,
        model: Any,
        features: dict[str, FeatureSet] | None = None,
        denoiser: Denoiser | None = None,
        scaler: Scaler | None = None,
        feature_selector: Selector | None = None,
        row_filter: RowFilter | None = None,
        calibration: Calibrator | None = None,
        window: int = 20,
        validation: float = 0.15,
        levels: bool = False,
        test_noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.target = target
        self.model = model
        self.features = features
        self.denoiser = denoiser
        self.scaler = scaler
        self.feature_selector = feature_selector
        self.row_filter = row_filter
        self.calibration = calibration
        self.window = window
        self.validation = validation
        self.levels = levels
        self.test_noise = test_noise
        self.seed = seed

    def fresh(self) -> Self:
        """An unfitted copy that shares the cache."""
        return clone(self).using(self.cache)

    def using(self, cache: Cache | None) -> Self:
        self.cache = cache
        for stage in (*self.feature_sets().values(), getattr(self, "denoiser_", None)):
            if stage is not None:
                stage.cache = cache
        return self

    def feature_sets(self) -> dict[str, FeatureSet]:
        """Those that the model reads."""
        wants = as_model(self.model).wants
        return {key: one for key, one in (self.features or {}).items() if one and wants(key)}

    def sources(self) -> dict[str, Source]:
        found: dict[str, Source] = {}
        for feature_set in self.feature_sets().values():
            for name, source in feature_set.sources().items():
                if found.setdefault(name, source) != source:
                    raise UserError(f"Two side series are named {name}. Rename one of them.")
        return found

    def with_sources(self, market: Market, data_dir: Path, refresh: bool = False) -> Market:
        """`market` with the side data that the features read."""
        lacking = {name: one for name, one in self.sources().items() if name not in market.side}
        return market.with_side(
            {name: one.load(data_dir, refresh) for name, one in lacking.items()}
        )

    @property
    def warmup(self) -> int:
        return max(stage.warmup for stage in self._stages()) + self.window

    @property
    def memory(self) -> int:
        return max(stage.memory for stage in self._stages()) + self.window

    def check(self) -> None:
        """Refuse a mistake in a late stage's parameters before an early stage has trained."""
        as_model(self.model).check([DENOISED, *self.feature_sets()], self.window, self.target.task)
        for stage in (self.denoiser, self.feature_selector):
            if trainer := getattr(stage, "trainer", None):
                trainer.check()

    def usable(self, market: Market, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that have a full window, and that no feature set leaves out."""
        rows = rows[rows >= self.warmup]
        for feature_set in self.feature_sets().values():
            rows = rows[feature_set.usable(market)[rows]]
        return rows

    def plan(self, past: Market, rows: np.ndarray) -> TrainingRows:
        """The rows that `fit` would use. Refuses what cannot work, at no cost."""
        model, task = as_model(self.model), self.target.task
        if self.window < 1 or self.target.horizon < 1 or not 0 < self.validation < 1:
            raise UserError(
                "window and target.horizon must be 1 or more, and validation in (0, 1)."
            )
        if not model.serves(task):
            raise UserError(f"This model cannot forecast a {task.kind} target. Choose another.")
        rows = self.usable(past, rows)
        if self.row_filter:
            rows = rows[self.row_filter.keep(past)[rows]]
        return divide(past, rows, self.target, self.validation, self.warmup)

    def fit(
        self, past: Market, rows: np.ndarray, on_epoch: Callable[[float], None] | None = None
    ) -> Self:
        """Learn from `rows` of `past`. Rows whose outcome `past` does not hold are left out."""
        self.seconds_: dict[str, float] = {}
        plan, task = self.plan(past, rows), self.target.task
        self.learn_rows_, self.valid_rows_ = plan.learn, plan.valid
        self.columns_ = list(past.bars.columns)
        self.trained_through_ = past.dates[-1].isoformat()
        frame = self.fit_inputs(past, plan)
        train, valid, everything = (
            Samples(frame, past.bars, part, self.window, plan.labels[part])
            for part in (plan.learn, plan.valid, plan.everything)
        )
        with self._timed("model"):
            self.model_ = clone(as_model(self.model))
            self.model_.fit(train, valid, replace(task, on_epoch=on_epoch))
            self.valid_outputs_ = self.model_.predict(valid)
            self.model_.absorb(everything, task)
        self.calibration_ = clone(self.calibration or Calibrator())
        if task.classifies:
            share = float(everything.labels.mean())
            self.calibration_.fit_classes(self.valid_outputs_, valid.labels, share, max(task.steps))
        else:
            errors = (valid.labels - self.valid_outputs_)[:, 0]
            self.calibration_.fit_errors(errors / self.target.spread(past)[plan.valid])
        return self

    def fit_inputs(self, past: Market, plan: TrainingRows) -> Frame:
        """Fit the stages before the model, and return the model's inputs."""
        with self._timed("denoiser"):
            self.denoiser_ = self.fit_denoiser(past, plan) if self._denoises() else None
        frame = self.using(self.cache).blocks(past)
        with self._timed("scaler"):
            self.scaler_ = self.fit_scaler(frame, plan)
            frame = self.scaler_.transform(frame)
        with self._timed("feature_selector"):
            self.selector_ = self.fit_selector(frame, plan)
        frame = self.select(frame)
        if not frame.names and not as_model(self.model).wants(RAW):
            raise UserError(
                "The model has no inputs: every feature that it reads is absent, constant or "
                "mostly missing on the training rows. Check features=[...] and their dates."
            )
        self.input_spread_ = frame.values[plan.learn].std(axis=0) if self.test_noise else None
        return frame

    def fit_denoiser(self, past: Market, plan: TrainingRows) -> Denoiser:
        assert self.denoiser
        start = max(0, plan.learn.min() - self.denoiser.warmup)
        return self._fitted(self.denoiser, past.close.iloc[start : plan.learn.max() + 1])

    def fit_scaler(self, frame: Frame, plan: TrainingRows) -> Scaler:
        return clone(self.scaler or Scaler(StandardScaler())).fit(frame, plan.learn)

    def fit_selector(self, scaled: Frame, plan: TrainingRows) -> Selector | None:
        if not self.feature_selector or not (chosen := self._selector_inputs(scaled)).any():
            return None
        labels = plan.labels if self.feature_selector.supervised else plan.labels[:, :0]
        train, valid = (
            Samples(scaled.take(chosen), pd.DataFrame(), part, 1, labels[part])
            for part in (plan.learn, plan.valid)
        )
        return self._fitted(self.feature_selector, train, valid, self.target.task)

    def blocks(self, market: Market) -> Frame:
        """The denoised block and the feature sets, before scaling."""
        blocks = {}
        if self.denoiser_:
            with self._timed("denoiser"):
                filtered = self.denoiser_.transform(market.close)
            columns = {
                "denoised_return": filtered.pct_change(),
                "denoised_gap": market.close / filtered - 1,
            }
            blocks[DENOISED] = pd.DataFrame({"denoised": filtered} if self.levels else columns)
        with self._timed("features"):
            for key, feature_set in self.feature_sets().items():
                blocks[key] = pd.DataFrame(feature_set.transform(market))
                if not blocks[key].index.equals(market.bars.index):
                    raise UserError(
                        f"The feature set {key} must return one row a bar, with the bars' index. "
                        "Leave missing values as NaN instead of dropping their rows."
                    )
        return Frame.of(blocks, len(market))

    def select(self, scaled: Frame) -> Frame:
        if not self.selector_:
            return scaled
        chosen = self._selector_inputs(scaled)
        return scaled.take(~chosen).join(self.selector_.transform(scaled.take(chosen)))

    def outputs(self, market: Market, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs): calibrated probabilities, or labels."""
        frame = self.blocks(market)
        if list(zip(frame.blocks, frame.names, strict=True)) != self.scaler_.given_:
            raise UserError(
                "The features differ from those of training, when the bars had "
                f"{', '.join(self.columns_)}. Give data with the same columns, or refit."
            )
        # Only the bars inside a window go further, which matters when the history is long.
        first = rows.min() - self.window + 1
        frame = self.select(
            self.scaler_.transform(replace(frame, values=frame.values[first : rows.max() + 1]))
        )
        return self.from_inputs(frame, first, market, rows)

    def from_inputs(self, frame: Frame, first: int, market: Market, rows: np.ndarray) -> np.ndarray:
        """The outputs, from model inputs whose first line is bar `first` of `market`."""
        values = np.zeros((rows.max() + 1, len(frame.names)), dtype=np.float32)
        values[first:] = frame.values
        if self.input_spread_ is not None:
            for row in range(first, len(values)):
                rng = np.random.default_rng([self.seed, market.dates[row].value % 2**63])
                values[row] += (
                    self.test_noise * self.input_spread_ * rng.normal(size=values.shape[1])
                )
        with self._timed("model"):
            outputs = self.model_.predict(
                Samples(replace(frame, values=values), market.bars, rows, self.window)
            )
        if not np.isfinite(outputs).all():
            raise UserError("The model gave forecasts that are not numbers. Try scaler=standard.")
        return self.calibration_.transform(outputs)

    def predict(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        """The forecasts issued at `rows`, indexed by row."""
        return self.target.forecast(self.outputs, self.calibration_.errors_, market, rows)

    def _denoises(self) -> bool:
        return self.denoiser is not None and as_model(self.model).wants(DENOISED)

    def _stages(self) -> list[Stage]:
        denoisers = [self.denoiser] if self.denoiser and self._denoises() else []
        return [self.target, as_model(self.model), *self.feature_sets().values(), *denoisers]

    def _selector_inputs(self, frame: Frame) -> np.ndarray:
        sets = self.feature_sets()
        named = self.feature_selector.inputs if self.feature_selector else None
        if unknown := set(named or []) - {*(self.features or {}), DENOISED}:
            raise UserError(
                f"feature_selector.inputs names {unknown.pop()}, which is not in features."
            )
        return frame.within(named or [key for key, one in sets.items() if not one.embedding])

    def _fitted(self, stage: Any, *data: Any) -> Any:
        if not self.cache:
            return clone(stage).fit(*data)
        key = fingerprint(stage, data)
        return self.cache.get(type(stage).__name__, key, lambda: clone(stage).fit(*data))

    @contextmanager
    def _timed(self, group: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds_[group] = self.seconds_.get(group, 0.0) + time.perf_counter() - start
