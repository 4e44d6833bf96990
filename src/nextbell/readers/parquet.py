"""Reads a Parquet file, or only those rows of a long table that a run needs."""

import io
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from nextbell.data.labels import label, matches
from nextbell.readers import limits
from nextbell.readers.names import columns_for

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

    def rows(self, file: parquet.ParquetFile) -> np.ndarray:
        """True for each row to read. Only a column whose role and type are plain rules any out."""
        schema, wanted = file.schema_arrow, np.ones(file.metadata.num_rows, bool)
        tickers, dates = (columns_for(role, tuple(schema.names)) for role in ("ticker", "date"))
        if len(tickers) != 1 or len(dates) != 1:
            return wanted

        def column(position: int) -> pd.Series:
            return file.read([schema.names[position]]).column(0).to_pandas(date_as_object=False)

        if (self.start or self.end) and (days := column(dates[0])).dtype.kind == "M":
            days = days.dt.tz_localize(None)
            wanted &= ~(days < self.start - SLACK).to_numpy() if self.start else True
            wanted &= ~(days > self.end + SLACK).to_numpy() if self.end else True
        if self.tickers is not None:
            codes, names = pd.factorize(column(tickers[0]).astype(str).fillna("").str.strip())
            chosen = set(map(label, matches(self.tickers, list(names)).values()))
            read = np.array([label(name) in chosen for name in names], dtype=bool)
            if (wanted & read[codes]).any():
                self.passed_over = [n for n in names[np.unique(codes[wanted & ~read[codes]])] if n]
                wanted &= read[codes]
        return wanted if wanted.any() else ~wanted  # The whole file says best what is wrong.


def read_frame(data: bytes, name: str, needed: Needed | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that are `needed`, and their numbers in the file, counted from 1."""
    file = parquet.ParquetFile(io.BytesIO(data))
    limits.check_limit(name, file.metadata.num_rows, limits.MAX_ROWS, "rows")
    if needed is None or (wanted := needed.rows(file)).all():
        return file.read().to_pandas(), np.arange(file.metadata.num_rows) + 1
    sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    masks = enumerate(np.split(wanted, np.cumsum(sizes)[:-1]))
    parts = [file.read_row_group(i).filter(mask) for i, mask in masks if mask.any()]
    return pa.concat_tables(parts).to_pandas(), np.flatnonzero(wanted) + 1
