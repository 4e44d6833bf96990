"""The one pool of worker processes, for folds, figures, trials and a sweep's jobs."""

import multiprocessing
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

import cloudpickle
from joblib.externals.loky.backend import get_context
from pebble import CONSTS, ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from nextbell.core.errors import UserError
from nextbell.core.own_code import safe_start
from nextbell.core.progress import refresh, silence, track, tracking
from nextbell.core.threads import allotted

Item = TypeVar("Item")
Output = TypeVar("Output")
THREAD_COUNTS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)  # fmt: skip
CONSTS.sleep_unit = 0.01  # Seconds between a pool's looks at its workers, and so to close it.
DIED = (
    "A worker process died, as one does when memory runs out. If that is the cause, lower workers, "
    "tuner.workers or hydra.launcher.n_jobs."
)

_work: Callable[[Any], Any]  # In a worker process, what it does with an item.


class WorkerDied(UserError):
    """The process that had an item ended without an answer."""


class Workers(Generic[Item, Output]):
    """Processes that share this one's cores, and do `work` on the items that they are given.

    On Linux they are forks, which have this process's libraries and data and start at once.
    Elsewhere, and beside CUDA, they are new processes. They end with the `with` block.

    Args:
        work: Goes to each worker once, so it may hold much data.
        count: How many processes.
    """

    def __init__(self, work: Callable[[Item], Output], count: int) -> None:
        sent: Callable[[Item], Output] | bytes
        if can_fork():
            context = multiprocessing.get_context("fork")
            sent = work
        else:
            context = get_context("loky")
            sent = cloudpickle.dumps(work)
        threads = max(1, allotted() // count)
        self._new_pool = partial(ProcessPool, count, 0, _start, (sent, threads), context)

    def __enter__(self) -> Self:
        self._pool = self._new_pool()
        # In a fork, OpenMP would wait for ever on the forking thread's helpers. A new one has none.
        with warnings.catch_warnings(), safe_start(), ThreadPoolExecutor(1) as thread:
            # Python warns about forking beside idle threads.
            warnings.simplefilter("ignore", DeprecationWarning)
            thread.submit(lambda: self._pool.active).result()
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.stop()
        self._pool.join()

    def outcomes(self, items: Sequence[Item]) -> Iterator[Output | Exception]:
        """For each item in turn, its output, or else the error that it raised.

        A worker that dies costs only its own item, which gives `WorkerDied`, and one that dies
        while idle costs nothing.
        """
        futures = [self._scheduled(item) for item in items]
        for i in range(len(items)):
            if not self._answered(futures[i]):
                self.__exit__()
                self.__enter__()
                for later in range(i, len(items)):
                    if not _has_answer(futures[later]):
                        futures[later] = self._scheduled(items[later])
            if not self._answered(futures[i]):
                yield WorkerDied(DIED)
                continue
            try:
                yield pickle.loads(futures[i].result())
            except ProcessExpired:
                yield WorkerDied(DIED)
            except Exception as error:
                yield error

    def _scheduled(self, item: Item) -> Future[bytes]:
        """The item's future, which never ends if the pool is broken."""
        with suppress(RuntimeError):
            return self._pool.schedule(_do, [item])
        return Future()

    def _answered(self, future: Future[bytes]) -> bool:
        """Wait for `future`. False if the pool broke, as it does when an idle worker dies."""
        while self._pool.active and wait([future], 0.5).not_done:
            refresh()
        return _has_answer(future)


def _has_answer(future: Future[bytes]) -> bool:
    return future.done() and not isinstance(future.exception(), BrokenProcessPool)


def side_by_side(
    work: Callable[[Item], Output], items: Sequence[Item], workers: int, description: str
) -> list[Output]:
    """`work` on each item, in up to `workers` processes. A worker's error is raised here."""
    count = min(workers, len(items))
    if count < 2:
        return [work(item) for item in track(items, description)]
    order = range(len(items))[::-1]  # Later items, such as folds, tend to take longer.
    outputs = []
    # A worker is sent only an item's position, since a fork has the item already.
    pool: Workers[int, Output] = Workers(lambda position: work(items[position]), count)
    with pool, tracking(description, len(items), count) as loop:
        for output in pool.outcomes(order):
            if isinstance(output, Exception):
                raise output
            outputs.append(output)
            loop.advance()
    return outputs[::-1]


def free_workers() -> int:
    """How many workers cost nothing to start: one a core if they can be forks, and otherwise 1."""
    return allotted() if can_fork() else 1


def can_fork() -> bool:
    """Whether workers can be forks of this process."""
    torch = sys.modules.get("torch")
    on_gpu = torch is not None and torch.cuda.is_available()
    return sys.platform == "linux" and not on_gpu and not multiprocessing.current_process().daemon


def _start(work: Callable[[Any], Any] | bytes, threads: int) -> None:
    global _work
    os.environ.update(dict.fromkeys(THREAD_COUNTS, str(threads)))  # For libraries not yet loaded.
    threadpool_limits(threads)
    silence()
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    _work = pickle.loads(work) if isinstance(work, bytes) else work


def _end_with(parent: int) -> None:
    """A command that is killed cannot stop its workers, so they watch for that.

    On Windows a process keeps the number of a parent that has died, and holds a handle to it.
    """
    process = multiprocessing.parent_process()
    has_handle = process is not None and process.sentinel is not None
    while os.getppid() == parent:
        if process and has_handle and not process.is_alive():
            break
        time.sleep(0.2)
    os._exit(1)


def _do(item: Any) -> bytes:
    output = _work(item)
    try:
        return pickle.dumps(output)  # By name, so a notebook's classes come back as themselves.
    except (pickle.PicklingError, AttributeError):
        return cloudpickle.dumps(output)
