"""What one trial does: fit a configuration on earlier dates, and score it on later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nextbell.core.cache import Cache
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint, repeatable
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.rows import divide
from nextbell.tuning.keys import Variant
from nextbell.tuning.paths import candidates, configured
from nextbell.tuning.trials import COMPLETE, FAILED, PRUNED

GRACE = 3  # Epochs before a trial can be pruned.


@dataclass(frozen=True)
class Attempt:
    """A trial that is still to run.

    Attributes:
        number: From 0.
        values: By searched key.
        bar: By epoch, the validation loss above which a network is pruned. Empty for no pruning.
    """

    number: int
    values: dict[str, Any]
    bar: list[float]


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. `Trial` explains the attributes that they share.

    Attributes:
        curve: A network's best validation loss up to each epoch.
    """

    state: str
    validation_loss: float | None = None
    seconds: float = 0.0
    error: str = ""
    curve: list[float] = field(default_factory=list)

    @classmethod
    def failed(cls, error: BaseException, seconds: float = 0.0) -> Self:
        """The outcome of a trial that raised `error`."""
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        return cls(FAILED, None, seconds, " ".join(cause.split()))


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
        past, chains = past.known_at(past.issues[days.max()]), candidates(forecaster, variants)
        usable = [chain.usable(past, days) for chain in chains]
        common = reduce(lambda ours, other: ours[np.isin(ours.numbers, other.numbers)], usable)
        plan = divide(common, forecaster.target, share, max(chain.warmup for chain in chains))
        learn = pd.unique(Rows(plan.past, plan.learn).days)
        return cls(
            forecaster, variants, forecaster.cache, plan.past, learn, plan.valid, plan.labels
        )

    def key(self, attempt: Attempt) -> str:
        """A digest of all that an attempt's outcome depends on."""
        if not repeatable(self._digest):
            return self._digest
        return fingerprint(self._digest, attempt.values, attempt.bar)

    def outcome(self, attempt: Attempt) -> Outcome:
        """Run the attempt, or take its outcome from the cache. A failure is not kept there."""
        started = perf_counter()
        try:
            if not self.cache:
                return self._run(attempt)
            return self.cache.get("Trials", self.key(attempt), lambda: self._run(attempt))
        except Exception as error:
            return Outcome.failed(error, perf_counter() - started)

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
        return fingerprint(loss, batches, chain.validation, chain.row_filter)

    def _run(self, attempt: Attempt) -> Outcome:
        started, bar = perf_counter(), attempt.bar
        curve: list[float] = []

        def watch(loss: float) -> None:
            curve.append(min([loss, *curve[-1:]]))
            if bar and len(curve) >= GRACE and curve[-1] > bar[min(len(curve), len(bar)) - 1]:
                raise _Pruned

        chain = configured(self.forecaster, self.variants, attempt.values).using(self.cache)
        chain.check()
        rows = Rows(self.past, self.held_out)
        known = self.past.known_at(self.past.issues[max(rows.days[0], self.learn.max())])
        try:
            with threadpool_limits(1, "blas"):
                outputs = chain.fit(known, self.learn, watch).outputs(rows)
        except _Pruned:
            return Outcome(PRUNED, None, perf_counter() - started, curve=curve)
        loss = float(chain.target.objective(outputs, self.labels[self.held_out], rows))
        if not np.isfinite(loss):
            raise UserError(f"Its validation loss is {loss}.")
        return Outcome(COMPLETE, loss, perf_counter() - started, curve=curve)

    @cached_property
    def _digest(self) -> str:
        shared = self.forecaster, self.variants, self.past, self.learn, self.held_out
        return fingerprint(*shared, Problem)
