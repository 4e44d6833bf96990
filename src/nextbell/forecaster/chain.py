"""The forecaster: from a market, through its inputs and the model, to forecasts."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.frame import DENOISED, RAW
from nextbell.core.progress import timed
from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.data.rows import Histories, Rows
from nextbell.data.samples import Samples
from nextbell.data.side import Source
from nextbell.data.universe import Universe
from nextbell.denoise.base import Denoiser
from nextbell.features.base import FeatureSet
from nextbell.features.prices import Close
from nextbell.forecaster import sources
from nextbell.forecaster.cross_section import CrossSection
from nextbell.forecaster.feature_table import Features, named
from nextbell.forecaster.inputs import InputChain, Unscaled
from nextbell.forecaster.row_filter import RowFilter
from nextbell.forecaster.rows import divide, labelled
from nextbell.forecaster.scaling import Scaler
from nextbell.models.base import Model, checked_outputs, require_label_scale
from nextbell.models.ensemble import as_model
from nextbell.selection.base import Selector
from nextbell.targets.base import Target
from nextbell.targets.calibration import Calibrator
from nextbell.targets.pooled import labels_of
from nextbell.targets.training import Training

COMPARED = 500  # The latest samples that show how far catching up has moved a model's mean.


class Forecaster(Stage):
    """A whole forecasting method: a target, a model, and the stages that make the model's inputs.

    The chain is denoiser, features, cross-section, scaler, selector, windows, model, calibration.
    Its methods name dates by their positions on the data's clock.

    Args:
        target: What is forecast.
        model: A `Model`, a scikit-learn estimator, or the class of an `nn.Module`.
        features: Feature sets, in a list or by name.
        denoiser: Adds the filtered close to the inputs.
        scaler: By default, mean 0 and variance 1 on the training rows.
        feature_selector: Replaces the feature sets by fewer columns.
        row_filter: Leaves out some training rows.
        calibration: Corrects probabilities and sets intervals.
        window: How many bars the model sees for one forecast.
        validation: The latest share of the training dates. It is held out to stop training and to
            calibrate.
        levels: Whether the denoised close is given as a price, and not as a return and a gap.
        test_noise: The standard deviation of noise on the inputs when forecasting, as a share of
            each input's own.
        seed: For that noise.
        cross_section: For a universe, ranks or standardises the features within each day.
        refit_on_validation: Whether the model, once it is calibrated, learns from the validation
            rows too. A network is updated on them, and other models are fitted again. `auto`
            leaves out networks, unless they rank.

    Attributes:
        inputs_: The fitted stages before the model.
        model_: The fitted model.
        seconds_: The time spent in each stage.

    Example:
        ```python
        forecaster = Forecaster(Direction(), LogisticRegression(), features=[Returns(lags=10)])
        result = nextbell.run(prices, forecaster)
        ```
    """

    inputs_: InputChain
    model_: Model | None = None
    _validated: Model | None = None

    def __init__(
        self,
        target: Target,
        model: Any,
        features: Features = None,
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
        cross_section: CrossSection | None = None,
        refit_on_validation: bool | str = "auto",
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
        self.cross_section = cross_section
        self.refit_on_validation = refit_on_validation

    def fresh(self) -> Self:
        """An unfitted copy that shares the cache."""
        return clone(self).using(self.cache)

    def using(self, cache: Cache | None) -> Self:
        """Let the stages keep their results in `cache`."""
        self.cache = cache
        for feature_set in self.feature_sets().values():
            feature_set.cache = cache
        if self.model_:
            self.model_.using(cache)
            self.inputs_.using(cache)
        return self

    def feature_sets(self) -> dict[str, FeatureSet]:
        """Those that the model reads, by name. With none and no denoiser, it reads the close."""
        wants = as_model(self.model).wants
        sets = named(self.features)
        if not (sets or self.denoiser or wants(RAW)):
            sets = {"close": Close(self.levels)}
        return {key: one for key, one in sets.items() if wants(key)}

    def readers(self) -> list[FeatureSet]:
        """Those feature sets, and any through which the cross-section reads the data."""
        others = self.cross_section.readers() if self.cross_section else []
        return [*self.feature_sets().values(), *others]

    def input_chain(self) -> InputChain:
        """The stages before the model, not yet fitted."""
        return InputChain(
            feature_sets=self.feature_sets(),
            declared=list(named(self.features)),
            denoiser=self.denoiser if as_model(self.model).wants(DENOISED) else None,
            cross_section=self.cross_section,
            scaler=self.scaler,
            feature_selector=self.feature_selector,
            levels=self.levels,
            test_noise=self.test_noise,
            seed=self.seed,
            cache=self.cache,
            seconds={},
        )

    def sources(self) -> dict[str, Source]:
        """The side data that the features read, by name."""
        return sources.sources_of(self.feature_sets().values())

    def with_sources(
        self, market: Market | Universe, data_dir: Path, revisions: bool = False
    ) -> Universe:
        """`market` with the side data that the features read, and only those own columns."""
        return sources.supplied(Universe.of(market), self.readers(), data_dir, revisions)

    @property
    def warmup(self) -> int:
        return max(stage.warmup for stage in self._stages()) + self.window

    @property
    def memory(self) -> int:
        return max(stage.memory for stage in self._stages()) + self.window

    def check(self) -> None:
        """Refuse a mistake in a late stage's parameters before an early stage has trained."""
        if self.window < 1 or not 0 < self.validation < 1 or self.test_noise < 0:
            raise UserError(
                "window must be 1 or more, validation between 0 and 1, and test_noise 0 or more."
            )
        if self.refit_on_validation not in (True, False, "auto"):
            raise UserError("refit_on_validation must be true, false or auto.")
        self.check_model_suits_target()
        compared = self.cross_section.parts if self.cross_section else ()
        if self.target.task.classes and {"labels", "scores"} & set(compared):
            raise UserError(
                "cross_section.apply_to takes labels and scores only where they are numbers, as "
                "with target=rank. These labels are classes."
            )
        for stage in (self, *self.feature_sets().values()):
            stage.check_parameters()
        as_model(self.model).check([DENOISED, *self.feature_sets()], self.window, self.target.task)

    def check_model_suits_target(self) -> None:
        """The part of `check` that needs no other stage than those two."""
        model = as_model(self.model)
        for stage in (self.target, model):
            stage.check_parameters()
        if reason := model.cannot_learn(self.target.task):
            raise UserError(f"This model cannot forecast {self.target.title}: {reason}.")

    def usable(self, universe: Universe, days: np.ndarray) -> Rows:
        """The samples on `days` that follow the warm-up, and that no feature set leaves out."""
        rows = Rows.on(universe, days[days >= self.warmup])
        for feature_set in self.feature_sets().values():
            if len(rows) and type(feature_set).usable is not FeatureSet.usable:
                rows = rows[rows.at_own_bars(feature_set.usable)]
        return rows

    def plan(self, past: Universe, days: np.ndarray) -> Training:
        """The samples that `fit` would use. Refuses what cannot work, without training."""
        return divide(self._teaching(past, days), self.target, self.validation, self.warmup)

    def fit(
        self,
        past: Market | Universe,
        days: np.ndarray,
        on_epoch: Callable[[float], None] | None = None,
    ) -> Self:
        """Learn from `days` of `past`. Samples whose outcome `past` does not hold are left out."""
        training = self.plan(Universe.of(past), days)
        self.inputs_ = self.input_chain()
        self.seconds_ = self.inputs_.seconds
        training = replace(training, labels=self._taught(training.past))
        task = replace(self.target.task, on_epoch=on_epoch)
        self.learn_rows_, self.valid_rows_ = training.learn, training.valid
        self.trained_through_ = past.dates[-1].isoformat()
        unscaled = self.inputs_.fit(training, self.target.task)
        everything = self._samples(unscaled, training.rows, noisy=False)
        if not everything.frame.names and not as_model(self.model).wants(RAW):
            raise UserError(
                "The model has no inputs: every feature that it reads is absent, constant or "
                "mostly missing on the training rows. Check features=[...] and their dates."
            )
        train, valid, everything = (
            replace(everything, rows=part, y=training.labels[part])
            for part in (training.learn, training.valid, training.everything)
        )
        model = self.model_ = self._validated = clone(as_model(self.model)).using(self.cache)
        model.start_up(train)
        with timed(self.seconds_, "model"):
            model.fit(train, valid, task)
            self.valid_outputs_ = checked_outputs(model, replace(valid, y=None))
            require_label_scale(model, self.valid_outputs_, everything)
            if self.refit_on_validation:
                unlearned = np.setdiff1d(training.everything, training.learn)
                new = replace(everything, rows=unlearned, y=training.labels[unlearned])
                always = self.refit_on_validation != "auto"
                self.model_ = model.caught_up(everything, new, self.target.task, always)
        learned = train if self.model_ is model else everything
        self.labelled_through_ = past.dates[learned.days.max()].isoformat()
        held_out = Rows(training.past, training.valid)
        calibrator = clone(self.calibration or Calibrator())
        self.calibration_ = self.target.calibrate(calibrator, self.valid_outputs_, training)
        self.valid_loss_ = self.loss(self.calibration_.transform(self.valid_outputs_), held_out)
        if self.model_ is model:
            return self
        if task.classes:
            # Both models have learned these samples, so neither has the edge of recalling them.
            both = replace(train.take(train.days >= train.days[-COMPARED:].min()), y=None)
            self.calibration_.follow(*(checked_outputs(one, both) for one in (model, self.model_)))
        elif calibrator.adaptive:
            moved = checked_outputs(self.model_, replace(valid, y=None)) - self.valid_outputs_
            self.calibration_.follow_errors(moved / held_out.at(self.target.spread)[:, None])
        return self

    def as_validated(self) -> Self:
        """A copy with the model as it was before it learned from the validation rows."""
        earlier = copy(self)
        earlier.model_ = self._validated or self.model_
        return earlier.using(self.cache)

    def updated(self, past: Universe) -> Self:
        """A copy whose model has also learned the labels that `past` holds since its last lesson.

        The other stages and the calibration stay as they were fitted. New labels wait for a later
        update while they are all the same, lack a class, or are too few for the model.
        """
        first = past.dates.searchsorted(pd.Timestamp(self.labelled_through_), "right")
        rows = self._teaching(past, np.arange(first, len(past) - 1))
        labels, task = self._taught(past), self.target.task
        new = Rows(past, labelled(labels, rows.numbers))
        if len(np.unique(labels[new.numbers], axis=0)) < max(2, task.classes):
            return self
        later = copy(self)
        later.trained_through_ = past.dates[-1].isoformat()
        later.labelled_through_ = past.dates[new.days.max()].isoformat()
        samples = later.using(self.cache)._samples(later._leading_up(new), new, noisy=False)
        assert self.model_
        with timed(self.seconds_, "model"):
            later.model_ = self.model_.updated(replace(samples, y=labels[new.numbers]), task)
        return self if later.model_ is self.model_ else later

    def unmoved(self, later: Self, rows: Rows) -> list[str]:
        """The names of its models that give the same outputs for `rows` in `later`, an update."""
        assert self.model_ and later.model_
        samples = self._samples(self._leading_up(rows), rows, noisy=False)
        return self.model_.unmoved(later.model_, samples)

    def outputs(self, rows: Rows, unscaled: Unscaled | None = None) -> np.ndarray:
        """(rows, outputs): calibrated probabilities or labels, from `unscaled` if it is given."""
        assert self.model_
        samples = self._samples(unscaled or self._leading_up(rows), rows, noisy=True)
        with timed(self.seconds_, "model"):
            outputs = self.calibration_.transform(checked_outputs(self.model_, samples))
        if stage := self.inputs_.compares("scores"):
            stage.apply(outputs := outputs.copy(), rows)
        return outputs

    def loss(self, outputs: np.ndarray, rows: Rows) -> float:
        """The target's objective, for `outputs` of `rows` whose outcomes their universe holds."""
        labels = labels_of(self.target, rows.universe)[rows.numbers]
        return float(self.target.objective(outputs, labels, rows))

    def forecast(self, rows: Rows) -> pd.DataFrame:
        """The target's forecasts for `rows`, indexed by their numbers."""
        outputs = self.target.outputs(self.outputs, rows)
        return self.target.forecast(outputs, rows, self.calibration_).set_axis(rows.numbers)

    def predict(self, market: Market | Universe, days: np.ndarray) -> pd.DataFrame:
        """The forecasts issued on `days`, indexed by day. A universe's have a `ticker` column."""
        rows = Rows.on(market, days)
        forecasts = self.forecast(rows).reset_index(drop=True)
        return pd.DataFrame(rows.tickers(), forecasts.index).join(forecasts).set_axis(rows.days)

    def _teaching(self, past: Universe, days: np.ndarray) -> Rows:
        rows = self.usable(past, days)
        return rows[rows.at(self.row_filter.keep)] if self.row_filter and len(rows) else rows

    def _taught(self, past: Universe) -> np.ndarray:
        """The labels of every sample, as the model learns them."""
        labels = labels_of(self.target, past)
        if stage := self.inputs_.compares("labels"):
            stage.apply(labels := labels.copy(), Rows.on(past))
        return labels

    def _leading_up(self, rows: Rows) -> Unscaled:
        """The inputs of the dates that the windows of `rows` cover."""
        first = max(int(rows.days.min()) - self.window + 1, 0)
        return self.inputs_.unscaled(rows.universe, first)

    def _samples(self, unscaled: Unscaled, rows: Rows, noisy: bool) -> Samples:
        frame = self.inputs_.for_windows(unscaled, rows, self.window, noisy)
        past = Histories(rows.universe)
        return Samples(frame, rows.numbers, self.window, None, self.target.task, past)

    def _stages(self) -> list[Stage]:
        inputs = self.input_chain()
        stages = self.target, as_model(self.model), *inputs.feature_sets.values(), inputs.denoiser
        return [stage for stage in stages if stage is not None]
