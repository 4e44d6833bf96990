"""What a search solves: each trial is fitted on earlier dates, and scored on later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint, repeatable
from nextbell.core.threads import one_blas_thread
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.rows import divide
from nextbell.tuning.keys import Variant
from nextbell.tuning.paths import candidates, configured
from nextbell.tuning.trials import COMPLETE, PRUNED, Trial

GRACE = 3  # Epochs before a trial can be pruned.


class _Pruned(Exception):
    """Ends a network's training."""


@dataclass(frozen=True)
class Problem:
    """What all trials of a search share.

    Attributes:
        forecaster: The chain whose parameters a trial changes.
        variants: The combinations of options that are searched.
        cache: Where stages and trials keep their results.
        past: The data up to the fold's last training date.
        learn: The days to fit on. A fit sees `past` as it was known at the first held-out sample.
        held_out: The numbers of the samples to score on.
        labels: (samples, labels), for every sample of `past`.
    """

    forecaster: Forecaster
    variants: Sequence[Variant]
    cache: Cache | None
    past: Universe
    learn: np.ndarray
    held_out: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(
        cls,
        forecaster: Forecaster,
        variants: Sequence[Variant],
        past: Universe,
        days: np.ndarray,
        share: float,
    ) -> Self:
        """Hold out the last `share` of those `days` of `past` that every variant can forecast."""
        # A fold's past ends with the bar of its first forecast, which belongs to the test span.
        past = past.known_at(past.issues[days.max()])
        chains = candidates(forecaster, variants)
        usable = [chain.usable(past, days) for chain in chains]
        common = reduce(lambda ours, other: ours[np.isin(ours.numbers, other.numbers)], usable)
        plan = divide(common, forecaster.target, share, max(chain.warmup for chain in chains))
        learn = pd.unique(Rows(plan.past, plan.learn).days)
        return cls(
            forecaster, variants, forecaster.cache, plan.past, learn, plan.valid, plan.labels
        )

    @property
    def span(self) -> list[str]:
        """The first and the last date that score a trial, in ISO form."""
        days = Rows(self.past, self.held_out).days
        return [date.isoformat() for date in self.past.dates[[days.min(), days.max()]]]

    @property
    def through(self) -> str:
        """The date of the last bar that a trial sees, in ISO form."""
        return str(self.past.dates[-1].isoformat())

    def key(self, trial: Trial) -> str:
        """A digest of all that decides how a trial ends."""
        key = fingerprint(self._digest, trial.values, trial.prune_above)
        if repeatable(self._digest):
            return key
        return self._digest + key  # Then it is not repeatable either.

    def run(self, trial: Trial) -> Trial:
        """The trial once it has ended. An error in it is no error of the search: it has failed."""
        started = perf_counter()
        try:
            return self._fit_and_score(trial)
        except Exception as error:
            return trial.failed(error, perf_counter() - started)

    def run_cached(self, trial: Trial) -> Trial:
        """`run`, for a search that has no folder to keep its trials in. A failure is not kept."""
        if not self.cache:
            return self.run(trial)

        def without_values() -> Trial:  # They may be objects that cannot be pickled.
            return replace(self._fit_and_score(trial), values={})

        started = perf_counter()
        try:
            ended = self.cache.get("Trials", self.key(trial), without_values)
        except Exception as error:
            return trial.failed(error, perf_counter() - started)
        return replace(ended, values=trial.values)

    def measure(self, values: Mapping[str, Any]) -> str:
        """Names what a trial's loss by epoch measures. Only curves of one measure compare.

        A network validates by its own loss, on its own validation rows. So all must be equal but
        its architecture, its inputs and how it is trained.
        """
        chain = configured(self.forecaster, self.variants, values)
        own = chain.model.get_params(deep=False)
        if "trainer" not in own:
            return type(chain.model).__name__
        batches = getattr(own["trainer"], "batches", None)  # A ranking loss is taken by batch.
        loss = {k: v for k, v in own.items() if k not in ("network", "trainer", "reads")}
        return fingerprint(loss, batches, chain.validation, chain.row_filter, chain.train_bars)

    def _fit_and_score(self, trial: Trial) -> Trial:
        started = perf_counter()
        curve: list[float] = []

        def watch(loss: float) -> None:
            curve.append(min([loss, *curve[-1:]]))
            limits = trial.prune_above[: len(curve)]  # The last stands for all later epochs.
            if limits and len(curve) >= GRACE and curve[-1] > limits[-1]:
                raise _Pruned

        chain = configured(self.forecaster, self.variants, trial.values).using(self.cache)
        chain.check()
        rows = Rows(self.past, self.held_out)
        known = self.past.known_at(self.past.issues[max(rows.days[0], self.learn.max())])
        try:
            with one_blas_thread():
                outputs = chain.fit(known, self.learn, watch).outputs(rows)
        except _Pruned:
            return replace(trial, state=PRUNED, seconds=perf_counter() - started, curve=curve)
        loss = float(chain.target.objective(outputs, self.labels[self.held_out], rows))
        if not np.isfinite(loss):
            raise UserError(f"Its validation loss is {loss}.")
        seconds = perf_counter() - started
        return replace(trial, state=COMPLETE, validation_loss=loss, seconds=seconds, curve=curve)

    @cached_property
    def _digest(self) -> str:
        shared = self.forecaster, self.variants, self.past, self.learn, self.held_out
        return fingerprint(*shared, Problem)
