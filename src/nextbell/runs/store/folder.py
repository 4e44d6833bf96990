"""The one guard of the folders that commands write to: a run's, a sweep's or a report's.

A command calls `require_free` before it works, and writes through `replacing`. Both go by the
folder's list of the files that nextbell wrote, and no other file is ever overwritten.

New files are written to a hidden folder inside it. One rename then commits them, and they are moved
into place. If a kill interrupts those moves, the next reader or writer finishes them.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock

from nextbell.core.errors import UserError
from nextbell.core.files import naming, put_in_place

METRICS = "metrics.json"
RUN = "run.json"
PAGE = "report.html"
SWEEP = "multirun.yaml"
STAGED = ".nextbell-staged"  # The folder of new files, while they are written.
COMMITTED = ".nextbell-committed"  # The same folder, once they are all there.
LOCK = ".nextbell.lock"
# Each file that nextbell put in the folder, with its digest.
WRITTEN = ".nextbell-written.json"
# What goes when the committed files come: each old file, and whether the user has edited it.
LEAVING = ".nextbell-leaving.json"
RUN_FILES = (
    "predictions.csv", "baselines.csv", "pending.csv", "paths.csv", "backtest.csv",
    "diagnostics.json", RUN, METRICS, PAGE,
    ".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml",
    "positions.csv", "trades.csv", "regimes.csv", "source/command.txt",
    "baselines.parquet", "positions.parquet", "trades.parquet",
)  # fmt: skip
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
SEARCH_FILES = ("trials.csv", "best.yaml")
LEADERBOARD_FILES = (
    PAGE, "leaderboard.csv", "leaderboard.tex", "table.csv", "table.md", "table.tex",
    "figures/panel[0-9][0-9]*-*.pdf", "figures/overview-*.pdf",
)  # fmt: skip
FACTORS_FILES = (PAGE, "factors.csv")
REPRODUCTION_FILES = (PAGE, "summary.csv", "steps.pdf", "steps.png")
# What every run may write, and all that goes when another run takes its place.
EVERY_RUN = (*RUN_FILES, "bundle/bundle.json")
ANY_RUN = (*EVERY_RUN, *SEARCH_FILES, "losses.csv", "bundle/*", "source/*")
# How nextbell knows its files where no list names them: a sweep's job keeps none until it ends,
# and earlier releases listed only a run's. Each row has a file, a regular expression for its
# content, and the files that were written with it.
UNLISTED: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    (PAGE, "Made by nextbell", ()),
    (PAGE, "Leaderboard · nextbell</title>", LEADERBOARD_FILES),
    (PAGE, "<title>Factors of .* · nextbell</title>", FACTORS_FILES),
    (PAGE, ", reproduced · nextbell</title>", REPRODUCTION_FILES),
    ("by_*.csv", r"\Alookahead,panel,label,", ()),
    ("figures/**/*.pdf", r"/Producer \(Matplotlib[^)]*\) >>", ()),  # Ours have no date after this.
    (".hydra/config.yaml", r"_target_: nextbell\.", (".hydra/hydra.yaml", ".hydra/overrides.yaml")),
    (SWEEP, r"_target_: nextbell\.", ()),
    (SWEEP, r"sweeper:\s+_target_: nextbell\.", SEARCH_FILES),
    ("source/command.txt", r"\Anextbell train -m ", ("source/**/*",)),
    ("status.json", '"attempt":', ("traceback.txt",)),
    ("track_record.json", '"record":', ()),
)
ORDERS_START = b"ticker,side,shares,"  # Such a file may have any name, and may be the user's.


@contextmanager
def replacing(folder: Path, stale: str | Collection[str] = ANY_RUN) -> Iterator[Path]:
    """Yield an empty folder, whose files go into `folder` if the block ends without an error.

    The forecast log, and every file that nextbell did not write, stay as they are. One that the
    user has edited since is kept under another name.

    Args:
        folder: It need not exist.
        stale: Patterns for those of nextbell's earlier files that go even if no new file takes
            their name: a whole run's by default, `"bundle/*"` for the bundle alone, `""` for none.

    Raises:
        UserError: If a new file would overwrite one that nextbell did not write.

    Example:
        >>> with replacing(Path("study"), stale="") as staged:
        ...     _ = (staged / "notes.csv").write_text("whole, or not at all")
        >>> Path("study/notes.csv").read_text()
        'whole, or not at all'
    """
    folder.mkdir(parents=True, exist_ok=True)
    staged = folder / STAGED
    with _lock(folder), naming(folder):
        _finish(folder)
        shutil.rmtree(staged, ignore_errors=True)
        try:
            staged.mkdir()
            yield staged
            _commit(folder, [stale] if isinstance(stale, str) else stale)
            _finish(folder)
        except OSError as error:
            if error.filename and Path(str(error.filename)).is_relative_to(staged):
                error.filename = str(folder / Path(error.filename).relative_to(staged))
            raise
        finally:
            # An interrupt or an error may have come after the commit, in the middle of the moves.
            _finish(folder)
            shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Keep writers out of a run's folder, once a replacement that was cut short is finished."""
    shared = (folder / LOCK).exists() and os.access(folder / LOCK, os.W_OK)
    needs_lock = shared or (folder / COMMITTED).exists()
    with _lock(folder) if needs_lock else nullcontext():
        _finish(folder)
        yield


def require_free(
    folder: Path,
    names: Collection[str] = EVERY_RUN,
    option: str = "hydra.run.dir",
    inputs: Iterable[str | Path] = (),
) -> None:
    """Refuse, before any work is done, a folder that a command's files could not be written to.

    Args:
        folder: It need not exist.
        names: The files that the command writes, by their paths within it or by glob patterns.
        option: How the user chooses another folder; empty if that is an argument in Python.
        inputs: The files that the command reads. Text that names no file may be among them.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    advice = _advice("Choose", option)
    if not nearest.is_dir():
        raise UserError(f"{nearest} is not a folder. {advice}")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"{nearest} cannot be written to. {advice}")
    with reading(folder):
        if PAGE in names and METRICS not in names and (folder / METRICS).exists():
            raise UserError(
                f"{folder} is a run's folder, and this would replace that run's page. {advice}"
            )
        present = _matching(folder, names)
        read = {os.path.realpath(os.path.expanduser(path)) for path in inputs}  # noqa: PTH111
        for name in present:
            if os.path.realpath(folder / name) in read:
                raise UserError(
                    f"This command reads {folder / name}, and would overwrite it. {advice}"
                )
        _require_own(folder, [*names, *present], _written(folder, present), option)


def withdraw(path: Path) -> None:
    """Remove a file that nextbell wrote. One that the user edited is kept under another name."""
    if not path.is_file():
        return
    folder = path.parent
    with _lock(folder), naming(folder):
        _finish(folder)
        written = _written(folder, [path.name])
        if path.name in written:
            edited = _is_edited(folder, path.name, written[path.name], None)
            _clear_away(folder, {path.name: edited})


def is_as_written(folder: Path, names: Collection[str]) -> bool:
    """Whether each of these files is in `folder`, just as nextbell wrote it."""
    with reading(folder):
        listed = _listed(folder) or {}
        present = _inside(folder, names)
        return all(name in present and _digest(folder / name) == listed.get(name) for name in names)


def _listed(folder: Path) -> dict[str, str | None] | None:
    """The folder's list of nextbell's files with their digests; None if it cannot be read."""
    try:
        return dict(json.loads((folder / WRITTEN).read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError):
        return None


def _lock(folder: Path) -> BaseFileLock:
    # One object a path, so that a writer may read the run that it is replacing.
    return FileLock(folder.resolve() / LOCK, is_singleton=True)


def _commit(folder: Path, stale: Collection[str]) -> None:
    staged = folder / STAGED
    new = {name: _digest(staged / name) for name in _files(staged)}
    old = _written(folder, new)
    _require_own(folder, new, old)
    leaving = {
        name: _is_edited(folder, name, digest, new.get(name))
        for name, digest in old.items()
        if name in new or any(fnmatch(name, pattern) for pattern in stale)
    }
    staying = {name: digest for name, digest in old.items() if name not in leaving}
    (staged / WRITTEN).write_text(json.dumps(staying | new, indent=1), encoding="utf-8")
    (staged / LEAVING).write_text(json.dumps(leaving), encoding="utf-8")
    for name in _files(staged):
        with (staged / name).open("rb+") as file:
            os.fsync(file.fileno())
    staged.rename(folder / COMMITTED)


def _is_edited(folder: Path, name: str, as_written: str | None, successor: str | None) -> bool:
    """Whether a file holds work of the user's. JSON files and the bundle are not for editing."""
    if as_written is None or name.endswith(".json") or name.startswith("bundle/"):
        return False
    return _digest(folder / name) not in (as_written, successor)


def _finish(folder: Path) -> None:
    """Move the committed files into place. Every step may be repeated.

    metrics.json goes first and comes last, so that a folder which has it is whole to any reader.
    """
    committed = folder / COMMITTED
    if committed.is_symlink() or not committed.is_dir():
        return
    if (committed / LEAVING).exists():
        _clear_away(folder, json.loads((committed / LEAVING).read_text(encoding="utf-8")))
        (committed / LEAVING).unlink()
    for name in sorted(_files(committed), key=lambda name: name == METRICS):
        if not _is_inside(folder, name):
            raise UserError(f"{(folder / name).parent} is a link out of {folder}.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        put_in_place(committed / name, folder / name)
    shutil.rmtree(committed)


def _clear_away(folder: Path, is_edited: dict[str, bool]) -> None:
    """Remove these old files, but keep each that the user has edited under another name."""
    for name in sorted(_inside(folder, is_edited), key=lambda name: name != METRICS):
        path = folder / name
        with suppress(PermissionError):  # Excel has it open, and its successor will wait.
            if is_edited[name]:
                path.rename(path.with_name(_free_name(path)))
            else:
                path.unlink()
        if path.parent != folder:
            with suppress(OSError):  # It still holds other files.
                path.parent.rmdir()


def _written(folder: Path, wanted: Iterable[str]) -> dict[str, str | None]:
    """The files here that nextbell wrote, each with its digest where that was recorded.

    Unlisted orders under one of the `wanted` names have an empty digest, and so count as edited.
    """
    listed = _listed(folder)
    unlisted = _matching(folder, [f"bundle/{name}" for name in BUNDLE_FILES])
    if listed is None:
        listed = {}
        unlisted += _files_of_unlisted_run(folder)
    for pattern, mark, companions in UNLISTED:
        for name in _matching(folder, [pattern]):
            if name not in listed and _holds(folder / name, mark):
                unlisted += [name, *_matching(folder, companions)]
    written = dict.fromkeys(unlisted) | listed
    for name in _inside(folder, set(wanted) - set(written)):
        with (folder / name).open("rb") as file:
            if file.read(len(ORDERS_START)) == ORDERS_START:
                written[name] = ""
    return {name: written[name] for name in _inside(folder, written)}


def _files_of_unlisted_run(folder: Path) -> list[str]:
    """The records of a run whose folder has no list, as in a copy without its hidden files."""
    if not _holds(folder / RUN, '"nextbell":'):
        return []
    from nextbell.runs.store import migrations  # It imports the targets, which few commands need.

    stated = re.search(rb'"format": (\d+)', (folder / RUN).read_bytes())
    lacking = migrations.files_added_since(int(stated[1]) if stated else 1)
    patterns = [name for name in (*RUN_FILES, "source/**/*") if name not in (PAGE, *lacking)]
    if _holds(folder / RUN, r'"searches": \[\s*\{'):
        patterns += SEARCH_FILES
    return _matching(folder, patterns)


def _require_own(
    folder: Path, names: Collection[str], written: dict[str, str | None], option: str = ""
) -> None:
    if SWEEP in names and METRICS in written:
        raise UserError(f"{folder} is a run's folder, not a sweep's. {_advice('Choose', option)}")
    if METRICS in names and SWEEP in written:
        raise UserError(f"{folder} is a sweep's folder, not a run's. {_advice('Choose', option)}")
    for name in names:
        path = folder / name
        if path.parent.is_file() or not _is_inside(folder, name):
            in_the_way = path.parent
        elif os.path.lexists(path) and name not in written:
            in_the_way = path
        else:
            continue
        raise UserError(
            f"{in_the_way} was not written by nextbell, and would be overwritten. "
            + _advice("Move it away, or choose", option)
        )


def _advice(verb: str, option: str) -> str:
    if option:
        return f"{verb} another folder with {option}."
    return f"{verb} another folder."


def _matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    """The paths within `folder` of the files that have one of these names or glob patterns."""
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def _free_name(path: Path) -> str:
    names = (f"{path.stem}.edited-{number}{path.suffix}" for number in count(1))
    return next(name for name in names if not path.with_name(name).exists())


def _inside(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of `names` that are files in the folder. A list from elsewhere may name any path."""
    return [name for name in names if (folder / name).is_file() and _is_inside(folder, name)]


def _is_inside(folder: Path, name: str) -> bool:
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _files(folder: Path) -> list[str]:
    paths = sorted(folder.rglob("*"))
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def _holds(path: Path, mark: str) -> bool:
    return path.is_file() and re.search(mark.encode(), path.read_bytes()) is not None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
