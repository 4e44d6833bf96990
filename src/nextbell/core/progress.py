"""Progress bars and notices, both on stderr."""

import logging
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def notice(text: str) -> None:
    """Tell the user something that is no part of a command's output."""
    print(text, file=sys.stderr, flush=True)


def show_log() -> None:
    """Make what the readers log appear as notices."""
    logger = logging.getLogger("nextbell")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate under a bar, where a person is watching several items. A worker shows none."""
    if len(items) > 1 and sys.stderr.isatty() and not multiprocessing.parent_process():
        import rich
        import rich.progress

        # Bars nest only when they share a console, and rich keeps one for the process.
        console = rich.get_console()
        console.stderr = True
        yield from rich.progress.track(items, description, console=console, transient=True)
    else:
        yield from items
