"""Progress and notices, both on stderr.

Loops nest, as batches do in epochs and epochs in folds. One line counts them all, and gives the
time left in the outermost that has ended an item. A terminal gets a bar, and a log or a notebook a
line now and then. Workers show nothing.
"""

import logging
import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from time import monotonic, perf_counter
from typing import TypeVar

T = TypeVar("T")
FIRST_LINE = 10.0  # Seconds until a log gets its first line.
NEXT_LINE = 60.0  # Seconds between its lines.
NEXT_BAR = 0.2  # Seconds between the redrawings of a terminal's bar.


@contextmanager
def timed(seconds: dict[str, float], group: str) -> Iterator[None]:
    """Add the block's time to `seconds[group]`."""
    start = perf_counter()
    yield
    seconds[group] = seconds.get(group, 0.0) + perf_counter() - start


def notice(text: str) -> None:
    """Tell the user something that is no part of a command's output."""
    print(text, file=sys.stderr, flush=True)


def show_log() -> None:
    """Make what the readers log appear as notices."""
    logger = logging.getLogger("nextbell")
    logger.handlers = [logging.StreamHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)


@dataclass(eq=False)
class Loop:
    """A loop that is under way.

    Attributes:
        description: What its items are.
        total: How many items there are, or at least will be. It may be raised on the way.
        width: How many of them are worked on at a time.
        done: How many have ended.
    """

    description: str
    total: int
    width: int = 1
    done: int = 0
    started: float = field(default_factory=lambda: monotonic())

    def advance(self) -> None:
        """An item has ended."""
        self.done += 1
        refresh()

    def seconds_left(self) -> float:
        """To its end, at its pace so far. At least one item must have ended."""
        rounds_done = math.ceil(self.done / self.width)
        rounds_left = math.ceil((self.total - self.done) / self.width)
        return (monotonic() - self.started) / rounds_done * rounds_left


@dataclass
class _Screen:
    """This process's stderr: the loops under way, outermost first, and how they are shown."""

    loops: list[Loop] = field(default_factory=list)
    show: Callable[[str], None] | None = None
    due: float = 0.0
    interval: float = NEXT_BAR


_screen = _Screen()


def track(
    items: Sequence[T], description: str, at_least: Callable[[], int] | None = None
) -> Iterator[T]:
    """Iterate, and show the progress. A loop that may end early says how many items it needs."""
    with tracking(description, len(items)) as loop:
        for item in items:
            if at_least:
                loop.total = min(len(items), at_least())
            yield item
            loop.advance()


@contextmanager
def tracking(description: str, total: int, width: int = 1) -> Iterator[Loop]:
    """Show the progress of a loop, whose `advance` the caller calls."""
    loop = Loop(description, total, width)
    with ExitStack() as stack:
        if not _screen.loops and not multiprocessing.parent_process():
            _start_showing(stack)
        _screen.loops.append(loop)
        stack.callback(_screen.loops.remove, loop)
        refresh()
        yield loop


def refresh() -> None:
    """Show the progress, unless it was shown a moment ago."""
    if _screen.show and _screen.loops and monotonic() >= _screen.due:
        _screen.due = monotonic() + _screen.interval
        _screen.show(_status())


def silence() -> None:
    """In a worker: forget the loops of the parent, which alone shows progress."""
    _screen.loops = []
    _screen.show = None


def _start_showing(stack: ExitStack) -> None:
    """Show progress in the way that suits stderr, until `stack` closes."""
    stack.callback(silence)
    if sys.stderr.isatty():
        _screen.show = _bar(stack)
        _screen.due = 0.0
        _screen.interval = NEXT_BAR
    else:
        _screen.show = notice
        _screen.due = monotonic() + FIRST_LINE
        _screen.interval = NEXT_LINE


def _status() -> str:
    """Such as `Folds 1/3, Epochs 2/40: about 4 min left`."""
    loops = [loop for loop in _screen.loops if loop.total > 1] or _screen.loops[:1]
    counts = ", ".join(f"{loop.description} {loop.done:,}/{loop.total:,}" for loop in loops)
    for loop in loops:
        if 0 < loop.done < loop.total:
            # An inner loop knows nothing of the work that follows it.
            bound = "about" if loop is _screen.loops[0] else "at least"
            return f"{counts}: {bound} {_duration(loop.seconds_left())} left"
    return counts


def _duration(seconds: float) -> str:
    """In the unit that a person would use."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def _bar(stack: ExitStack) -> Callable[[str], None]:
    """Draw a bar for the outermost loop until `stack` closes. Returns what updates it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(16), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
    task = bar.add_task("", total=None)

    def show(status: str) -> None:
        outermost = _screen.loops[0]
        bar.update(task, description=status, completed=outermost.done, total=outermost.total)

    return show
