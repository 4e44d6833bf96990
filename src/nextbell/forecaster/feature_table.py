"""From each instrument's own bars to one table with a row a sample."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import DENOISED, Frame
from nextbell.core.progress import track
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet
from nextbell.forecaster.cross_section import CrossSection

Features = Mapping[str, FeatureSet] | Sequence[FeatureSet] | FeatureSet | None
Blocks = Callable[[Market], dict[str, pd.DataFrame]]
# Days without a bar after which a stock's history starts anew: what it returns at is no bar's move.
LONGEST_GAP = 250
GAP = "denoised_gap"  # The column of the close over the filtered close.


def named(features: Features) -> dict[str, FeatureSet]:
    """Feature sets by name. Those of a list are named after their classes, as in `returns`."""
    if isinstance(features, Mapping):
        return {name: feature_set for name, feature_set in features.items() if feature_set}
    feature_sets: dict[str, FeatureSet] = {}
    for feature_set in features if isinstance(features, Sequence) else filter(None, [features]):
        if not isinstance(feature_set, FeatureSet):
            raise UserError(f"{feature_set!r} is no feature set. Give one like nextbell.Returns().")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(feature_set).__name__).lower()
        feature_sets[f"{name}_{len(feature_sets) + 1}" if name in feature_sets else name] = (
            feature_set
        )
    return feature_sets


def feature_blocks(
    feature_sets: Mapping[str, FeatureSet], market: Market
) -> dict[str, pd.DataFrame]:
    """Each feature set's table for one market."""
    blocks = {}
    for name, feature_set in feature_sets.items():
        blocks[name] = pd.DataFrame(feature_set.transform(market))
        if not blocks[name].index.equals(market.bars.index):
            raise UserError(
                f"The feature set {name} must return one row a bar, with the bars' index. "
                "Leave missing values as NaN instead of dropping their rows."
            )
        if texts := list(blocks[name].select_dtypes(exclude=["number", "bool"])):
            raise UserError(f"The feature set {name} must give numbers, and {texts[0]} is not.")
    return blocks


def denoised_block(close: pd.Series, filtered: pd.Series, levels: bool) -> dict[str, pd.DataFrame]:
    """The filtered close as it is or, without `levels`, as its return and its gap to the close."""
    if levels:
        return {DENOISED: pd.DataFrame({"denoised": filtered})}
    columns = {
        "denoised_return": filtered / filtered.shift() - 1,
        GAP: close / filtered - 1,
    }
    return {DENOISED: pd.DataFrame(columns)}


def stacked(universe: Universe, blocks: Blocks) -> Frame:
    """`blocks` of every instrument, with a row a sample. What an instrument lacks is NaN."""
    if universe.single:
        return Frame.of(blocks(universe.clock), len(universe))
    places: dict[tuple[str, str], int] = {}
    values = np.empty((len(universe.sample_days), 0), dtype=np.float32)
    for market, samples in track(list(_histories(universe)), "Features"):
        try:
            own = Frame.of(blocks(market), len(market)).rows(samples >= 0)
        except UserError as error:
            raise UserError(f"{market.name}: {error}") from error
        columns = [places.setdefault(column, len(places)) for column in own.columns]
        if len(places) > values.shape[1]:
            wider = np.full((len(values), len(places)), np.nan, dtype=np.float32)
            wider[:, : values.shape[1]] = values
            values = wider
        if columns == list(range(len(places))):
            values[samples[samples >= 0]] = own.values
        else:
            values[samples[samples >= 0, None], columns] = own.values
    return Frame(values, tuple(block for block, _ in places), tuple(name for _, name in places))


def within_days(
    frame: Frame, universe: Universe, stage: CrossSection, blocks: Sequence[str]
) -> Frame:
    """Apply `stage` to each day's members, in the columns of `blocks`. Overwrites `frame`."""
    if universe.single:
        raise UserError(
            "cross_section compares the stocks of a day, and this data has one. Use "
            "cross_section=none, or a dataset of many stocks."
        )
    chosen = frame.within(blocks)
    if chosen.any():
        edges = universe.sample_days.searchsorted(np.arange(len(universe) + 1))
        columns = slice(None) if chosen.all() else chosen
        for start, stop in pairwise(np.unique(edges)):
            frame.values[start:stop, columns] = stage.transform(frame.values[start:stop, columns])
    return frame


def _histories(universe: Universe) -> Iterator[tuple[Market, np.ndarray]]:
    """Each unbroken history that holds a sample, with each bar's sample number or -1."""
    for instrument, market in enumerate(universe.markets.values()):
        days = universe.bar_days[instrument]
        breaks = np.flatnonzero(np.diff(days) > LONGEST_GAP) + 1
        for start, stop in pairwise([0, *breaks, len(days)]):
            samples = universe.grid[days[start:stop], instrument]
            if (samples >= 0).any():
                yield market.between(start, stop), samples
