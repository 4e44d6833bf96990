"""The features of a universe's samples, as one table for each block."""

import mmap
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import Frame, chunks
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet

IN_MEMORY = 2**27  # Numbers of one table.


def blank(rows: int, columns: int) -> np.ndarray:
    """A table of NaN in single precision, in a file if it is large."""
    if rows * columns <= IN_MEMORY:
        return np.full((rows, columns), np.nan, np.float32)
    try:
        with tempfile.TemporaryFile() as file:
            # Written before it is mapped: a full disk under a mapped page kills the process.
            for part in chunks(rows, columns):
                file.write(np.full((len(range(rows)[part]), columns), np.nan, np.float32).data)
            file.flush()
            return np.ndarray((rows, columns), np.float32, mmap.mmap(file.fileno(), 0))
    except OSError as error:
        raise UserError(
            f"The features need a temporary file of {4e-9 * rows * columns:,.1f} GB, which cannot "
            f"be written in {tempfile.tempdir or 'any temporary folder'} ({error.strerror}). Make "
            "room there, or set TMPDIR to a folder that has it."
        ) from error


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, without keeping a file's pages in memory."""
    if _file_of(values) is None:
        return values[rows]
    taken = np.empty((len(rows), values.shape[1]), values.dtype)
    for part in chunks(*taken.shape):
        taken[part] = values[rows[part]]
        let_go(values)
    return taken


def let_go(values: np.ndarray) -> None:
    """Hand a file's pages back to the system. They are read again when they are needed."""
    if (file := _file_of(values)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        file.madvise(mmap.MADV_DONTNEED)


def _file_of(values: np.ndarray) -> mmap.mmap | None:
    owner: object = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None


Features = Mapping[str, FeatureSet] | Sequence[FeatureSet] | FeatureSet | None
# From a universe and a day, to tables by sample, as `FeatureSet.transform_panel` gives them.
Parts = Callable[[Universe, int], Iterable[pd.DataFrame]]
GAP = "denoised_gap"  # The column of the close over the filtered close.
SLAB = 2**21  # Samples whose features are worked out at a time, where a lookback allows that.


@dataclass(frozen=True)
class FeatureTable:
    """Blocks of features for the samples from the number `first` on."""

    first: int
    blocks: Sequence[Frame]

    def rows(self, samples: np.ndarray) -> Frame:
        """All blocks side by side, for the samples with these numbers."""
        if len(samples) and samples.min() < self.first:
            raise IndexError("These features were worked out for later samples only.")
        nothing = Frame(np.empty((len(samples), 0), np.float32), (), ())
        rows = samples - self.first
        parts = (replace(one, values=take(one.values, rows)) for one in self.blocks)
        return reduce(Frame.join, parts, nothing)


def named(features: Features) -> dict[str, FeatureSet]:
    """Feature sets by name. Those of a list are named after their classes, as in `returns`."""
    if isinstance(features, Mapping):
        return {name: feature_set for name, feature_set in features.items() if feature_set}
    feature_sets: dict[str, FeatureSet] = {}
    for feature_set in features if isinstance(features, Sequence) else filter(None, [features]):
        if not isinstance(feature_set, FeatureSet):
            raise UserError(f"{feature_set!r} is no feature set. Give one like nextbell.Returns().")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(feature_set).__name__).lower()
        feature_sets[f"{name}_{len(feature_sets) + 1}" if name in feature_sets else name] = (
            feature_set
        )
    return feature_sets


def denoised_block(close: pd.Series, filtered: pd.Series, levels: bool) -> pd.DataFrame:
    """The filtered close as it is or, without `levels`, as its return and its gap to the close."""
    if levels:
        return pd.DataFrame({"denoised": filtered})
    return pd.DataFrame(
        {"denoised_return": filtered / filtered.shift() - 1, GAP: close / filtered - 1}
    )


def block(
    name: str, parts: Parts, universe: Universe, since: int = 0, lookback: int | None = None
) -> Frame:
    """One block's features, for the samples from day `since` on. What no table gives is NaN."""
    first, places = universe.first_sample(since), dict[tuple[str, int], int]()
    values = blank(len(universe.sample_days) - first, 0)
    header, written = pd.Index([]), 0
    columns: slice | list[int] = slice(0)
    for table in _by_date(parts, universe, since) if lookback else parts(universe, since):
        if table.columns is not header and not table.columns.equals(header):
            if texts := list(table.select_dtypes(exclude=["number", "bool"])):
                raise UserError(f"The feature set {name} must give numbers, and {texts[0]} is not.")
            header, columns = table.columns, _columns(table.columns, places)
        if len(places) > values.shape[1]:
            narrower, values = values, blank(len(values), len(places))
            values[:, : narrower.shape[1]] = narrower
        samples = table.index.to_numpy()
        if samples.dtype.kind not in "iu" or samples.max(initial=0) >= len(universe.sample_days):
            raise UserError(f"The tables of the feature set {name} must be indexed by sample.")
        own = table.to_numpy(np.float32)
        if samples.min(initial=first) < first:
            samples, own = samples[samples >= first], own[samples >= first]
        rows = samples - first
        values[rows if isinstance(columns, slice) else rows[:, None], columns] = own
        if (written := written + len(rows)) >= SLAB // 2:
            let_go(values)
            written = 0
    return Frame(values, (name,) * len(places), tuple(column for column, _ in places))


def _by_date(parts: Parts, universe: Universe, since: int) -> Iterator[pd.DataFrame]:
    """About `SLAB` samples at a time, so that a table in a file is written from start to end."""
    later = universe.sample_days[universe.first_sample(since) + SLAB :: SLAB]
    for stop in np.unique(later[later > since]):
        yield from parts(universe.known_at(universe.issues[stop - 1]), since)
        since = stop
    yield from parts(universe, since)


def _columns(names: pd.Index, places: dict[tuple[str, int], int]) -> slice | list[int]:
    """Where a table's columns belong. New ones join `places`, where a name may stand twice."""
    seen: Counter[str] = Counter()
    columns = []
    for name in map(str, names):
        columns.append(places.setdefault((name, seen[name]), len(places)))
        seen[name] += 1
    start = min(columns, default=0)
    whole = range(start, start + len(columns))
    return slice(whole.start, whole.stop) if columns == list(whole) else columns
