"""The one table of migrations, which brings what an earlier release stored up to today's format.

A class that moves, and a parameter or a field that is added with a default, need no migration. A
renamed class or attribute does, and so does a new default that moves forecasts.
"""

from collections.abc import Callable
from dataclasses import dataclass

from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.runs.store.documents import FORMAT
from nextbell.runs.store.migrations import format_1, format_2, format_3
from nextbell.runs.store.migrations.stored import StoredBundle, StoredRun
from nextbell.runs.store.state import State

__all__ = ["MIGRATIONS", "Migration", "StoredBundle", "StoredRun", "files_added_since", "since"]


@dataclass(frozen=True)
class Migration:
    """The steps from one format to the next. Each changes what was read, and never the files.

    Attributes:
        run: For a run's records.
        bundle: For a bundle's configuration and data.
        state: For its fitted state, whose classes are named by their keys. If this step fails, the
            bundle is refitted.
        read_state: Reads the fitted state from the files of a bundle of this format.
        added_files: Patterns for the files that a run has had only since the next format. In an
            older folder, a file of such a name is the user's.
        restored: For the forecaster that the state became, where a step needs the bundle's data.
    """

    run: Callable[[StoredRun], None]
    bundle: Callable[[StoredBundle], None]
    state: Callable[[State], None]
    read_state: Callable[[StoredBundle], State]
    added_files: tuple[str, ...] = ()
    restored: Callable[[Forecaster, Universe], None] | None = None


MIGRATIONS = {
    1: Migration(
        format_1.run, format_1.bundle, format_1.state, format_1.read_state, format_1.ADDED_FILES
    ),
    2: Migration(
        format_2.run,
        format_2.bundle,
        format_2.state,
        format_2.read_state,
        format_2.ADDED_FILES,
        format_2.restored,
    ),
    3: Migration(
        format_3.run, format_3.bundle, format_3.state, format_2.read_state, format_3.ADDED_FILES
    ),
}


def since(stored_format: int) -> list[Migration]:
    """The migrations that bring this format up to today's, in order; none for today's."""
    return [MIGRATIONS[number] for number in range(stored_format, FORMAT)]


def files_added_since(stored_format: int) -> list[str]:
    """Patterns for the files of today's runs that no run of this format has."""
    later = [step for number, step in MIGRATIONS.items() if number >= stored_format]
    return [pattern for step in later for pattern in step.added_files]
