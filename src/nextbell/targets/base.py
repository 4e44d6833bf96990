"""The target's contract, and its labels and truth for the samples of any number of instruments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.fingerprint import value_fingerprint
from nextbell.core.stage import Stage
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Task
from nextbell.data.universe import Universe
from nextbell.numerics.stats.comparison import interval, resamples_by_day
from nextbell.targets.calibration import Calibrator
from nextbell.targets.presentation import Presentation
from nextbell.targets.tables import DAY, Columns, by_day

Predict = Callable[[Rows], np.ndarray]


class Target(Stage, Presentation):
    """What is forecast, with all that is needed to learn it, judge it and show it.

    *Labels* are what a model learns. *Forecasts* (`y_pred`) and the *truth* (`y_true`) are in the
    user's units. A target that forecasts a number needs only `labels` and `baselines`; see
    `Classes` for one that forecasts a class.

    The verdict compares the `losses` with each baseline's, by a one-sided Diebold-Mariano test with
    Harvey's correction. With `n` dates, and `h` forecasts that share a bar of their outcomes, its t
    distribution has `n / (4h - 3) - 1` degrees of freedom. A variance that is not positive gives p
    = 1.

    The built-in targets that read closes have the baseline `one_lag`: a regression on the last
    bar's return, and on its close against its open and its range. Where over 2% of closes repeat
    the one before, it reads that too. In a universe, `catch_up` adds the market's move since the
    stock's close last changed, and the last returns of three principal components. A ranking has
    both with `delay=0`, and otherwise only `catch_up`, where closes repeat. Boosted trees get up to
    a fifth more from a bounce than these linear rules do. So where one of them beats the other
    baselines (p < 0.01), a model must beat it by a third of that margin.

    Args:
        horizon: How many bars the outcome spans.

    Attributes:
        delay: How many closes after the forecast the outcome starts.
        headline: The metric that leads a table.
        higher_is_better: Whether more of that metric is better.
        unit: What `y_pred` is measured in.
        forecast_columns: The columns that are read from another tool's forecasts.

    Example:
        >>> class Range(nextbell.Target):
        ...     def labels(self, market):
        ...         bars = market.bars
        ...         return (bars["high"] / bars["low"] - 1).shift(-self.horizon).to_numpy()
        ...
        ...     def baselines(self, training, rows):
        ...         return {"mean": pd.DataFrame({"y_pred": np.full(len(rows), training.y.mean())})}
        >>> Range().labels(nextbell.Market.of(prices)).shape
        (400,)
    """

    delay: int = 0
    headline: ClassVar[str] = "rmse"
    higher_is_better: ClassVar[bool] = False
    unit: ClassVar[str] = ""
    forecast_columns: ClassVar[tuple[str, ...]] = ("y_pred", "lower", "upper")

    def __init__(self, horizon: int = 1) -> None:
        self.horizon = horizon

    # What a model learns

    @property
    def reach(self) -> int:
        """How many bars after its forecast an outcome is known."""
        return self.delay + self.horizon

    @property
    def task(self) -> Task:
        """What the model is asked for."""
        return Task((self.reach,), unit=self.unit)

    def check_parameters(self) -> None:
        if self.horizon < 1 or self.delay < 0:
            raise UserError("target.horizon must be 1 or more, and target.delay 0 or more.")

    def labels(self, market: Market) -> np.ndarray:
        """(bars, labels) or (bars,), NaN where `market` does not hold the outcome."""
        raise NotImplementedError

    def across(self, labels: np.ndarray, rows: Rows) -> np.ndarray:
        """Rank or standardise the labels within each date. By default they stay as they are.

        Args:
            labels: (rows, labels), as `labels` gave them for each instrument alone.
            rows: All the samples of a universe.
        """
        return labels

    def as_learned(self) -> "Target":
        """The target whose forecasts are the model's own outputs, to score its fit on past rows."""
        return self

    @property
    def labels_are_levels(self) -> bool:
        """Whether labels follow the price's level, as any column of prices does too."""
        return False

    def objective(self, outputs: np.ndarray, labels: np.ndarray, rows: Rows) -> float:
        """What a tuner minimises: the loss of (rows, outputs) `outputs` on the held-out `rows`."""
        return self.task.loss(outputs, labels)

    def calibrate(
        self, calibrator: Calibrator, outputs: np.ndarray, training: "Training"
    ) -> Calibrator:
        """Fit `calibrator` on the model's `outputs` for the validation samples."""
        rows = training.rows
        held_out = np.isin(training.everything, training.valid)
        spread = rows.at(self.spread)[:, None]
        errors = (training.labels[training.valid] - outputs) / spread[held_out]
        calibrator.fit_errors(errors)
        anchor = self.anchor(rows)
        if anchor is None:
            return calibrator
        anchor_errors = (training.y - anchor[:, None]) / spread
        return calibrator.fit_anchor(errors, anchor_errors[held_out], anchor_errors)

    def spread(self, market: Market) -> np.ndarray:
        """For each bar, a number known on the day that errors should be in proportion to."""
        return np.ones(len(market))

    def anchor(self, rows: Rows) -> np.ndarray | None:
        """(rows,): a naive forecast of the labels, which needs no fit and so is never out of date.

        Intervals are stretched towards it. With None they rest on the validation rows alone.
        """
        return None

    # From outputs to forecasts

    def outputs(self, predict: Predict, rows: Rows) -> np.ndarray:
        """What `forecast` is given. `predict` gives the model's calibrated outputs for any rows."""
        return predict(rows)

    def decode(self, outputs: np.ndarray, rows: Rows) -> np.ndarray:
        """Turn (rows, labels) labels or outputs of `rows` into the user's units, such as prices."""
        return outputs

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        """`y_pred` and its companions, with a line for each of `rows`."""
        ends = self.interval(outputs, rows, calibrator, rows.at(self.spread))
        return pd.DataFrame({"y_pred": self.decode(outputs, rows)[:, -1], **ends})

    def interval(
        self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator, spread: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`lower` and `upper` of the last label in the user's units, given each row's `spread`."""
        spread = spread[:, None]
        anchor = self.anchor(rows)
        to_anchor = None if anchor is None else (anchor[:, None] - outputs) / spread
        return {
            name: self.decode(outputs + offset * spread, rows)[:, -1]
            for name, offset in calibrator.errors_.ends(to_anchor).items()
        }

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        """`y_true` and what else the metrics need, indexed by bar.

        Args:
            market: One instrument.
            rows: The positions of the bars that were forecast. Those whose outcome `market` does
                not hold are left out.
        """
        labels = np.reshape(self.labels(market), (len(market), -1))[rows]
        y_true = self.decode(labels, Rows.on(market, rows))[:, -1]
        return pd.DataFrame({"y_true": y_true}, index=rows).dropna()

    def baselines(self, training: "Training", rows: Rows) -> Mapping[str, pd.DataFrame]:
        """Naive forecasts for `rows` by name, fitted on `training`. Skill is beating them all."""
        raise NotImplementedError

    def rescaled(self, forecasts: pd.DataFrame, ratio: float | np.ndarray) -> pd.DataFrame:
        """The same table for prices that are `ratio` times as large; one number, or one a row."""
        return forecasts

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        """Another tool's `forecast_columns`, as forecasts. Raises `UserError` with the reason."""
        if "y_pred" not in table:
            raise UserError("it needs a column y_pred.")
        if "lower" in table and "upper" in table:
            return table[["y_pred", "lower", "upper"]]
        return table[["y_pred"]]

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame | None:
        """What a backtest trades, or None if these forecasts say nothing on the price's direction.

        The table has `signal`, whose sign is the side, and may have that side's `probability`.
        """
        return None

    # Judging

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        """Each row's losses. Skill means beating every baseline on all of them; the first leads."""
        return {"squared_error": (table["y_pred"] - table["y_true"]) ** 2}

    def daily_losses(self, table: Columns) -> dict[str, np.ndarray]:
        """`losses`, averaged to one a date. Every test works on these."""
        return {name: by_day(loss, table[DAY]) for name, loss in self.losses(table).items()}

    def metrics(self, table: Columns) -> dict[str, float]:
        """The scores of a table of forecasts and truth. They include `headline`."""
        error = table["y_pred"] - table["y_true"]
        return {"rmse": float(np.sqrt(np.mean(error**2))), "mae": float(np.abs(error).mean())}

    def metrics_against(self, forecasts: pd.DataFrame, outcome: Any) -> dict[str, float]:
        """Scores against an outcome that someone states, such as a paper, in place of the truth."""
        return {}

    def intervals(self, table: Columns, lags: int) -> dict[str, tuple[float, float]]:
        """Each metric's 95% interval, from resampled blocks of whole dates.

        Args:
            table: Forecasts and truth.
            lags: How many dates in a row share a bar of their outcomes.
        """
        draws = []
        for rows, days in resamples_by_day(table[DAY], lags):
            resampled = {name: column[rows] for name, column in table.items()}
            draws.append(self.metrics(resampled | {DAY: days}))
        by_metric = pd.DataFrame(draws).items()
        return {str(name): interval(values.to_numpy()) for name, values in by_metric}

    def independence(self, table: Columns, lags: int) -> float | None:
        """The p-value of Pesaran and Timmermann's test, where it applies."""
        return None


@dataclass(frozen=True)
class Training:
    """What a fold may learn from. Samples are given by their numbers in `past`.

    Attributes:
        past: The universe as it stood when the fold was fitted.
        labels: (all samples of `past`, labels), NaN where `past` does not hold the outcome.
        learn: The samples that the model learns from.
        valid: The later samples that stop its training and calibrate it.
        everything: Both, and those that were purged between them.

    Example:
        >>> past = nextbell.Universe.of(nextbell.Market.of(prices))
        >>> method = nextbell.Forecaster(nextbell.Return(), nextbell.Model(), window=1)
        >>> training = method.plan(past, np.arange(300))
        >>> training.y.shape == (len(training.rows), 1)
        True
        >>> bool(training.learn.max() < training.valid.min())
        True
    """

    past: Universe
    labels: np.ndarray
    learn: np.ndarray
    valid: np.ndarray
    everything: np.ndarray

    @property
    def rows(self) -> Rows:
        """All training samples, which is what a naive baseline is usually fitted on."""
        return Rows(self.past, self.everything)

    @property
    def y(self) -> np.ndarray:
        """(rows, labels): the labels of `rows`."""
        return self.labels[self.everything]


def labels_of(target: Target, universe: Universe) -> np.ndarray:
    """(samples, labels) for every sample of `universe`, NaN where it does not hold the outcome."""
    key = f"labels {id(type(target))} {value_fingerprint(target.get_params(deep=False))}"
    return universe.once(key, partial(_labels, target, universe))


def truth_of(target: Target, rows: Rows) -> pd.DataFrame:
    """`target.truth` for those of `rows` whose outcome is known, indexed by sample."""
    parts = []
    for market, days, places in rows.by_market():
        truth = target.truth(market, days)
        parts.append(truth.set_axis(rows.numbers[places][np.isin(days, truth.index)]))
    return pd.concat([part for part in parts if len(part)] or parts[:1]).sort_index()


def _labels(target: Target, universe: Universe) -> np.ndarray:
    rows = Rows.on(universe)
    task = target.task
    if not len(rows):
        return np.empty((0, len(task.steps)))
    labels = target.across(rows.at(partial(_checked_labels, target)), rows)
    if task.classes:
        stray = np.setdiff1d(labels[np.isfinite(labels)], np.arange(task.classes))
        if len(stray):
            raise UserError(
                f"The target {type(target).__name__} has {task.classes} classes, numbered from 0, "
                f"but its labels include {stray[0]:g}. Change its labels or its classes."
            )
    return labels


def _checked_labels(target: Target, market: Market) -> np.ndarray:
    labels = np.asarray(target.labels(market), dtype=float)
    shape = len(market), len(target.task.steps)
    if labels.shape != shape and (*labels.shape, 1) != shape:
        raise UserError(
            f"The labels of the target {type(target).__name__} have the shape {labels.shape}, and "
            f"must have {shape}: a row a bar, with NaN where the outcome is not yet known."
        )
    return labels.reshape(shape)
