"""Keeps a dataset's universe in the cache, so that its files are read and cleaned only once."""

import hashlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import pandas as pd

from nextbell.core.cache import Cache, Unwritable
from nextbell.core.fingerprint import fingerprint
from nextbell.data.datasets.base import Dataset
from nextbell.data.universe import Universe

STAGE = "Data"
SMALL = 2**20  # Bytes. Smaller files are read again sooner than an entry is found.
# What reads files and clocks, beside the libraries that every fingerprint counts.
READERS = ("pyarrow", "chardet", "python-calamine", "python-dateutil", "tzdata")


def load(dataset: Dataset, data_dir: Path, issued: str, kept: Cache) -> Universe:
    """What `dataset.load` gives, with its findings and warnings, from `kept` if it is there.

    An entry serves only the same settings, code and libraries, and files with the same content. A
    user's own dataset may read anything, so it is never kept.
    """
    files = _described(dataset, data_dir)
    if not files:
        return dataset.load(data_dir, issued)

    @cache
    def read() -> Universe:
        return dataset.completed(dataset.served(data_dir, issued), data_dir)

    # The year settles years of two digits, and how far a calendar goes.
    key = fingerprint(dataset, issued, files, _versions(), pd.Timestamp.now().year)
    try:
        universe = kept.get(STAGE, key, read)
    except (Unwritable, OSError):
        universe = read()
    if dataset.is_trading(universe):
        return dataset.load(data_dir, issued)
    return universe


def _described(dataset: Dataset, data_dir: Path) -> list[tuple[str, int, bytes]]:
    """Each file's path, its time of saving, and a digest. Empty if nothing is to be kept.

    The time counts since a bar that was saved before its close is left out.
    """
    if not type(dataset).__module__.startswith("nextbell."):
        return []
    with suppress(OSError):  # The dataset itself says best what is wrong.
        states = {path: path.stat() for path in dataset.files_read(data_dir)}
        if sum(state.st_size for state in states.values()) >= SMALL:
            return [(str(path), state.st_mtime_ns, _digest(path)) for path, state in states.items()]
    return []


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while part := file.read(SMALL):
            digest.update(part)
    return digest.digest()


def _versions() -> dict[str, str]:
    versions = {}
    for name in READERS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
