"""A run's tables as CSV files, or the longest as Parquet, which give the same values back."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.files import atomic, current
from nextbell.core.text import escape_cell, unescape_cell
from nextbell.runs.store.documents import from_fields

MODEL = "model"  # The `source` of the model's own lines.
SOURCE = "source"
LOOKAHEAD = "lookahead"
PATH_COLUMN = re.compile(r"(path|true)_\d+")
DATE_COLUMN = re.compile(r"(.*_)?date")
BASELINES = "baselines.csv"
LONG = 100_000  # Rows beyond which a table that has a name in `AS_PARQUET` is stored under it.
AS_PARQUET = {f"{name}.csv": f"{name}.parquet" for name in ("baselines", "positions", "trades")}


def write_table(path: Path, table: pd.DataFrame, lookahead: Sequence[str] = ()) -> None:
    """As `write_csv`, but a long table of `AS_PARQUET` goes into that file in place of `path`."""
    if path.name not in AS_PARQUET or len(table) <= LONG:
        write_csv(path, table, lookahead)
        return
    if SOURCE in table:  # The sources' rows of one sample go together, so its outcome packs once.
        table = table.sort_index(kind="stable")
    if lookahead:
        table = pd.DataFrame({LOOKAHEAD: "+".join(lookahead), **table.reset_index(drop=True)})
    columns = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    repeating = [name for name, column in table.items() if column.dtype.kind != "f"]
    with atomic(path.with_name(AS_PARQUET[path.name])) as scratch:
        parquet.write_table(columns, scratch, use_dictionary=repeating, compression="zstd")


def stored_at(path: Path, not_ours: Collection[str] = ()) -> Path:
    """The file that `write_table` made for `path`. Those named in `not_ours` are the user's."""
    name = AS_PARQUET.get(path.name)
    if name and name not in not_ours and current(path.with_name(name)).exists():
        return path.with_name(name)
    return path


def read_table(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """The reverse of `write_table`, from the file that `stored_at` names."""
    if path.suffix == ".csv":
        return read_csv(path, text)
    table = parquet.read_table(current(path)).to_pandas()
    # The types that the same table has when it comes from a CSV file.
    widest = {"i": "int64", "f": "float64", "M": "datetime64[ns]"}
    kinds = {name: column.dtype.kind for name, column in table.items()}
    table = table.astype({name: widest[kind] for name, kind in kinds.items() if kind in widest})
    for name, column in table.select_dtypes("category").items():
        table[name] = column.astype(column.cat.categories.dtype)
    return table.drop(columns=LOOKAHEAD, errors="ignore")


def write_csv(path: Path, table: pd.DataFrame, lookahead: Sequence[str] = ()) -> None:
    """Write `table` without its index. A first column names the look-ahead switches, if any."""
    table = table.rename(columns=escape_cell)
    if lookahead:
        table.insert(0, LOOKAHEAD, "+".join(lookahead))
    columns = [_cells(column) for _, column in table.items()]
    texts = [cells.dictionary for cells in columns if pa.types.is_dictionary(cells.type)]
    needs_quotes = any(re.search(r'[",\r\n]', "".join(words.to_pylist())) for words in texts)
    # pandas takes ten times as long. Arrow quotes all text or none, and always the header.
    options = csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(table.iloc[:0].to_csv(index=False, lineterminator="\n").encode())
        csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), file, options)


def read_csv(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """The reverse of `write_csv`. The columns in `text` stay text, even `007` and `NA`."""
    text = {SOURCE, *text}
    table = pd.read_csv(
        current(path),
        dtype={escape_cell(name): str for name in text},
        keep_default_na=False,
        na_values=[""],
    )
    if LOOKAHEAD in table:
        del table[LOOKAHEAD]
    table.columns = [unescape_cell(name) for name in table.columns]
    for name in table.columns:
        if name in text:
            table[name] = _unescaped(table[name])
        elif DATE_COLUMN.fullmatch(name):
            # pandas' cache of repeated dates takes longer than parsing ISO dates does.
            dates = pd.to_datetime(table[name], format="ISO8601", cache=False)
            table[name] = dates.dt.as_unit("ns")
    return table


def text_columns(table: pd.DataFrame) -> list[str]:
    """The names of the columns that hold text, which `read_csv` must be given."""
    kinds = {name: pd.api.types.infer_dtype(column) for name, column in table.items()}
    return [str(name) for name, kind in kinds.items() if kind in ("string", "categorical")]


def write_forecasts(
    folder: Path, forecasts: Mapping[str, pd.DataFrame], lookahead: Sequence[str]
) -> None:
    """Write predictions.csv, baselines.csv and, for forecasts of paths, paths.csv.

    Args:
        forecasts: The scored forecasts of `MODEL` and of each baseline.
    """
    plain = {
        source: table[[name for name in table if not PATH_COLUMN.fullmatch(name)]]
        for source, table in forecasts.items()
    }
    write_csv(folder / "predictions.csv", plain.pop(MODEL), lookahead)
    write_table(folder / BASELINES, stacked(plain), lookahead)
    if "path_1" in forecasts[MODEL]:
        paths = {source: _steps(table) for source, table in forecasts.items()}
        write_csv(folder / "paths.csv", stacked(paths), lookahead)


def read_forecasts(
    folder: Path, text: Collection[str], not_ours: Collection[str] = ()
) -> dict[str, pd.DataFrame]:
    """The reverse of `write_forecasts`: each source's table. See `read_csv` and `stored_at`."""
    forecasts = {MODEL: read_csv(folder / "predictions.csv", text)}
    forecasts |= unstacked(read_table(stored_at(folder / BASELINES, not_ours), text))
    if (folder / "paths.csv").exists():
        for source, steps in unstacked(read_csv(folder / "paths.csv", text)).items():
            wide = steps.pivot(index=_keys(steps), columns="step", values=["path", "true"])
            wide.columns = [f"{kind}_{step}" for kind, step in wide.columns]
            forecasts[source] = forecasts[source].join(wide, on=_keys(steps))
    return forecasts


def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table of them all, whose first column names each row's source."""
    return pd.concat(tables, names=[SOURCE]).reset_index(SOURCE)


def unstacked(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The reverse of `stacked`: each source's rows, as a table of their own."""
    return {
        str(source): part.drop(columns=SOURCE).reset_index(drop=True)
        for source, part in table.groupby(SOURCE, sort=False)
    }


def plain(diagnostic: Diagnostic) -> dict[str, Any]:
    """A diagnostic's fields as values that JSON can hold, with its table as lists."""
    table = diagnostic.table
    dated = isinstance(table.index, pd.DatetimeIndex)
    if dated:
        table = table.set_axis(table.index.astype(str))
    return vars(diagnostic) | {"table": table.to_dict("tight"), "dated": dated}


def restored(stored: dict[str, Any]) -> Diagnostic:
    """The reverse of `plain`, from what JSON made of it."""
    cells = stored["table"]
    data = [[math.nan if cell is None else cell for cell in row] for row in cells["data"]]
    table = pd.DataFrame.from_dict(cells | {"data": data}, orient="tight")
    if stored["dated"]:
        table.index = pd.to_datetime(table.index, format="ISO8601")
    return from_fields(Diagnostic, stored | {"table": table})


def _cells(column: pd.Series) -> pa.Array:
    """Numbers as they are. All else as pandas would write it, each distinct value spelt once."""
    if column.dtype.kind in "fiu":
        values = column.to_numpy()
        # Arrow writes 1.0 as 1, and a column of those would come back as integers.
        if values.dtype.kind != "f" or (values != values.round()).any():
            return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(column)
    words = distinct.astype(str).tolist()
    if column.dtype.kind not in "fM":
        pairs = zip(distinct, words, strict=True)
        words = [escape_cell(word) if isinstance(value, str) else word for value, word in pairs]
    return pa.DictionaryArray.from_arrays(codes, pa.array(words, pa.string()), mask=codes < 0)


def _unescaped(column: pd.Series) -> pd.Series:
    distinct = column.dropna().unique()
    return column.map({cell: unescape_cell(str(cell)) for cell in distinct})


def _keys(table: pd.DataFrame) -> list[str]:
    return [name for name in ("date", "ticker") if name in table]


def _steps(table: pd.DataFrame) -> pd.DataFrame:
    wide = table[[*_keys(table), *filter(PATH_COLUMN.fullmatch, table.columns)]]
    steps = pd.wide_to_long(wide, ["path", "true"], _keys(table), "step", "_")
    return steps.sort_index().reset_index()
