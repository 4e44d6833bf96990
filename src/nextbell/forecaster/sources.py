"""Giving a market the side data and the own columns that the feature sets ask for."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from nextbell.core.errors import UserError
from nextbell.core.text import shortlist
from nextbell.data.market import BAR_COLUMNS
from nextbell.data.side import Source
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet
from nextbell.features.formulas.fields import spelt

SHOWN = 12  # Unused columns that a finding names.


def sources_of(feature_sets: Iterable[FeatureSet]) -> dict[str, Source]:
    """All side sources by name. Two different ones may not share a name."""
    sources: dict[str, Source] = {}
    for feature_set in feature_sets:
        for name, source in feature_set.sources().items():
            if sources.setdefault(name, source) != source:
                raise UserError(f"Two side series are named {name}. Rename one of them.")
    return sources


def supplied(
    universe: Universe,
    feature_sets: Iterable[FeatureSet],
    data_dir: Path,
    revisions: bool = False,
) -> Universe:
    """`universe` with the side data that it lacks, and without own columns that nothing reads.

    Args:
        universe: As a dataset gave it.
        feature_sets: Those that the model reads.
        data_dir: Where side data is kept.
        revisions: Whether to attach the figures as last revised, for the switch of that name.
    """
    feature_sets = list(feature_sets)
    side = {
        name: source.load_with_revisions(data_dir) if revisions else source.load(data_dir)
        for name, source in sources_of(feature_sets).items()
        if name not in universe.side
    }
    return _without_unused(universe, feature_sets).with_side(side)


def _without_unused(universe: Universe, feature_sets: list[FeatureSet]) -> Universe:
    present = dict.fromkeys(name for market in universe.markets.values() for name in market.bars)
    unused = [
        name
        for name in present
        if name not in BAR_COLUMNS and not any(one.reads_column(name) for one in feature_sets)
    ]
    wanted = {spelt(name) for one in feature_sets for name in one.own_columns()}
    # With a misspelt name they all stay, so that the feature set's message can list them.
    read = (present.keys() - unused) | universe.attributes.keys()
    if not unused or not wanted <= set(map(spelt, read)):
        return universe
    universe = universe.with_markets(
        lambda market: replace(market, bars=market.bars.drop(columns=unused, errors="ignore"))
    )
    finding = (
        f"Unused columns: {shortlist(unused, SHOWN)}. To give one to the model, add columns "
        "to features and name it in features.columns.names."
    )
    return universe.noting([finding])
