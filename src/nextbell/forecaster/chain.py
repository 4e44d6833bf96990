"""The forecaster: from a market, through its inputs and the model, to forecasts."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.frame import DENOISED, RAW, LazyFrame
from nextbell.core.progress import timed
from nextbell.core.ranges import Count, NonNegative, Share, check_ranges
from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Samples
from nextbell.data.side import Source
from nextbell.data.universe import Universe
from nextbell.denoise.base import Denoiser
from nextbell.features.base import FeatureSet
from nextbell.features.prices import Close
from nextbell.forecaster import sources
from nextbell.forecaster.cross_section import CrossSection
from nextbell.forecaster.feature_table import Features, named
from nextbell.forecaster.inputs import InputChain
from nextbell.forecaster.row_filter import RowFilter
from nextbell.forecaster.rows import divide, labelled
from nextbell.forecaster.scaling import Scaler
from nextbell.models.base import Model, checked_outputs, require_label_scale
from nextbell.models.ensemble import as_model
from nextbell.selection.base import Selector
from nextbell.targets.base import Target, Training, labels_of
from nextbell.targets.calibration import Calibrator

COMPARED = 500  # The latest samples that show how far a refit has moved a model's mean.
STRETCH = 5  # Dates in a row that an update replays. They share most of their windows' bars.


@dataclass(eq=False, repr=False)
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
        train_bars: Of the dates that a fold gives it, learn from only so many of the latest. It is
            how a search tries values of `split.train_bars`.

    Attributes:
        inputs_: The fitted stages before the model.
        model_: The fitted model.
        calibration_: The fitted calibrator.
        learn_rows_: The numbers of the samples that the model was first fitted on.
        valid_rows_: The numbers of the validation samples.
        valid_outputs_: (validation samples, outputs), before the calibration and the refit.
        valid_loss_: The target's objective on those outputs, once calibrated.
        trained_from_: The date of the first training sample, in ISO format.
        trained_through_: The last date of the data that it has seen, in ISO format.
        labelled_through_: The date of the last sample whose label the model has learned.
        seconds_: The time spent in each stage.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> forecaster = nextbell.Forecaster(
        ...     nextbell.Direction(), LogisticRegression(), features=[nextbell.Returns(lags=3)]
        ... )
        >>> market = nextbell.Market.of(prices)
        >>> past = market.known_at(market.issues[300])
        >>> forecasts = forecaster.fit(past, np.arange(300)).predict(market, np.arange(300, 305))
        >>> forecasts.index.tolist()
        [300, 301, 302, 303, 304]
    """

    target: Target
    model: Any
    features: Features = None
    denoiser: Denoiser | None = None
    scaler: Scaler | None = None
    feature_selector: Selector | None = None
    row_filter: RowFilter | None = None
    calibration: Calibrator | None = None
    window: Count = 20
    validation: Share = 0.15
    levels: bool = False
    test_noise: NonNegative = 0.0
    seed: int = 0
    cross_section: CrossSection | None = None
    refit_on_validation: bool | str = "auto"
    train_bars: Count | None = None

    inputs_: InputChain = field(init=False)
    model_: Model | None = field(init=False, default=None)
    _validated: Model | None = field(init=False, default=None)  # The model before its refit.

    def fit(
        self,
        past: Market | Universe,
        days: np.ndarray,
        on_epoch: Callable[[float], None] | None = None,
    ) -> Self:
        """Fit every stage, and return this forecaster.

        Args:
            past: The data as it stood at the cutoff. Samples whose outcome it lacks are left out.
            days: The training dates, as positions on the clock. The latest of them validate.
            on_epoch: Gets a network's validation loss after each epoch.
        """
        # 1. Divide the labelled samples by date, into those to learn from and those to validate on.
        training = self.plan(Universe.of(past), days)
        training = replace(training, labels=self._labels(training.past))
        self.learn_rows_ = training.learn
        self.valid_rows_ = training.valid
        self.trained_from_ = past.dates[training.rows.days.min()].isoformat()
        self.trained_through_ = past.dates[-1].isoformat()

        # 2. Fit the denoiser, compute the features, and fit the scaler and the selector.
        self.inputs_ = self.input_chain()
        self.seconds_ = self.inputs_.seconds
        unscaled = self.inputs_.fit(training, self.target.task)
        samples = self._training_samples(unscaled, training)

        # 3. Fit the model, and forecast the validation samples, which it has not learned.
        self.model_ = self._validated = self._fit_model(samples, training, on_epoch)
        self.valid_outputs_ = self._validate(self.model_, samples, training)

        # 4. Let it learn from the validation samples too, since they are the most recent.
        self.model_ = self._refit(self.model_, samples, training)
        is_refitted = self.model_ is not self._validated
        learned = training.everything if is_refitted else training.learn
        self.labelled_through_ = past.dates[Rows(training.past, learned).days.max()].isoformat()

        # 5. Calibrate on the forecasts of step 3, and allow for how far step 4 moved the model.
        self._calibrate(training)
        if is_refitted:
            self._follow_refit(samples, training)
        return self

    def updated(self, past: Universe) -> Self:
        """A copy whose model has also learned the labels that became known since its last fit.

        The other stages and the calibration stay as they were fitted. New labels wait for a later
        update while they are all the same, lack a class, or are too few for the model. The
        forecaster itself is then returned.
        """
        assert self.model_
        task = self.target.task
        first = past.dates.searchsorted(pd.Timestamp(self.labelled_through_), "right")
        rows = self._trainable(past, np.arange(first, len(past) - 1))
        labels = self._labels(past)
        new = Rows(past, labelled(labels, rows.numbers))
        if len(np.unique(labels[new.numbers], axis=0)) < max(2, task.classes):
            return self
        samples = replace(
            self._samples(self._leading_up(new), new, noisy=False),
            y=labels[new.numbers],
            earlier=cache(partial(self._earlier, new, labels)),  # An ensemble's members share it.
        )
        with timed(self.seconds_, "model"):
            model = self.model_.updated(samples, task)
        if model is self.model_:
            return self
        later = copy(self)
        later.model_ = model
        later.trained_through_ = past.dates[-1].isoformat()
        later.labelled_through_ = past.dates[new.days.max()].isoformat()
        return later

    def fresh(self) -> Self:
        """An unfitted copy that shares the cache."""
        return clone(self)

    def using(self, cache: Cache | None) -> Self:
        """Let all its stages keep their results in `cache`, and return this forecaster."""
        if self.model_:
            self.inputs_.using(cache)
        return super().using(cache)

    def feature_sets(self) -> dict[str, FeatureSet]:
        """Those that the model reads, by name. With none and no denoiser, it reads the close."""
        wants = as_model(self.model).wants
        sets = named(self.features)
        if not (sets or self.denoiser or wants(RAW)):
            sets = {"close": Close(self.levels)}
        return {key: one for key, one in sets.items() if wants(key)}

    def given_names(self) -> frozenset[str]:
        """The features that the user has named."""
        return frozenset(name for one in self.feature_sets().values() for name in one.given_names())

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

    @property
    def warmup(self) -> int:
        """The bars before the first sample that has a full window of inputs."""
        return max(stage.warmup for stage in self._stages()) + self.window

    @property
    def memory(self) -> int:
        """The bars after which a forecast no longer depends on where the history starts."""
        return max(stage.memory for stage in self._stages()) + self.window

    def check(self) -> None:
        """Refuse a mistake in a late stage's parameters before an early stage has trained."""
        check_ranges(self)
        if self.refit_on_validation not in (True, False, "auto"):
            raise UserError("refit_on_validation must be true, false or auto.")
        self.check_model_suits_target()
        if self.target.task.classes and (self._compares("labels") or self._compares("scores")):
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
        reason = model.cannot_learn(self.target.task)
        if reason:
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
        rows = self._trainable(past, self.latest(days))
        return divide(rows, self.target, self.validation, self.warmup)

    def latest(self, days: np.ndarray) -> np.ndarray:
        """Those of a fold's training `days` that it learns from: the last `train_bars`, or all."""
        return days[-self.train_bars :] if self.train_bars else days

    def as_validated(self) -> Self:
        """A copy with the model as it was before it learned from the validation rows."""
        earlier = copy(self)
        earlier.model_ = self._validated or self.model_
        return earlier

    def unmoved(self, later: Self, rows: Rows) -> list[str]:
        """The names of its models that give the same outputs for `rows` in `later`, an update."""
        assert self.model_ and later.model_
        samples = self._samples(self._leading_up(rows), rows, noisy=False)
        return self.model_.unmoved(later.model_, samples)

    def outputs(self, rows: Rows, unscaled: LazyFrame | None = None) -> np.ndarray:
        """(rows, outputs): calibrated probabilities or labels.

        Args:
            rows: The samples to forecast.
            unscaled: Their inputs, if those are at hand or have been altered on purpose.
        """
        assert self.model_
        samples = self._samples(unscaled or self._leading_up(rows), rows, noisy=True)
        with timed(self.seconds_, "model"):
            outputs = self.calibration_.transform(checked_outputs(self.model_, samples))
        if self._compares("scores"):
            return self._across_stocks(outputs, rows)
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

    def _training_samples(self, unscaled: LazyFrame, training: Training) -> Samples:
        """All training samples, with their inputs and labels."""
        samples = self._samples(unscaled, training.rows, noisy=False)
        if not samples.frame.names and not as_model(self.model).wants(RAW):
            raise UserError(
                "The model has no inputs: every feature that it reads is absent, constant or "
                "mostly missing on the training rows. Check features=[...] and their dates."
            )
        return replace(samples, y=training.y)

    def _fit_model(
        self, samples: Samples, training: Training, on_epoch: Callable[[float], None] | None
    ) -> Model:
        train = _part(samples, training, training.learn)
        valid = _part(samples, training, training.valid)
        model: Model = clone(as_model(self.model))
        model.start_up(train)
        with timed(self.seconds_, "model"):
            model.fit(train, valid, replace(self.target.task, on_epoch=on_epoch))
        return model

    def _validate(self, model: Model, samples: Samples, training: Training) -> np.ndarray:
        """(validation samples, outputs), which are refused if they cannot be the labels' kind."""
        with timed(self.seconds_, "model"):
            outputs = checked_outputs(model, replace(samples, rows=training.valid, y=None))
            require_label_scale(model, outputs, samples)
        return outputs

    def _refit(self, model: Model, samples: Samples, training: Training) -> Model:
        """A copy of `model` that has learned all `samples`; itself if it is not to be refitted."""
        if not self.refit_on_validation:
            return model
        rows = Rows(training.past, np.setdiff1d(training.everything, training.learn))
        earlier = cache(partial(self._earlier, rows, training.labels))
        new = replace(_part(samples, training, rows.numbers), earlier=earlier)
        always = self.refit_on_validation != "auto"
        with timed(self.seconds_, "model"):
            return model.refitted(samples, new, self.target.task, always)

    def _earlier(self, new: Rows, labels: np.ndarray, count: int, seed: int) -> list[Samples]:
        """A draw of `count` of the dates before `new` that were learned, in whole stretches."""
        past = new.universe
        first = past.dates.searchsorted(pd.Timestamp(self.trained_from_))
        days = np.arange(first, new.days.min())
        rows = Rows(past, labelled(labels, self._trainable(past, days).numbers))
        stretch_of = (new.days.min() - 1 - rows.days) // STRETCH
        # The number of dates gives each update a draw of its own, and the same one when live.
        drawn = np.random.default_rng([seed, len(days)]).permutation(np.unique(stretch_of))
        stretches = [rows[stretch_of == one] for one in drawn[: math.ceil(count / STRETCH)]]
        unscaled = self._leading_up(rows)
        return [
            replace(self._samples(unscaled, one, noisy=False), y=labels[one.numbers])
            for one in stretches
        ]

    def _calibrate(self, training: Training) -> None:
        calibrator = clone(self.calibration or Calibrator())
        self.calibration_ = self.target.calibrate(calibrator, self.valid_outputs_, training)
        calibrated = self.calibration_.transform(self.valid_outputs_)
        self.valid_loss_ = self.loss(calibrated, Rows(training.past, training.valid))

    def _follow_refit(self, samples: Samples, training: Training) -> None:
        """Move the calibration by as much as the refit has moved the model's outputs."""
        assert self._validated and self.model_
        if self.target.task.classes:
            # Both models have learned these samples, so neither has the edge of recalling them.
            learned = replace(samples, rows=training.learn, y=None)
            latest = learned.take(learned.days >= learned.days[-COMPARED:].min())
            before = checked_outputs(self._validated, latest)
            after = checked_outputs(self.model_, latest)
            self.calibration_.follow(before, after)
        elif (self.calibration or Calibrator()).adaptive:
            after = checked_outputs(self.model_, replace(samples, rows=training.valid, y=None))
            spread = Rows(training.past, training.valid).at(self.target.spread)
            self.calibration_.follow_errors((after - self.valid_outputs_) / spread[:, None])

    def _trainable(self, past: Universe, days: np.ndarray) -> Rows:
        """The usable samples on `days` that the row filter keeps."""
        rows = self.usable(past, days)
        if self.row_filter and len(rows):
            return rows[rows.at(self.row_filter.keep)]
        return rows

    def _labels(self, past: Universe) -> np.ndarray:
        """(all samples of `past`, labels), as the model learns them."""
        labels = labels_of(self.target, past)
        if self._compares("labels"):
            return self._across_stocks(labels, Rows.on(past))
        return labels

    def _compares(self, part: str) -> bool:
        return self.cross_section is not None and part in self.cross_section.parts

    def _across_stocks(self, values: np.ndarray, rows: Rows) -> np.ndarray:
        """A copy of (rows, columns) `values` after the cross-section."""
        assert self.cross_section
        values = values.copy()
        self.cross_section.apply(values, rows)
        return values

    def _leading_up(self, rows: Rows) -> LazyFrame:
        """The inputs of the dates that the windows of `rows` cover."""
        first = max(int(rows.days.min()) - self.window + 1, 0)
        return self.inputs_.unscaled(rows.universe, first)

    def _samples(self, unscaled: LazyFrame, rows: Rows, noisy: bool) -> Samples:
        frame = self.inputs_.for_windows(unscaled, rows, self.window, noisy)
        return replace(Samples.at(rows, frame, self.window), task=self.target.task)

    def _stages(self) -> list[Stage]:
        inputs = self.input_chain()
        stages = self.target, as_model(self.model), *inputs.feature_sets.values(), inputs.denoiser
        return [stage for stage in stages if stage is not None]


def _part(samples: Samples, training: Training, numbers: np.ndarray) -> Samples:
    """The training samples with these numbers, and their labels."""
    return replace(samples, rows=numbers, y=training.labels[numbers])
