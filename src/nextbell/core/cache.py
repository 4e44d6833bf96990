"""Results kept on disk between folds, jobs and runs."""

import hashlib
import os
import pickle
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from nextbell.core.errors import UserError
from nextbell.core.files import atomic, passing_lock
from nextbell.core.fingerprint import repeatable

T = TypeVar("T")
Compute = Callable[[list[int]], Iterator[np.ndarray]]
DEFAULT_GB = 10
BLOCK = 4096  # Bytes that even the smallest file takes on a disk.
KEPT = 0.9  # A full cache is cut to this share of its limit, so that it is not cut again at once.


class Unwritable(UserError):
    """The cache's folder cannot be written to."""


def default_cache_dir() -> Path:
    """`$NEXTBELL_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("NEXTBELL_CACHE") or user_cache_path("nextbell"))


def size_limit() -> float:
    """In bytes: `$NEXTBELL_CACHE_GB`, or else `DEFAULT_GB`."""
    text = os.environ.get("NEXTBELL_CACHE_GB") or str(DEFAULT_GB)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UserError(f"NEXTBELL_CACHE_GB={text} must be a number of gigabytes, such as 20.")


class Cache:
    """Stages' results on disk, each under the `fingerprint` of all that it depends on.

    Writes are atomic, and a lock makes parallel jobs wait for a result instead of repeating it. An
    entry that cannot be read is computed again. A key that is not `repeatable` stores nothing.
    Beyond `size_limit`, the entries that were used least lately are dropped.

    Args:
        folder: Entries lie in a folder of their own inside it, so clearing touches nothing else.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self.root = Path(folder or default_cache_dir()).expanduser().absolute() / "nextbell-stages"
        self._scratch = self.root / ".scratch"  # Locks, and entries that are being written.
        self._rows: dict[Path, dict[bytes, np.ndarray]] = {}
        self._shards_read: set[Path] = set()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Cache, (self.root.parent,)

    def get(self, stage: str, key: str, compute: Callable[[], T]) -> T:
        """The result that is stored under `key`, or else what `compute` gives, now stored."""
        if not repeatable(key):
            return compute()
        path = self.root / stage / f"{key}.pkl"
        with self._locked(path):
            # An entry may be absent, or damaged, which makes pickle raise almost anything.
            with suppress(Exception):
                with path.open("rb") as file:
                    stored: T = pickle.load(file)
                _mark_used(path)
                return stored
            result = compute()
            try:
                # Straight to the file, so that large arrays are not copied in memory.
                with atomic(path, self._scratch) as scratch, scratch.open("wb") as written:
                    pickle.dump(result, written, protocol=5)
                    size = written.tell()
            except (pickle.PicklingError, AttributeError, TypeError):
                return result  # Such as a user's stage that is defined inside a function.
            self._added(path, size)
            return result

    def rows(
        self, stage: str, key: str, inputs: Sequence[bytes] | np.ndarray, compute: Compute
    ) -> np.ndarray:
        """One result for each of `inputs`, keyed by that input alone.

        Args:
            stage: The name that the entries are listed under.
            key: The `fingerprint` of all else that a result depends on.
            inputs: Bytes, or an array with a row for each input.
            compute: Gets the positions of the distinct inputs that are not yet known, and yields
                their results in order, in chunks. Each chunk is saved as it comes, so a kill
                loses one chunk at most.

        Returns:
            (inputs, ...): the results, in the order of `inputs`.
        """
        if not repeatable(key):
            return np.array([row for chunk in compute(list(range(len(inputs)))) for row in chunk])
        folder = self.root / stage / key
        known = self._rows.setdefault(folder, {})
        digests = [hashlib.blake2b(bytes(item), digest_size=16).digest() for item in inputs]
        first_missing = next((digest for digest in digests if digest not in known), None)
        if first_missing:
            with self._locked(folder / first_missing.hex()):
                self._read_shards(folder)  # Another job may have computed them.
                missing = {digest: i for i, digest in enumerate(digests) if digest not in known}
                if missing:
                    self._write_shards(folder, list(missing), compute(list(missing.values())))
        return np.array([known[digest] for digest in digests])

    def usage(self) -> dict[str, tuple[int, int]]:
        """Files and bytes for each stage."""
        usage: dict[str, tuple[int, int]] = {}
        for path, stat in sorted(self._entries().items()):
            stage = path.relative_to(self.root).parts[0]
            files, size = usage.get(stage, (0, 0))
            usage[stage] = files + 1, size + stat.st_size
        return usage

    def clear(self) -> None:
        """Remove every entry."""
        if self.root.exists():
            shutil.rmtree(self.root)

    def _entries(self) -> dict[Path, os.stat_result]:
        entries = {}
        for path in self.root.rglob("[!.]*"):
            if path.suffix in (".pkl", ".npz"):
                with suppress(FileNotFoundError):  # Another job has just dropped it.
                    entries[path] = path.stat()
        return entries

    def _added(self, entry: Path, size: int) -> None:
        """Keep a running total, so that the entries are listed only when the cache is full."""
        limit = size_limit()
        ledger = self.root / ".size"
        if size > limit * KEPT:  # It would push out all the others, and then itself.
            entry.unlink(missing_ok=True)
            return
        with self._locked(ledger):
            total = None
            with suppress(OSError, ValueError):
                total = int(ledger.read_bytes()) + max(BLOCK, size)
            if total is None:
                total = self._cut_to(limit)
            elif total > limit:
                total = self._cut_to(limit * KEPT)
            with atomic(ledger, self._scratch) as scratch:
                scratch.write_bytes(b"%d" % total)

    def _cut_to(self, most: float) -> int:
        """Drop the entries that were used least lately, and return the size of the rest."""
        entries = sorted(self._entries().items(), key=lambda entry: entry[1].st_mtime_ns)
        total = sum(max(BLOCK, stat.st_size) for _, stat in entries)
        for path, stat in entries:
            if total > most:
                with suppress(OSError):  # Windows keeps a file that another job is reading.
                    path.unlink()
                    total -= max(BLOCK, stat.st_size)
        return total

    def _write_shards(
        self, folder: Path, digests: list[bytes], chunks: Iterator[np.ndarray]
    ) -> None:
        """Keep the results of the inputs with these digests, in memory and in a file a chunk."""
        for chunk in chunks:
            done = digests[: len(chunk)]
            digests = digests[len(chunk) :]
            self._rows[folder].update(zip(done, chunk, strict=True))
            shard = folder / f"{uuid.uuid4().hex}.npz"
            with atomic(shard, self._scratch) as scratch:
                np.savez(scratch, keys=np.array(done, dtype="V16"), values=chunk)
                size = scratch.stat().st_size
            self._added(shard, size)
            self._shards_read.add(shard)

    def _read_shards(self, folder: Path) -> None:
        """Take into memory the results in those files of `folder` that have not been read."""
        for shard in sorted(set(folder.glob("[!.]*.npz")) - self._shards_read):
            try:
                with shard.open("rb") as file, np.load(file) as saved:
                    digests = saved["keys"].tolist()
                    self._rows[folder].update(zip(digests, saved["values"], strict=True))
                _mark_used(shard)
            except (BadZipFile, EOFError, KeyError, OSError, ValueError):
                shard.unlink(missing_ok=True)
            self._shards_read.add(shard)

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        name = hashlib.blake2b(bytes(path.relative_to(self.root)), digest_size=16).hexdigest()
        with ExitStack() as stack:
            try:
                stack.enter_context(passing_lock(self._scratch, name))
            except OSError as error:
                raise Unwritable(
                    f"Cannot write to the cache at {self.root}: {error.strerror}. "
                    "Set cache_dir or NEXTBELL_CACHE to a folder that you can write to."
                ) from error
            yield


def _mark_used(entry: Path) -> None:
    """By its time of change, since many disks do not record when a file was read."""
    with suppress(OSError):
        os.utime(entry)
