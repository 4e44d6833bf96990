"""Reads a Parquet file or a folder of partitions, or only the rows of them that a run needs."""

import io
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from nextbell.core.errors import UserError
from nextbell.data.readers import table as limits
from nextbell.data.readers.names import columns_for
from nextbell.data.tickers import label, matches

PARQUET = (".parquet", ".pq")
SLACK = pd.Timedelta(days=3)  # A stamp's day on the exchange's clock is settled later.


@dataclass
class Needed:
    """The tickers and the days that are wanted. None wants all.

    Attributes:
        passed_over: The file's other tickers, once it has been read.
    """

    tickers: Collection[str] | None
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    passed_over: list[str] = field(default_factory=list)

    def rows(
        self, schema: pa.Schema, count: int, load: Callable[[list[str]], pa.Table]
    ) -> np.ndarray:
        """True for each row to read. Only a column whose role and type are plain rules any out.

        Args:
            schema: The table's columns.
            count: Its number of rows.
            load: Gives the columns with these names.
        """
        wanted = np.ones(count, bool)
        header = tuple(schema.names)
        tickers = columns_for("ticker", header)
        dates = columns_for("date", header)
        if len(tickers) != 1 or len(dates) != 1:
            return wanted

        def column(position: int) -> pd.Series:
            return load([schema.names[position]]).column(0).to_pandas(date_as_object=False)

        if self.start or self.end:
            wanted &= self._near_span(column(dates[0]))
        if self.tickers is not None:
            codes, names = pd.factorize(column(tickers[0]).astype(str).fillna("").str.strip())
            chosen = set(map(label, matches(self.tickers, list(names)).values()))
            is_chosen = np.array([label(name) in chosen for name in names], dtype=bool)[codes]
            if (wanted & is_chosen).any():
                others = names[np.unique(codes[wanted & ~is_chosen])]
                self.passed_over = [name for name in others if name]
                wanted &= is_chosen
        if not wanted.any():
            return np.ones(count, bool)  # The whole file says best what is wrong.
        return wanted

    def _near_span(self, days: pd.Series) -> np.ndarray:
        """False for each day that is plainly before `start` or after `end`."""
        near = np.ones(len(days), bool)
        if days.dtype.kind != "M":
            return near
        days = days.dt.tz_localize(None)
        if self.start:
            near &= ~(days < self.start - SLACK).to_numpy()
        if self.end:
            near &= ~(days > self.end + SLACK).to_numpy()
        return near


def read_frame(data: bytes, name: str, needed: Needed | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that are `needed`, and their numbers in the file, counted from 1."""
    file = parquet.ParquetFile(io.BytesIO(data))
    count = file.metadata.num_rows
    limits.check_limit(name, count, limits.MAX_ROWS, "rows")
    wanted = needed.rows(file.schema_arrow, count, file.read) if needed else np.ones(count, bool)
    if wanted.all():
        return file.read().to_pandas(), np.arange(count) + 1
    sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    masks = enumerate(np.split(wanted, np.cumsum(sizes)[:-1]))
    parts = [file.read_row_group(i).filter(mask) for i, mask in masks if mask.any()]
    return pa.concat_tables(parts).to_pandas(), np.flatnonzero(wanted) + 1


def is_partitioned(path: Path) -> bool:
    """Whether `path` is a folder of Parquet files in subfolders such as `ticker=AAPL/`."""
    return any(partition_files(path))


def read_partitions(
    folder: Path, name: str, needed: Needed | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """As `read_frame`, for all the files in a row. A subfolder's name gives a column of text."""
    from pyarrow import dataset  # Few runs need it.

    files = sorted(partition_files(folder))
    parts = (part for file in files for part in file.relative_to(folder).parent.parts)
    keys = dict.fromkeys(part.partition("=")[0] for part in parts)
    # Left to itself, pyarrow would read the ticker 000001 as the number 1.
    key_schema = pa.schema([(key, pa.string()) for key in keys])
    schemas = [_schema(file) for file in files]
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    columns = [column for column in stored if column.name not in keys]
    schema = pa.schema([*columns, *key_schema])  # Without pandas' notes on the keys' old types.
    whole = dataset.dataset(
        [file.as_posix() for file in files],
        schema,
        format="parquet",
        partitioning=dataset.partitioning(key_schema, flavor="hive"),
        partition_base_dir=folder.as_posix(),
    )
    count = whole.count_rows()
    limits.check_limit(name, count, limits.MAX_ROWS, "rows")
    wanted = needed.rows(schema, count, whole.to_table) if needed else np.ones(count, bool)
    numbers = np.flatnonzero(wanted)
    table = whole.to_table() if wanted.all() else whole.take(numbers)
    # pandas stores an index without a name too. It may hold the dates, or only number the rows.
    unnamed_index = table.schema.get_field_index("__index_level_0__")
    if unnamed_index >= 0 and pa.types.is_integer(table.schema.field(unnamed_index).type):
        table = table.remove_column(unnamed_index)
    return table.to_pandas().rename(columns={"__index_level_0__": ""}), numbers + 1


def partition_files(folder: Path) -> Iterator[Path]:
    """The Parquet files that lie only in `key=value` subfolders, but for a writer's hidden ones."""
    for file in folder.glob("*=*/**/*"):
        *subfolders, name = file.relative_to(folder).parts
        in_partition = all("=" in subfolder for subfolder in subfolders)
        if in_partition and name.lower().endswith(PARQUET) and not name.startswith((".", "_")):
            yield file


def _schema(file: Path) -> pa.Schema:
    try:
        return parquet.read_schema(file)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file} cannot be read as Parquet ({error}). Save it again.") from error
