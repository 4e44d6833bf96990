"""A fitted forecaster's stages, as the test for look-ahead needs them.

The test compares two results of a stage, and two things can make them agree whatever the stage
read. Both may come from the cache, which `rechecking` prevents. Or the stage may take its values
from somewhere else than the data that it is given, which `outside_columns` detects.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from nextbell.core.cache import Cache
from nextbell.core.frame import DENOISED
from nextbell.core.stage import Stage
from nextbell.core.text import shortlist
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.decomposition.base import Decomposition
from nextbell.denoise.base import Denoiser
from nextbell.experiment.leakage import cuts
from nextbell.experiment.leakage.cuts import Dependence
from nextbell.features.base import FeatureSet
from nextbell.forecaster.chain import Forecaster
from nextbell.models.base import Model

T = TypeVar("T")
Compute = Callable[[list[int]], Iterator[np.ndarray]]

MODEL = "the model"  # Its name among the blocks of inputs.
WINDOWS_ALONE = 8  # Of a cached batch, the windows that are computed again, each alone.
SAME_CALENDAR = pd.Timedelta(days=56 * 365.25)  # From 1901 to 2099, it repeats every 28 years.
OTHER_CALENDAR = SAME_CALENDAR + 45 * calendars.DAY  # Another weekday, day of the month and month.
NOT_REPEATABLE = (
    "what {name} gives for a window changes from call to call, or with the earlier windows that "
    "are given with it, so it cannot be checked, and `predict` would give another. Treat each "
    "window on its own, and seed any noise"
)


@dataclass(frozen=True)
class MarketStage:
    """The denoiser or a feature set, as a function of one market.

    Attributes:
        block: The name of the block of inputs that it makes.
        output: Gives that block for a market, with a row for each bar.
        is_plug_in: Whether it is a user's own, which is tested with more cuts.
    """

    block: str
    output: Callable[[Market], pd.DataFrame]
    is_plug_in: bool


def market_stages(fitted: Forecaster) -> Iterator[MarketStage]:
    """The denoiser, and each feature set that sees one market at a time, in order."""
    if denoiser := fitted.inputs_.denoiser_:
        yield MarketStage(DENOISED, partial(_denoised, denoiser), is_plug_in(denoiser))
    for block, feature_set in fitted.feature_sets().items():
        if not feature_set.sees_panel:
            yield MarketStage(block, partial(_features, feature_set), is_plug_in(feature_set))


def is_plug_in(stage: object) -> bool:
    """Whether `stage` is a user's. nextbell's own are also tested by its laws."""
    return not type(stage).__module__.startswith("nextbell.")


def _denoised(denoiser: Denoiser, market: Market) -> pd.DataFrame:
    return denoiser.transform(market.close.rename(market.name)).to_frame(DENOISED)


def _features(feature_set: FeatureSet, market: Market) -> pd.DataFrame:
    return pd.DataFrame(feature_set.transform(market))


# Results that come from the cache


class RecheckingCache(Cache):
    """A cache that takes no stored result on trust.

    `get` always computes. `rows` gives the stored results, and puts them to `cuts.batch_test`.

    Args:
        stored: The run's cache, or None if it has none.

    Attributes:
        dependence: The worst that those tests have found.
    """

    def __init__(self, stored: Cache | None) -> None:
        super().__init__()
        self.stored = stored
        self._found: dict[str, Dependence] = {}

    @property
    def dependence(self) -> Dependence:
        for dependence in (Dependence.LATER_SAMPLES, Dependence.OTHER):
            if dependence in self._found.values():
                return dependence
        return Dependence.NOTHING

    def get(self, stage: str, key: str, compute: Callable[[], T]) -> T:
        return compute()

    def rows(
        self, stage: str, key: str, inputs: Sequence[bytes] | np.ndarray, compute: Compute
    ) -> np.ndarray:
        def computed(positions: np.ndarray) -> np.ndarray:
            return np.concatenate(list(compute(positions.tolist())))

        windows = np.arange(len(inputs))
        results = (
            self.stored.rows(stage, key, inputs, compute) if self.stored else computed(windows)
        )
        if stage not in self._found and len(results) > 1 and results.dtype.kind in "biuf":
            self._found[stage] = Dependence.NOTHING  # `compute` may come back to this cache.
            alone = cuts.evenly_spaced(windows, WINDOWS_ALONE)[:, None]
            self._found[stage] = cuts.batch_test(computed, results.astype(float), windows, alone)
        return results


@contextmanager
def rechecking(fitted: Forecaster) -> Iterator[dict[str, RecheckingCache]]:
    """For a while, give a `RecheckingCache` to each stage of `fitted` that runs a user's code.

    Yields:
        Those caches by the stage's block, and the model's as `MODEL`.
    """
    stages = {DENOISED: fitted.inputs_.denoiser_, **fitted.feature_sets(), MODEL: fitted.model_}
    caches = {}
    for name, stage in stages.items():
        if stage is None or not _holds_plug_in(stage):
            continue
        caches[name] = RecheckingCache(fitted.cache)
        if isinstance(stage, Model):
            stage.using(caches[name])
        else:
            stage.cache = caches[name]
    try:
        yield caches
    finally:
        fitted.using(fitted.cache)


def depending(caches: dict[str, RecheckingCache], on: Dependence) -> list[str]:
    """The names of the stages whose caches have found that dependence."""
    return [name for name, cache in caches.items() if cache.dependence is on]


def _holds_plug_in(value: object) -> bool:
    """Whether it is a user's stage or decomposition, or has one among its parameters."""
    if isinstance(value, Stage | Decomposition):
        return is_plug_in(value) or _holds_plug_in(value.get_params(deep=False))
    if isinstance(value, dict):
        return any(map(_holds_plug_in, value.values()))
    return False


# Values that come from outside the market


def outside_columns(fitted: Forecaster, market: Market) -> dict[str, list[str]]:
    """A user's columns, by block, that are made from something besides the market's data.

    Cutting off the market's future cannot test those. A column that stays as it is when all the
    data is replaced must follow from the date, as a weekday does. Any other must stay as it is when
    the same data is dated on a later, identical calendar; if not, it looks its dates up in a table.
    """
    plug_ins = [stage for stage in market_stages(fitted) if stage.is_plug_in]
    if not plug_ins:
        return {}
    from nextbell.data.datasets.simulation import another_future

    long_ago = market.closes[0] - 2 * SAME_CALENDAR
    other_market = another_future(Universe.of(market), long_ago, seed=1).market
    found = {stage.block: _outside(stage, market, other_market) for stage in plug_ins}
    return {block: names for block, names in found.items() if names}


def outside_in_words(columns: dict[str, list[str]]) -> str:
    """Why these `outside_columns` cannot be checked, as a clause; empty if there are none."""
    names = [f"{name} (in {block})" for block, names in columns.items() for name in names]
    if not names:
        return ""
    verb = "is" if len(names) == 1 else "are"
    return f"{shortlist(names, cuts.NAMED_COLUMNS)} {verb} not made from the market's data alone"


def _outside(stage: MarketStage, market: Market, other_market: Market) -> list[str]:
    ours = stage.output(market)
    on_other_data = stage.output(other_market).reindex(columns=ours.columns)
    on_same_calendar = _redated(stage, market, SAME_CALENDAR).reindex(columns=ours.columns)
    on_other_calendar = _redated(stage, market, OTHER_CALENDAR).reindex(columns=ours.columns)
    outside = []
    for name, column in ours.items():
        if column.nunique() < 2:
            continue
        if _same(column, on_other_data[name]):
            moved = on_other_calendar[name]
            explained = moved.nunique() > 1 and not _same(column, moved)
        else:
            explained = _same(column, on_same_calendar[name])
        if not explained:
            outside.append(str(name))
    return outside


def _redated(stage: MarketStage, market: Market, shift: pd.Timedelta) -> pd.DataFrame:
    """The stage's output for the same bars and side data, dated `shift` later."""
    later = replace(
        market,
        bars=market.bars.set_axis(market.dates + shift),
        closes=market.closes + shift,
        issues=market.issues + shift,
        side={name: side.delayed(shift) for name, side in market.side.items()},
    )
    try:
        return stage.output(later)
    except (KeyError, IndexError, ValueError):  # It looked the dates up.
        return pd.DataFrame()


def _same(ours: pd.Series, theirs: pd.Series) -> bool:
    if len(ours) != len(theirs):
        return False
    return not cuts.differing(ours.to_numpy(float), theirs.to_numpy(float)).any()
