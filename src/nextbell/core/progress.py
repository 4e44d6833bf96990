"""Progress and notices, both on stderr.

Loops nest, as batches do in epochs and epochs in folds. One line shows them all, and the time left
comes from the innermost that has moved, so it is known long before the first fold ends. A terminal
gets a bar, and a log or a notebook a line now and then.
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
FIRST_LINE, NEXT_LINE, NEXT_BAR = 10.0, 60.0, 0.2  # Seconds.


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
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)


@dataclass(eq=False)
class Loop:
    """A loop that is under way.

    Attributes:
        description: What its items are.
        total: How many items there are, or at least will be. It may be raised on the way.
        width: How many of them are worked on at a time.
        done: How many have ended.
        item_ends: When a worker expects to end the item in hand, on the `monotonic` clock.
    """

    description: str
    total: int
    width: int = 1
    done: int = 0
    item_ends: float = 0.0
    started: float = field(default_factory=lambda: monotonic())
    _round_started: float = 0.0

    def advance(self) -> None:
        """An item has ended."""
        self.done, self.item_ends = self.done + 1, 0.0
        if self.done % self.width == 0:
            self._round_started = monotonic()
        refresh()

    def seconds_left(self, in_item: float, now: float) -> float:
        """To its end, given what is known to be left of the item in hand. 0 if nothing is known."""
        in_item, rounds = max(in_item, self.item_ends - now), self.done // self.width
        begun = self._round_started or self.started
        if not (rounds or in_item):
            return 0.0
        usual = (begun - self.started) / rounds if rounds else now - begun + in_item
        later = math.ceil(self.total / self.width) - rounds - 1
        return max(0.0, max(in_item, usual - (now - begun)) + later * usual)


@dataclass
class _Screen:
    """This process's stderr: the loops under way, outermost first, and how they are shown."""

    loops: list[Loop] = field(default_factory=list)
    show: Callable[[float], None] | None = None  # Gets the seconds left.
    due: float = 0.0
    interval: float = NEXT_BAR


_screen = _Screen()


def track(
    items: Sequence[T], description: str, at_least: Callable[[], int] | None = None
) -> Iterator[T]:
    """Iterate, and show the progress. A loop that may end early says how many items it needs."""
    with tracking(description, len(items)) as loop:
        for item in items:
            loop.total = min(len(items), at_least()) if at_least else loop.total
            yield item
            loop.advance()


@contextmanager
def tracking(description: str, total: int, width: int = 1) -> Iterator[Loop]:
    """Show the progress of a loop, whose `advance` the caller calls."""
    loop, loops = Loop(description, total, width), _screen.loops
    with ExitStack() as stack:
        if not loops and not multiprocessing.parent_process():
            stack.callback(setattr, _screen, "show", None)
            if sys.stderr.isatty():
                _screen.show, _screen.due, _screen.interval = _bar(stack), 0.0, NEXT_BAR
            else:
                _screen.show, _screen.due = _line, loop.started + FIRST_LINE
                _screen.interval = NEXT_LINE
        loops.append(loop)
        stack.callback(loops.remove, loop)
        refresh()
        yield loop


def refresh() -> None:
    """Show the progress, unless it was shown a moment ago."""
    if _screen.show and _screen.loops and (now := monotonic()) >= _screen.due:
        _screen.due, left = now + _screen.interval, 0.0
        for loop in reversed(_screen.loops):
            left = loop.seconds_left(left, now)
        _screen.show(left)


def report_to(show: Callable[[float], None] | None) -> None:
    """In a worker: forget the parent's loops, and give `show` the seconds left of its own."""
    _screen.loops, _screen.show, _screen.due, _screen.interval = [], show, 0.0, NEXT_BAR


def duration(seconds: float) -> str:
    """In the unit that a person would use."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _words(left: float) -> str:
    loops = [loop for loop in _screen.loops if loop.total > 1] or _screen.loops[:1]
    counts = ", ".join(f"{loop.description} {loop.done:,}/{loop.total:,}" for loop in loops)
    # Until an item has ended, nothing is known of the stages that it has not reached.
    bound = "about" if _screen.loops[0].done else "at least"
    return f"{counts}: {bound} {duration(left)} left" if left else counts


def _line(left: float) -> None:
    notice(_words(left))


def _bar(stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(16), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
    task = bar.add_task("", total=None)

    def show(left: float) -> None:
        spent = monotonic() - _screen.loops[0].started
        total = spent + left if left else math.inf
        bar.update(task, description=_words(left), completed=spent / total, total=1)

    return show
