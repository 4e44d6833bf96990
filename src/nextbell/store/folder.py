"""Replacing what a run's folder holds, all at once.

The new files are written to a hidden folder inside it. One rename then makes them the run, and they
are moved into place. If a kill interrupts those moves, the next reader or writer finishes them.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock

from nextbell.core.errors import UserError
from nextbell.core.files import put_in_place

METRICS, RUN, PAGE = "metrics.json", "run.json", "report.html"
STAGED, COMMITTED, LOCK = ".nextbell-staged", ".nextbell-committed", ".nextbell.lock"
# Each file that nextbell put in the folder, with its digest.
WRITTEN = ".nextbell-written.json"
# What goes when the committed files come: each old file, and whether the user has edited it.
LEAVING = ".nextbell-leaving.json"
RUN_FILES = (
    "predictions.csv", "baselines.csv", "pending.csv", "paths.csv", "backtest.csv",
    "diagnostics.json", RUN, METRICS, "report.html",
    ".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml",
)  # fmt: skip
NEWER_FILES = ("positions.csv", "trades.csv", "regimes.csv", "source/command.txt")
BUNDLE_FILES = (
    "bundle.json",
    "bars.parquet",
    "members.parquet",
    "side-*.parquet",
    "attribute-*.parquet",
    "signals.parquet",
    "state.npz",
    "forecaster.skops",
)


@contextmanager
def replacing(run_dir: Path, stale: str = "*") -> Iterator[Path]:
    """Yield an empty folder, whose files replace the run's if the block ends without an error.

    The forecast log, and every file that nextbell did not write, stay as they are.

    Args:
        run_dir: The run's folder, which need not exist.
        stale: A pattern for those of nextbell's earlier files that go even if no new file takes
            their name: all by default, `"bundle/*"` for the bundle alone, `""` for none.

    Raises:
        UserError: If a new file would overwrite one that nextbell did not write.

    Example:
        >>> with replacing(run_dir) as staged:
        ...     records.write(result, staged)
        ...     write_run_page(result, staged / "report.html")
    """
    run_dir.mkdir(parents=True, exist_ok=True)
    staged = run_dir / STAGED
    with _lock(run_dir):
        _finish(run_dir)
        shutil.rmtree(staged, ignore_errors=True)
        try:
            staged.mkdir()
            yield staged
            _commit(run_dir, stale)
            _finish(run_dir)
        finally:
            # An interrupt or an error may have come after the commit, in the middle of the moves.
            _finish(run_dir)
            shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def reading(run_dir: Path) -> Iterator[None]:
    """Keep writers out of a run's folder, once a replacement that was cut short is finished."""
    shared = (run_dir / LOCK).exists() and os.access(run_dir / LOCK, os.W_OK)
    with _lock(run_dir) if shared or (run_dir / COMMITTED).exists() else nullcontext():
        _finish(run_dir)
        yield


def require_free(run_dir: Path) -> None:
    """Refuse, before any work is done, a folder in which a run would overwrite a user's file."""
    with reading(run_dir):
        _require_own(run_dir, [*RUN_FILES, *NEWER_FILES, "bundle/bundle.json"], _written(run_dir))


def _lock(run_dir: Path) -> BaseFileLock:
    # One object a path, so that a writer may read the run that it is replacing.
    return FileLock(run_dir.resolve() / LOCK, is_singleton=True)


def _commit(run_dir: Path, stale: str) -> None:
    staged, old = run_dir / STAGED, _written(run_dir)
    new = {name: _digest(staged / name) for name in _files(staged)}
    _require_own(run_dir, new, old)
    leaving = {
        name: name.endswith(".csv") and digest not in (None, _digest(run_dir / name))
        for name, digest in old.items()
        if name in new or fnmatch(name, stale)
    }
    staying = {name: digest for name, digest in old.items() if name not in leaving}
    (staged / WRITTEN).write_text(json.dumps(staying | new, indent=1), encoding="utf-8")
    (staged / LEAVING).write_text(json.dumps(leaving), encoding="utf-8")
    for name in _files(staged):
        with (staged / name).open("rb+") as file:
            os.fsync(file.fileno())
    staged.rename(run_dir / COMMITTED)


def _finish(run_dir: Path) -> None:
    """Move the committed files into place. Every step may be repeated.

    metrics.json goes first and comes last, so that a folder which has it is whole to any reader.
    """
    committed = run_dir / COMMITTED
    if committed.is_symlink() or not committed.is_dir():
        return
    if (committed / LEAVING).exists():
        leaving = json.loads((committed / LEAVING).read_text(encoding="utf-8"))
        for name in sorted(_inside(run_dir, leaving), key=lambda name: name != METRICS):
            path = run_dir / name
            with suppress(PermissionError):  # Excel has it open, and its successor will wait.
                if leaving[name]:
                    path.rename(path.with_name(_free_name(path)))
                else:
                    path.unlink()
            if path.parent != run_dir:
                with suppress(OSError):  # It still holds other files.
                    path.parent.rmdir()
        (committed / LEAVING).unlink()
    for name in sorted(_files(committed), key=lambda name: name == METRICS):
        if not _is_inside(run_dir, name):
            raise UserError(f"{(run_dir / name).parent} is a link out of the run's folder.")
        (run_dir / name).parent.mkdir(parents=True, exist_ok=True)
        put_in_place(committed / name, run_dir / name)
    shutil.rmtree(committed)


def _written(run_dir: Path) -> dict[str, str | None]:
    """The files here that nextbell wrote, each with its digest where that was recorded."""
    written: dict[str, str | None] = dict.fromkeys(
        f"bundle/{path.name}" for name in BUNDLE_FILES for path in run_dir.glob(f"bundle/{name}")
    )
    # These may have been written by themselves, by a sweep's summary or by Hydra.
    for name, mark in (
        ("report.html", "Made by nextbell"),
        (".hydra/config.yaml", "_target_: nextbell."),
    ):
        if _holds(run_dir / name, mark):
            written |= {own: None for own in RUN_FILES if own.startswith(name.split("/")[0])}
    try:
        written |= json.loads((run_dir / WRITTEN).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        if _holds(run_dir / RUN, '"nextbell":'):  # Format 1, or a copy without its hidden files.
            later = ["backtest.csv"] if _holds(run_dir / RUN, '"format": 1,') else []
            written |= {name: None for name in RUN_FILES if name not in ("report.html", *later)}
            if _holds(run_dir / RUN, '"leader":'):
                written |= dict.fromkeys(NEWER_FILES)
    return {name: written[name] for name in _inside(run_dir, written)}


def _require_own(run_dir: Path, names: Iterable[str], written: dict[str, str | None]) -> None:
    for name in names:
        path = run_dir / name
        blocked = path.parent.is_file() or not _is_inside(run_dir, name)
        if blocked or (os.path.lexists(path) and name not in written):
            raise UserError(
                f"{path.parent if blocked else path} was not written by nextbell, and the run "
                "would overwrite it. Move it away, or choose another folder with hydra.run.dir."
            )


def _free_name(path: Path) -> str:
    names = (f"{path.stem}.edited-{number}.csv" for number in count(1))
    return next(name for name in names if not path.with_name(name).exists())


def _inside(run_dir: Path, names: Iterable[str]) -> list[str]:
    """Those of `names` that are files in the folder. A list from elsewhere may name any path."""
    return [name for name in names if (run_dir / name).is_file() and _is_inside(run_dir, name)]


def _is_inside(run_dir: Path, name: str) -> bool:
    return (run_dir / name).parent.resolve().is_relative_to(run_dir.resolve())


def _files(folder: Path) -> list[str]:
    paths = sorted(folder.rglob("*"))
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def _holds(path: Path, mark: str) -> bool:
    return path.is_file() and mark.encode() in path.read_bytes()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
