"""A search's files: trials.csv and best.yaml. A run's own record of it is in its run.json."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.runs.store import tables
from nextbell.runs.store.folder import SEARCH_FILES
from nextbell.tuning.trials import Trials, plain_values, table_of

TRIALS, BEST = SEARCH_FILES
LOCK = ".nextbell-search.lock"


def write(folder: Path, searches: Sequence[Trials]) -> None:
    """Write both files. The winning values are those of the last of `searches`."""
    write_trials(folder, searches)
    values = json.loads(json.dumps(plain_values(searches[-1].best.values), default=str))
    write_text(folder / BEST, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))


def write_trials(folder: Path, searches: Sequence[Trials]) -> None:
    """Write trials.csv into `folder`, with a row for each trial so far."""
    tables.write_csv(folder / TRIALS, table_of(searches))


@contextmanager
def only_search(folder: Path) -> Iterator[None]:
    """Keep `folder` for one search until the block ends, and refuse it if another has it."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another search is running in {folder}. Wait for it to end, or choose another folder "
            "with hydra.sweep.dir."
        ) from None
    try:
        yield
    finally:
        lock.release()
