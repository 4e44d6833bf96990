"""Keeping the cache from hiding a leak in a user's stage.

A check for look-ahead compares two results. If both come from the cache they agree, whatever the
stage read when it computed them. So while a user's stage is checked, it gets a cache that computes
again.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from nextbell.core.cache import Cache
from nextbell.core.frame import DENOISED
from nextbell.core.stage import Stage
from nextbell.decomposition.base import Decomposition
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.forecaster.chain import Forecaster
from nextbell.models.base import Model

T = TypeVar("T")
Compute = Callable[[list[int]], Iterator[np.ndarray]]

MODEL = "the model"
PROBES = 8  # Windows that are computed again, each alone.
RUN_OF = 64  # Consecutive windows that are computed together, to tell which way a result depends.
TOLERANCE = 1e-3  # Of the usual change from one window's result to the next.
NOT_REPEATABLE = (
    "what {name} gives for a window changes from call to call, or with the earlier windows that "
    "are given with it, so it cannot be checked, and `predict` would give another. Treat each "
    "window on its own, and seed any noise"
)


class RecheckingCache(Cache):
    """A cache that takes no stored result on trust.

    `get` always computes. `rows` gives the stored results, and tests a few of them against the same
    input computed alone. An input is usually a window, and the next window holds the next bar.

    Args:
        stored: The run's cache, or None if it has none.

    Attributes:
        differs: Whether a stored result is not what its input gives alone.
        reads_later: Whether, what is more, a result changes with the inputs that follow its own.
    """

    def __init__(self, stored: Cache | None) -> None:
        super().__init__()
        self.stored = stored
        self.differs = False
        self.reads_later = False
        self._tested: set[str] = set()

    def get(self, stage: str, key: str, compute: Callable[[], T]) -> T:
        return compute()

    def rows(
        self, stage: str, key: str, inputs: Sequence[bytes] | np.ndarray, compute: Compute
    ) -> np.ndarray:
        if self.stored:
            results = self.stored.rows(stage, key, inputs, compute)
        else:
            results = _computed(compute, range(len(inputs)))
        if stage not in self._tested and len(results) > 1 and results.dtype.kind in "biuf":
            self._tested.add(stage)
            self._test(results.astype(float), compute)
        return results

    def _test(self, results: np.ndarray, compute: Compute) -> None:
        usual_change = np.median(np.nan_to_num(np.abs(np.diff(results, axis=0))), axis=0)

        def gives(positions: range, expected: np.ndarray) -> bool:
            try:
                ours = _computed(compute, positions)
            except Exception:  # It needed the windows that are gone, and may fail in any way.
                return False
            close = np.isclose(ours, expected, 1e-6, TOLERANCE * usual_change, equal_nan=True)
            return bool(close.all())

        probes = np.unique(np.linspace(0, len(results) - 1, PROBES).astype(int))
        if all(gives(range(at, at + 1), results[at : at + 1]) for at in probes):
            return
        self.differs = True
        latest = range(len(results))[-RUN_OF:]
        together = _computed(compute, latest)
        if gives(latest, together):
            counts = np.unique(np.linspace(1, len(latest) - 1, PROBES).astype(int))
            self.reads_later |= not all(gives(latest[:n], together[:n]) for n in counts)


@contextmanager
def rechecking(fitted: Forecaster) -> Iterator[dict[str, RecheckingCache]]:
    """For a while, give a `RecheckingCache` to each stage of `fitted` that runs a user's code.

    Yields those caches by the stage's block, and the model's as `MODEL`.
    """
    stages = {DENOISED: fitted.inputs_.denoiser_, **fitted.feature_sets(), MODEL: fitted.model_}
    caches = {}
    for name, stage in stages.items():
        if stage is not None and _holds_plug_in(stage):
            caches[name] = RecheckingCache(fitted.cache)
            if isinstance(stage, Model):
                stage.using(caches[name])
            else:
                stage.cache = caches[name]
    try:
        yield caches
    finally:
        fitted.using(fitted.cache)


def provenance(caches: dict[str, RecheckingCache]) -> Provenance:
    """What a verdict may say, once the stages have used these `caches`."""
    found = Provenance()
    for name, cache in caches.items():
        if cache.reads_later:
            found |= Provenance([f"found in {name}, which reads later windows of its batch"])
        elif cache.differs:
            found |= Provenance(withheld=NOT_REPEATABLE.format(name=name))
    return found


def is_plug_in(stage: object) -> bool:
    """Whether `stage` is a user's. nextbell's own are tested by its laws."""
    return not type(stage).__module__.startswith("nextbell.")


def _holds_plug_in(value: object) -> bool:
    """Whether it is a user's stage or decomposition, or has one among its parameters."""
    if isinstance(value, Stage | Decomposition):
        return is_plug_in(value) or _holds_plug_in(value.get_params(deep=False))
    if isinstance(value, dict):
        return any(map(_holds_plug_in, value.values()))
    return False


def _computed(compute: Compute, positions: range) -> np.ndarray:
    return np.concatenate(list(compute(list(positions))))
