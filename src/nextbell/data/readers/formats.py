"""Opens a text, Excel, Parquet or JSON file, compressed or not, or a DataFrame, as a table."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import chardet
import pandas as pd
from pyarrow import ArrowException

from nextbell.core.errors import UserError, listing
from nextbell.data.readers import table as limits
from nextbell.data.readers.delimited import read_delimited, read_lines
from nextbell.data.readers.names import plain, role_of
from nextbell.data.readers.parquet import (
    PARQUET,
    Needed,
    is_partitioned,
    partition_files,
    read_frame,
    read_partitions,
)
from nextbell.data.readers.table import Reading, Table, check_limit
from nextbell.data.readers.workbook import read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Whatever the file is called.
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS, *PARQUET, *JSON)
_STREAMS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_STREAMS, ".zip")


def open_table(
    source: Path | str | pd.DataFrame,
    reading: Reading,
    wanted: Collection[object] = (),
    needed: Needed | None = None,
) -> Table:
    """The rows of a file or a DataFrame that `reading.where` chooses. See `read_table`."""
    for option, example in (("columns", "{close: Kurs}"), ("where", "{SERIES: EQ}")):
        if not isinstance(getattr(reading, option), Mapping | None):
            raise UserError(f"{reading.prefix}{option} maps names to values, as in {example}.")
    if isinstance(source, Path | str):
        path = Path(source).expanduser()
        names = [*wanted, *reading.named_columns.values(), *(reading.where or {})]
        table = read_table(path, reading, names, needed=needed)
        files = list(partition_files(path)) or [path]
        saved = max(file.stat().st_mtime for file in files)
        table = replace(table, saved=pd.Timestamp(saved, unit="s", tz="UTC"))
    else:
        table = table_from_frame(pd.DataFrame(source), "The DataFrame", reading)
    for column, value in (reading.where or {}).items():
        table = table.where(table.find(column, "where"), value, f"where.{column}")
    return table


def read_table(
    path: Path,
    reading: Reading,
    wanted: Collection[object] = (),
    name: str | None = None,
    needed: Needed | None = None,
    whole: bool = False,
) -> Table:
    """Read the table in a file, whose suffix gives its format.

    Args:
        path: The file, or a folder of Parquet partitions.
        reading: The user's options.
        wanted: Column names to know the header by, beside the usual ones.
        name: What messages call the file, if not its path.
        needed: The rows that a Parquet file is read for.
        whole: Whether to give every row of a text or a sheet, under numbered columns. That is for
            a file that may hold several tables.
    """
    name = name or str(path)
    if is_partitioned(path):
        return _parquet(path, name, reading, needed)
    data, suffix = _contents(path, name)
    names = {plain(column) for column in wanted} - {""}
    tabs = suffix == ".xls" and b"\t" in data[:4096]  # Brokers call text so, to open it in Excel.
    if data.startswith(WORKBOOK_SIGNATURES) or (suffix in WORKBOOKS and not tabs):
        return read_workbook(data, name, reading, names, whole)
    if suffix in PARQUET or data.startswith(b"PAR1\x15"):
        return _parquet(data, name, reading, needed)
    text, guessed = _decode(data, name, reading)
    del data
    if not text or text.isspace():
        raise UserError(f"{name} is empty. Save or download it again.")
    check_limit(name, text.count("\n"), limits.MAX_ROWS, "rows")
    if suffix in JSON:
        table = _json(text, name, reading)
    elif whole:
        table = read_lines(text, name, reading, names)
    else:
        table = read_delimited(text, name, reading, names)
    return replace(table, guessed=guessed)


def table_from_frame(frame: pd.DataFrame, name: str, reading: Reading) -> Table:
    """A DataFrame as a table. Its index becomes columns, unless it only numbers the rows."""
    check_limit(name, len(frame), limits.MAX_ROWS, "rows")
    levels = [[str(x) for x in frame.columns.get_level_values(level)] for level in (0, -1)]
    # Tickers such as C and LOW read like fields, but the level of fields has little else.
    fields, tickers = sorted(levels, key=_count_fields, reverse=True)
    columns = [frame.iloc[:, p] for p in range(frame.shape[1])]
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
        index = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
        columns += [level.to_series() for level in index]
        fields = fields + [str(level.name or "") for level in index]
        tickers = tickers + [""] * len(index)
    cells = pd.DataFrame({p: column.array for p, column in enumerate(columns)}, copy=False)
    cells.index += 1
    if frame.columns.nlevels == 1:
        tickers = []
    return Table(name, tuple(fields), cells, reading, tuple(tickers))


def _count_fields(names: list[str]) -> int:
    return sum(len(name) > 1 and bool(role_of(name)) for name in names)


def _contents(path: Path, name: str) -> tuple[bytes, str]:
    """A file's bytes, unpacked if need be, and the suffix of their format in lower case."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            what = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise UserError(f"{name} {what}. Check the path.")
        check_limit(name, path.stat().st_size, limits.MAX_BYTES, "bytes")
        if suffix in (".7z", ".zst", ".rar", ".tgz") or ".tar" in path.suffixes:
            raise UserError(f"{name} is an archive. Unpack it, and give the file that it holds.")
        if suffix not in COMPRESSED:
            return path.read_bytes(), suffix
        data, inner_name = _unpack(path, name)
    except OSError as error:
        raise UserError(
            f"{name} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from error
    return data, PurePath(inner_name).suffix.lower()


def _unpack(path: Path, name: str) -> tuple[bytes, str]:
    """What a compressed file holds, and its name. No more than the limit is ever unpacked."""
    most = limits.most_unpacked(path.stat().st_size)
    try:
        stream, inner_name = _open_packed(path, name)
        with stream:
            data = stream.read(most + 1)
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise UserError(
            f"{name} cannot be unpacked ({error}). Save or download it again."
        ) from error
    if len(data) > most:
        raise UserError(
            f"{name} holds over {most:,} bytes when unpacked, which is the limit for a file of its "
            "size. Unpack it, and check what it holds."
        )
    return data, inner_name


def _open_packed(path: Path, name: str) -> tuple[Any, str]:
    """A stream of the one file inside a compressed one, and that file's name."""
    if path.suffix.lower() in _STREAMS:
        return _STREAMS[path.suffix.lower()](path), path.stem
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files to an archive.
        files = [n for n in archive.namelist() if n.rpartition("/")[2][:1] not in ("", ".")]
        if len(files) != 1:
            raise UserError(
                f"{name} holds {len(files)} files ({listing(files)}). Unpack it, and give "
                "the one that is meant."
            )
        return archive.open(files[0]), files[0]


def _decode(data: bytes, name: str, reading: Reading) -> tuple[str, str]:
    """The text, and its encoding if that is a guess among the old ones, which can be wrong."""
    encoding = str(reading.encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"])
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"{name} cannot be read as {reading.encoding or 'plain'} text. Save it as UTF-8, or "
            f"set {reading.prefix}encoding (such as cp1252, gbk, shift_jis or utf-16)."
        ) from error
    # pandas would end a cell at a NUL.
    text = text.removeprefix("\ufeff").replace("\0", "\ufffd")
    if reading.encoding or encoding.lower().startswith(("utf", "ascii")):
        return text, ""
    return text, encoding


def _parquet(source: bytes | Path, name: str, reading: Reading, needed: Needed | None) -> Table:
    try:
        if isinstance(source, Path):
            frame, numbers = read_partitions(source, name, needed)
        else:
            frame, numbers = read_frame(source, name, needed)
        table = table_from_frame(frame, name, reading)
    except (ArrowException, OSError) as error:
        raise UserError(f"{name} cannot be read as Parquet ({error}). Save it again.") from error
    if needed is None:
        return table
    return replace(table, cells=table.cells.set_axis(numbers))


def _json(text: str, name: str, reading: Reading) -> Table:
    """The table in one array of records, or in a record on each line."""
    if text.lstrip().startswith("["):
        records = _parse_json(text, name, lines_before=0)
    else:
        records = [_parse_json(line, name, number) for number, line in enumerate(text.split("\n"))]
    if not all(isinstance(record, dict) for record in records):
        raise UserError(f"{name} holds JSON that is not a record. Write one object on each line.")
    rows = [{key: _encodable(cell) for key, cell in record.items()} for record in records]
    return table_from_frame(pd.DataFrame(rows, dtype=object), name, reading)


def _parse_json(text: str, name: str, lines_before: int) -> Any:
    if not text.strip():
        return {}
    try:
        return json.loads(text, strict=False, parse_int=float)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{name}: line {lines_before + error.lineno} is not JSON ({error.msg}). "
            "Write one JSON object on each line."
        ) from error
    except RecursionError as error:
        raise UserError(f"{name} is nested too deeply. Write flat records.") from error


def _encodable(cell: object) -> object:
    """A post cut short can end in half an emoji."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell
