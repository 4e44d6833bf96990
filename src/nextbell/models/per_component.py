"""Decompose, forecast each component, and add the forecasts."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.core.frame import Frame
from nextbell.core.paths import Paths
from nextbell.data.samples import Samples, Task
from nextbell.decomposition.base import Decomposition
from nextbell.models.ensemble import as_model
from nextbell.models.series import SeriesModel

BLOCK = "components"
VOLATILITY_BARS = 60  # The recent returns that a path's width is in proportion to.


@dataclass(eq=False, repr=False)
class PerComponent(SeriesModel):
    """One model for each component of the trailing window. Their forecasts add up to a path.

    A component's model reads its last points, and their steps, in the window that ends at the
    sample's bar. It learns how far the last point has moved in the window that ends at each later
    bar. All are shares of the sample's close, so the labels add up to the return. An instrument
    without a full window is forecast not to move.

    The path's width comes from recent volatility, so a forecast of `target=volatility` owes nothing
    to the components. The cache keeps each component's last 8 points, so more `lags` decompose the
    windows again.

    Args:
        decomposition: Splits each trailing window.
        member: The model that is copied for each component. It has to forecast numbers.
        lags: How many of a component's last points its model reads.
        shared_inputs: Whether each model reads all the components, and not only its own.

    Attributes:
        fitted_: The components' models, in the order of `decomposition.names`.
        centre_: (components, 2), the training mean of the points and of the steps.
        spread_: (components, 2), their standard deviation.
        volatility_: The root mean square of the training returns.
        widths_: For each bar ahead, the validation error's size as a multiple of recent volatility.
    """

    decomposition: Decomposition
    member: Any
    lags: int = 8
    shared_inputs: bool = True

    @property
    def history(self) -> int:  # type: ignore[override]
        """How many bars a forecast reads: the decomposition's window."""
        return self.decomposition.window

    @property
    def warmup(self) -> int:
        return self.history - 1

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        self.decomposition.check_parameters()
        if not 1 <= self.lags <= self.history:
            raise UserError(f"model.lags={self.lags} must be from 1 to {self.history}, the window.")
        member = as_model(self.member)
        member_task = _member_task(max(task.steps))
        reason = member.cannot_learn(member_task)
        if not reason and not member.wants(BLOCK):
            reason = f"it does not read the block `{BLOCK}`"
        if reason:
            raise UserError(f"model.member cannot forecast a component: {reason}.")
        member.check([BLOCK], self.lags, member_task)

    def start_up(self, train: Samples) -> None:
        as_model(self.member).start_up(train)

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        member_task = _member_task(max(task.steps))
        inputs, labels, _ = self._examples(train, member_task.steps)
        valid_inputs, valid_labels, valid_closes = self._examples(valid, member_task.steps)
        self.centre_ = inputs.mean(axis=(0, 2))
        spread = inputs.std(axis=(0, 2))
        self.spread_ = np.where(spread > 1e-12, spread, 1.0)
        self.fitted_ = [
            clone(as_model(self.member)).fit(
                self._labelled(inputs, labels, k, member_task),
                self._labelled(valid_inputs, valid_labels, k, member_task),
                member_task,
            )
            for k in range(labels.shape[1])
        ]
        self.volatility_ = max(float(np.sqrt(np.mean(labels[..., 0].sum(axis=1) ** 2))), 1e-8)
        errors = valid_labels.sum(axis=1) - self._summed(valid_inputs)
        variance = np.mean(self._recent_volatility(valid_closes) ** 2)
        self.widths_ = np.maximum(np.sqrt(np.mean(errors**2, axis=0) / variance), 1e-3)
        return super().fit(train, valid, task)

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        """The paths keep the width that the members' errors had before."""
        member_task = _member_task(max(task.steps))
        all_inputs, all_labels, _ = self._examples(everything, member_task.steps)
        new_inputs, new_labels, _ = self._examples(new, member_task.steps)
        later = copy(self)
        later.fitted_ = [
            member.refitted(
                self._labelled(all_inputs, all_labels, k, member_task),
                self._labelled(new_inputs, new_labels, k, member_task),
                member_task,
                always,
            )
            for k, member in enumerate(self.fitted_)
        ]
        return self if later.fitted_ == self.fitted_ else later

    def paths(self, closes: np.ndarray, steps: int) -> Paths:
        returns = np.zeros((len(closes), steps))
        complete = np.isfinite(closes).all(axis=1)
        if complete.any():
            returns[complete] = self._summed(self._inputs(closes[complete]))
        deviation = self._recent_volatility(closes)[:, None] * self.widths_
        return Paths.normal(np.log1p(returns.clip(-0.99)), deviation)

    def _examples(
        self, samples: Samples, steps: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the samples with a full window: inputs, (samples, components, steps), last closes."""
        parts = []
        for part in samples.in_parts(self.history):
            closes = part.histories("close", self.history)
            complete = np.isfinite(closes).all(axis=1)
            part = part.take(complete)
            closes = closes[complete]
            windows = (part.histories("close", self.history, ahead) for ahead in (0, *steps))
            last_points = np.dstack([self.decomposition.tails(w, 1, self.cache) for w in windows])
            moves = (last_points[..., 1:] - last_points[..., :1]) / closes[:, -1, None, None]
            parts.append((self._inputs(closes), moves, closes[:, -VOLATILITY_BARS - 1 :].copy()))
        inputs, labels, recent = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        if not len(inputs):
            raise UserError(
                f"No instrument has the {self.history} bars that a decomposition needs before its "
                "training rows. Give more history, or a shorter decomposition.window."
            )
        return inputs, labels, recent

    def _inputs(self, closes: np.ndarray) -> np.ndarray:
        """(samples, components, lags, 2): the points, the trend's from the close, and the steps."""
        points = self.decomposition.tails(closes, self.lags, self.cache) / closes[:, -1, None, None]
        points[:, -1] -= 1
        return np.stack([points, np.diff(points, prepend=points[..., :1])], axis=-1)

    def _labelled(self, inputs: np.ndarray, labels: np.ndarray, k: int, task: Task) -> Samples:
        """The samples that the model of component `k` learns from."""
        return replace(self._samples(inputs, k), y=labels[:, k], task=task)

    def _samples(self, inputs: np.ndarray, component: int) -> Samples:
        """What one component's model reads: the samples' windows, put end to end."""
        read = slice(None) if self.shared_inputs else slice(component, component + 1)
        scaled = (inputs[:, read] - self.centre_[read, None]) / self.spread_[read, None]
        names = [f"{name}{end}" for name in self.decomposition.names[read] for end in ("", "_step")]
        values = scaled.transpose(0, 2, 1, 3).reshape(-1, len(names)).astype(np.float32)
        samples = Samples.of(Frame(values, (BLOCK,) * len(names), tuple(names)))
        return replace(samples, rows=samples.rows[self.lags - 1 :: self.lags], window=self.lags)

    def _summed(self, inputs: np.ndarray) -> np.ndarray:
        """(samples, steps): the forecast returns."""
        forecasts = [
            model.predict(self._samples(inputs, k)) for k, model in enumerate(self.fitted_)
        ]
        return np.sum(forecasts, axis=0).reshape(len(inputs), -1)

    def _recent_volatility(self, closes: np.ndarray) -> np.ndarray:
        """One usual return joins the recent ones, so that a flat or new history has a width."""
        squares = np.diff(np.log(closes[:, -VOLATILITY_BARS - 1 :])) ** 2
        count = np.isfinite(squares).sum(axis=1)
        return np.sqrt((np.nansum(squares, axis=1) + self.volatility_**2) / (count + 1))


def _member_task(reach: int) -> Task:
    return Task(tuple(range(1, reach + 1)), unit="share of the close")
