"""Writes that a kill or a parallel writer cannot leave half done."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from nextbell.core.progress import notice

SCRATCH = ".nextbell-scratch-"  # How the name of each scratch file, and of its lock, begins.
# Errors of a write that come without the file's name.
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


@contextmanager
def atomic(path: Path, scratch_folder: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error.

    Scratch files that a killed process has left beside it are removed first.

    Args:
        path: The file to write. An `OSError` of the write names it.
        scratch_folder: Where the scratch file lies, on the same disk; by default beside `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = scratch_folder or path.parent
    name = uuid.uuid4().hex
    scratch = folder / f"{SCRATCH}{name}-part{path.suffix}"
    _remove_leftovers(folder)
    with naming(path), passing_lock(folder, name):
        try:
            yield scratch
            os.replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give `path` as the file of an `OSError` that names none, or only a scratch file."""
    try:
        yield
    except OSError as error:
        nameless = error.filename is None and error.errno in DISK_ERRORS
        if nameless or SCRATCH in str(error.filename):
            error.filename = str(path)
        raise


@contextmanager
def passing_lock(folder: Path, name: str, timeout: float = -1) -> Iterator[None]:
    """Hold a lock whose file goes with it.

    A process that waited for the old file may get in beside one that has made a new file. So use
    it only under a name that is used once, or to save work that may safely be repeated.

    Args:
        folder: Where the lock's file lies.
        name: What is locked, without a dot.
        timeout: Seconds until `filelock.Timeout`, an `OSError`; negative to wait for ever.
    """
    path = folder / f"{SCRATCH}{name}.lock"
    with FileLock(path, timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows it is open, and filelock removes it.
                path.unlink()


def _remove_leftovers(folder: Path) -> None:
    """The system frees the locks of a process that dies, so a free lock has no writer."""
    for lock in list(folder.glob(f"{SCRATCH}*.lock")):
        name = lock.stem.removeprefix(SCRATCH)
        with suppress(OSError, RuntimeError), passing_lock(folder, name, timeout=0):
            for scratch in folder.glob(f"{SCRATCH}{name}-part*"):
                scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Replace `path` with `text` in UTF-8, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def put_in_place(new: Path, path: Path) -> None:
    """Move `new` to `path`, or beside it while Windows refuses because Excel has `path` open."""
    try:
        os.replace(new, path)
    except PermissionError:
        if not path.is_file():
            raise
        os.replace(new, _waiting(path))
        notice(f"{path} is open in another program. {_waiting(path).name} replaces it once closed.")
    else:
        _waiting(path).unlink(missing_ok=True)


def current(path: Path) -> Path:
    """Where the newest version of `path` is. One that `put_in_place` left waiting is moved in."""
    with suppress(OSError):
        os.replace(_waiting(path), path)
    return _waiting(path) if _waiting(path).exists() else path


def _waiting(path: Path) -> Path:
    return path.with_name(f".waiting-{path.name}")
