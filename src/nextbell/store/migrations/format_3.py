"""From format 3, which nextbell 0.3.0 wrote, to format 4."""

from nextbell.store.keys import TARGET
from nextbell.store.migrations.stored import StoredBundle, StoredRun
from nextbell.store.state import State

OWN_PRICES = ("File", "InMemory", "UniverseFiles", "InMemoryUniverse")


def run(stored: StoredRun) -> None:
    """A run's records are as they were."""


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 3 did without being told."""
    _with_bars_as_read(stored)


def _with_bars_as_read(stored: StoredBundle) -> None:
    """Formulas saw the level of the bars, and a volume in lots was not turned into shares."""
    stored.about["quoted_levels"] = False
    dataset = stored.about["config"].get("dataset") or {}
    if dataset.get(TARGET) in [f"nextbell:sources/{name}" for name in OWN_PRICES]:
        dataset["volume_unit"] = 1


def state(stored: State) -> None:
    """The fitted state follows the configuration."""
