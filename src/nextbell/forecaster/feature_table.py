"""Computing the features of a universe's samples, and keeping them in memory or in a file."""

import mmap
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.frame import Frame, LazyFrame, chunks
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet

Features = Mapping[str, FeatureSet] | Sequence[FeatureSet] | FeatureSet | None
# From a universe and a day, to tables by sample, as `FeatureSet.transform_panel` gives them.
Parts = Callable[[Universe, int], Iterable[pd.DataFrame]]

GAP = "denoised_gap"  # The column of the close over the filtered close.
SLAB = 2**21  # Samples whose features are computed at a time, where a lookback allows that.
IN_MEMORY = 2**27  # The most numbers of a block that is not kept in a temporary file.


def named(features: Features) -> dict[str, FeatureSet]:
    """Feature sets by name. Those of a list are named after their classes, as in `returns`."""
    if isinstance(features, Mapping):
        return {name: feature_set for name, feature_set in features.items() if feature_set}
    if not isinstance(features, Sequence):
        features = [features] if features else []
    feature_sets: dict[str, FeatureSet] = {}
    for feature_set in features:
        if not isinstance(feature_set, FeatureSet):
            raise UserError(f"{feature_set!r} is no feature set. Give one like nextbell.Returns().")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(feature_set).__name__).lower()
        if name in feature_sets:
            name = f"{name}_{len(feature_sets) + 1}"
        feature_sets[name] = feature_set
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
    """One block's features, with a row for each sample from the day `since` on.

    Args:
        name: The block's name.
        parts: Gives its tables. A sample or a column that no table has is NaN.
        universe: Where the samples are.
        since: The position on the clock of the first date that is needed.
        lookback: As for `Stage.lookback`. With one, a large universe is computed in slabs of dates.
    """
    first = universe.first_sample(since)
    count = len(universe.sample_days)
    values = blank(count - first, 0)
    places: dict[tuple[str, int], int] = {}
    header = pd.Index([])
    columns: slice | list[int] = slice(0)
    written = 0
    tables = _in_slabs(parts, universe, since) if lookback else parts(universe, since)
    for table in tables:
        if table.columns is not header and not table.columns.equals(header):
            _require_numbers(table, name)
            header = table.columns
            columns = _columns(header, places)
        if len(places) > values.shape[1]:
            values = _widened(values, len(places))
        samples = table.index.to_numpy()
        if samples.dtype.kind not in "iu" or samples.max(initial=0) >= count:
            raise UserError(f"The tables of the feature set {name} must be indexed by sample.")
        written += _write(values, samples.astype(int) - first, columns, table.to_numpy(np.float32))
        if written >= SLAB // 2:
            _release(values)
            written = 0
    return Frame(values, (name,) * len(places), tuple(column for column, _ in places))


def side_by_side(blocks: Sequence[Frame], span: range) -> LazyFrame:
    """The columns of all `blocks`, whose rows are the samples with the numbers in `span`."""
    return LazyFrame(partial(_joined_rows, blocks, span.start), span)


def blank(rows: int, columns: int) -> np.ndarray:
    """(rows, columns) of NaN in float32. Beyond `IN_MEMORY` numbers, it maps a temporary file."""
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


def _in_slabs(parts: Parts, universe: Universe, since: int) -> Iterator[pd.DataFrame]:
    """About `SLAB` samples at a time, so that a table in a file is written from start to end."""
    later = universe.sample_days[universe.first_sample(since) + SLAB :: SLAB]
    for stop in np.unique(later[later > since]):
        yield from parts(universe.known_at(universe.issues[stop - 1]), since)
        since = stop
    yield from parts(universe, since)


def _require_numbers(table: pd.DataFrame, name: str) -> None:
    texts = list(table.select_dtypes(exclude=["number", "bool"]))
    if texts:
        raise UserError(f"The feature set {name} must give numbers, and {texts[0]} is not.")


def _columns(names: pd.Index, places: dict[tuple[str, int], int]) -> slice | list[int]:
    """Where a table's columns belong. New ones join `places`, where a name may stand twice."""
    seen: Counter[str] = Counter()
    columns = []
    for name in map(str, names):
        columns.append(places.setdefault((name, seen[name]), len(places)))
        seen[name] += 1
    start = min(columns, default=0)
    stop = start + len(columns)
    if columns == list(range(start, stop)):
        return slice(start, stop)  # It is written much faster than a list.
    return columns


def _widened(values: np.ndarray, columns: int) -> np.ndarray:
    wider = blank(len(values), columns)
    wider[:, : values.shape[1]] = values
    return wider


def _write(
    values: np.ndarray, rows: np.ndarray, columns: slice | list[int], new: np.ndarray
) -> int:
    """Put `new` into `values`, less the rows before its first. Returns how many were written."""
    if rows.min(initial=0) < 0:
        new = new[rows >= 0]
        rows = rows[rows >= 0]
    if isinstance(columns, slice):
        values[rows, columns] = new
    else:
        values[rows[:, None], columns] = new
    return len(rows)


def _joined_rows(blocks: Sequence[Frame], first: int, samples: np.ndarray) -> Frame:
    joined = Frame.of({}, len(samples))
    for one in blocks:
        joined = joined.join(replace(one, values=_take(one.values, samples - first)))
    return joined


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, without keeping a file's pages in memory."""
    if _file_of(values) is None:
        return values[rows]
    taken = np.empty((len(rows), values.shape[1]), values.dtype)
    for part in chunks(*taken.shape):
        taken[part] = values[rows[part]]
        _release(values)
    return taken


def _release(values: np.ndarray) -> None:
    """Hand a file's pages back to the system. They are read again when they are needed."""
    file = _file_of(values)
    if file is not None and hasattr(mmap, "MADV_DONTNEED"):
        file.madvise(mmap.MADV_DONTNEED)


def _file_of(values: np.ndarray) -> mmap.mmap | None:
    owner: object = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None
