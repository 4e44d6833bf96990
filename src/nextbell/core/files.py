"""Writes that a kill or a parallel writer cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nextbell.core.progress import notice


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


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
