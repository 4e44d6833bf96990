"""From format 3, which nextbell 0.3.0 wrote, to format 4."""

from nextbell.store.migrations.stored import StoredBundle, StoredRun
from nextbell.store.state import State


def run(stored: StoredRun) -> None:
    """A run's records are as they were."""


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 3 did without being told."""


def state(stored: State) -> None:
    """The fitted state follows the configuration."""
