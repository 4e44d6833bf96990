"""From format 3, which nextbell 0.3.0 wrote, to format 4."""

from typing import Any

from nextbell.store.keys import TARGET, key_of, nodes
from nextbell.store.migrations.stored import StoredBundle, StoredRun
from nextbell.store.state import State

OWN_PRICES = ("File", "InMemory", "UniverseFiles", "InMemoryUniverse")
WITH_TOLERANCE = (
    "nextbell:features/Formulas", "nextbell:features/Alpha158", "nextbell:features/Candles",
    "nextbell:features/Styles", "nextbell:forecaster/CrossSectionalRank",
    "nextbell:forecaster/CrossSectionalZscore", "nextbell:forecaster/Neutral",
    "nextbell:targets/Rank",
)  # fmt: skip


def run(stored: StoredRun) -> None:
    """A run's records are as they were."""


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 3 did without being told."""
    _with_bars_as_read(stored)
    _without_tolerance(stored.about["config"])
    _without_shapes(stored.about["config"])


def _with_bars_as_read(stored: StoredBundle) -> None:
    """Formulas saw the level of the bars, and a volume in lots was not turned into shares."""
    stored.about["quoted_levels"] = False
    dataset = stored.about["config"].get("dataset") or {}
    if dataset.get(TARGET) in [f"nextbell:sources/{name}" for name in OWN_PRICES]:
        dataset["volume_unit"] = 1


def state(stored: State) -> None:
    """The fitted state follows the configuration."""
    _without_tolerance(stored.tree)
    _without_shapes(stored.tree)


def _without_tolerance(tree: Any) -> None:
    """Numbers that differed only by rounding were ranked apart."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) in WITH_TOLERANCE:
            node.setdefault("tolerance", 0.0)


def _without_shapes(tree: Any) -> None:
    """TabNet's selector read each input as it was, and always kept the best `keep`."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) == "nextbell:selection/TabNetRanker":
            node |= {"degree": None, "significance": None}
