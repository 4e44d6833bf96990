"""Reads a file of attributes: a row holds a ticker, a date, and values that are known from then."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from nextbell.core.errors import listing, quoted
from nextbell.data.attributes import EVERYONE, RESERVED, reserved_name
from nextbell.data.readers import attribute_dates
from nextbell.data.readers.dates import Stamps
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.members import require_one_index
from nextbell.data.readers.names import EVENTS, WEIGHT, columns_for, plain, translations
from nextbell.data.readers.numbers import numbers_if_any
from nextbell.data.readers.table import Reading, Table, as_text, distinct_texts
from nextbell.data.tickers import label, matches

ROLES = ("ticker", *attribute_dates.ROLES, "item", "value", *RESERVED)
# Columns that hold codes, although those are written as numbers.
_CLASS = re.compile(
    r".*(code|sector|industry|group|class|行业|代码)(id|\d)?|(gics|sic|naics|icb).{0,3}|hsiccd|gind"
)
_MISSING = r"(?i)|[-–—]+|null|none|nan|#?n/a|<na>"
_IDENTIFIER = re.compile(r".*(ticker|symbol|isin|cusip|sedol|company|security|constituent|股票).*")
_ITEM = re.compile(
    r"(line|data)?item(name|code)?|type|field(name)?|metric|variable|indicator|tag|concept|measure"
    r"|attribute|factor(name)?|key|account|科目|指标(名称)?|项目"
)
_VALUE = re.compile(r"(data|item|field)?val(ue)?|amount|[数指]?标?值")
WHOLE_LIST = 2 / 3  # A date's weights are a new list if they sum to this much of the last list's.

Values: TypeAlias = np.ndarray | pd.Categorical


@dataclass(frozen=True)
class Records:
    """Rows of attributes, as arrays with an entry for each. Of two, the later known counts.

    Attributes:
        tickers: Whose row it is; `EVERYONE` in a file without tickers.
        known: When its values became known. A bare date means by that day's close.
        ends: The last day on which they hold; NaT if they do until the ticker's next row.
        values: Each attribute's floats, or its classes as a `pd.Categorical`.
        listed: Which rows are part of a whole list, after which a ticker that is not on it has no
            value. None if no row is.
    """

    tickers: pd.Categorical
    known: Stamps
    ends: np.ndarray
    values: dict[str, Values]
    listed: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these positions."""
        known = Stamps(self.known.wall.iloc[rows], self.known.offset.iloc[rows])
        values = {name: own[rows] for name, own in self.values.items()}
        return type(self)(self.tickers[rows], known, self.ends[rows], values)


@dataclass(frozen=True)
class AttributeFile:
    """What a file of attributes holds.

    Attributes:
        parts: Its attributes, in groups that have the same rows.
        warnings: On rows that were left out, and on dates whose meaning was not clear.
        settled: The keys of the reading's `columns` and `where` that this file has a column for.
    """

    parts: list[Records]
    warnings: list[str]
    settled: set[str]


def read_attributes(
    source: Path | pd.DataFrame, reading: Reading, tickers: Collection[str] = ()
) -> AttributeFile:
    """The records of a text, Excel or Parquet file.

    Args:
        source: The file.
        reading: The user's options. They serve several files, so this one may lack their columns.
        tickers: Those of the prices, by which their column is found whatever it is called.
    """
    table, given, settled = _opened(source, reading)
    dated = attribute_dates.dated(table, given)
    table = dated.table
    named = [p for p in columns_for("ticker", table.header) if p not in given.values()]
    others = [p for p in table.cells if p not in {*dated.columns, *named, *given.values()}]
    if "ticker" in given:
        whose: int | None = given["ticker"]
    else:
        whose = _ticker_column(table, named, others, tickers)
    values = {}
    for name, position in _names(table, given, taken={*dated.columns, *named, whose}).items():
        column = _values(table, position, name)
        if column is not None:
            values[name] = column
    if not values:
        raise table.error("it has no column of values beside its tickers and dates.")
    records = Records(_owners(table, whose), dated.known, dated.end.to_numpy(), values)

    parts = []
    may_be_lists = whose is not None and dated.end.isna().all()
    for rows, own in _by_item(records, given):
        period = None if dated.period is None else dated.period.to_numpy()[rows]
        part = _one_at_a_time(own, period, table, tickers)
        if may_be_lists:
            parts += _with_lists(part, table)
        else:
            parts.append(part)
    return AttributeFile(parts, dated.warnings, settled)


def _opened(
    source: Path | pd.DataFrame, reading: Reading
) -> tuple[Table, dict[str, int], set[str]]:
    """The rows that `where` keeps, the columns that `columns` names, and the keys that applied."""
    where: Mapping[str, object] = {}
    if isinstance(reading.where, Mapping) and reading.where:
        # `open_table` would refuse a column that only another of the files has.
        where = reading.where
        reading = replace(reading, where=None)
    table = open_table(source, reading, [*EVENTS, *where])
    table.check_roles(ROLES)
    header = {plain(name) for name in table.header}
    given = {}
    settled = set()
    for role, name in reading.named_columns.items():
        if plain(name) in header or str(name).isdecimal():
            given[role] = table.find(name, f"columns.{role}")
            settled.add(f"columns.{role}")
    for name, value in where.items():
        if plain(name) in header:
            table = table.where(table.find(name, "where"), value, f"where.{name}")
            settled.add(f"where.{name}")
    return table, given, settled


def _ticker_column(
    table: Table, named: list[int], others: list[int], tickers: Collection[str]
) -> int | None:
    """The column that has the prices' tickers, or else one that is named as if it had.

    Args:
        table: The file.
        named: The positions of the columns that are named as tickers are.
        others: Those of the other columns without a role.
        tickers: The tickers of the prices.
    """
    for position in named:
        if matches(_distinct_cells(table, position), tickers):
            return position
    counts = {position: _count_tickers(table, position, tickers) for position in others}
    if any(counts.values()):
        return max(counts, key=counts.__getitem__)
    if named:
        return named[0]
    for position in others:
        if not _IDENTIFIER.fullmatch(plain(table.header[position])):
            continue
        if len(_distinct_cells(table, position)) > 1 and not numbers_if_any(table, position):
            raise table.error(
                f"column {table.title(position)} tells stocks apart, but has no ticker of the "
                f"prices. Add the tickers, or name them in {table.key('columns')}, as in "
                "{ticker: NAME}."
            )
    return None


def _distinct_cells(table: Table, position: int) -> list[str]:
    return [cell for cell in as_text(table.cells[position].drop_duplicates()) if cell.strip()]


def _count_tickers(table: Table, position: int, tickers: Collection[str]) -> int:
    """How many of `tickers` a column has; 0 if they are too few to be more than chance."""
    if table.cells[position].dtype.kind in "fbM":
        return 0
    cells = _distinct_cells(table, position)
    # Without its zeros, the code 000001 is any column's 1.
    codes = [cell for cell in cells[:20_000] if not cell.isdecimal() or len(cell) > 3]
    count = len(set(matches(codes, tickers).values()))
    possible = len(cells)
    if not all(cell.isdecimal() and cell[0] != "0" for cell in codes):  # These are no amounts.
        possible = min(possible, len(tickers))
    return count if 2 * count >= possible else 0


def _owners(table: Table, position: int | None) -> pd.Categorical:
    """Each row's ticker, or `EVERYONE` if there is no column of them."""
    if position is None:
        return _as_classes(pd.Series(EVERYONE, table.cells.index))
    owners = _as_classes(table.cells[position])
    if EVERYONE in owners.categories:
        row = table.cells.index[np.asarray(owners == EVERYONE)][0]
        raise table.error(f"row {row} has a date but no ticker. Fill it in.")
    return owners


def _names(table: Table, given: Mapping[str, int], taken: set[int | None]) -> dict[str, int]:
    """Each attribute's column. One that nextbell itself reads gets its usual name."""
    renamed = {position: role for role, position in given.items()}
    names: dict[str, int] = {}
    for position, title in enumerate(table.header):
        name = renamed.get(position) or reserved_name(title)
        if name in given and position not in renamed:  # Another column is named in its place.
            continue
        if name and position not in taken and names.setdefault(name, position) != position:
            raise table.error(f"it has two columns named {quoted(name)}. Rename one.")
    return names


def _by_item(records: Records, given: Collection[str]) -> list[tuple[np.ndarray | slice, Records]]:
    """The records with their rows. Where a row has an item and its value, each item's are apart."""
    amounts = [name for name in records.values if _VALUE.fullmatch(plain(name))]
    item = _item_column(records, given) if amounts else None
    if item is None:
        return [(slice(None), records)]
    column = records.values["value" if "value" in given else amounts[0]]
    groups = pd.Series(item).groupby(item, observed=True).indices
    return [
        (rows, replace(records, values={reserved_name(name): column}).take(rows))
        for name, rows in groups.items()
    ]


def _item_column(records: Records, given: Collection[str]) -> pd.Categorical | None:
    """The column that says which attribute each row gives, if there is one."""
    for name in sorted(records.values, key=lambda name: name != "item"):
        items = records.values[name]
        if not _ITEM.fullmatch(plain(name)) or not isinstance(items, pd.Categorical):
            continue
        # A type that each stock has just one of is its class, and no item.
        most = pd.Series(items.codes).groupby(records.tickers.codes).nunique().max()
        if most > 1 or "item" in given:
            return items
    return None


def _one_at_a_time(
    records: Records, period: np.ndarray | None, table: Table, tickers: Collection[str]
) -> Records:
    """With one row for each ticker and time, and none that is of an older period than the last."""
    labels = [label(name) for name in records.tickers.categories]
    _, first, same = np.unique(labels, return_index=True, return_inverse=True)
    owners = first[same][records.tickers.codes]  # All spellings of a ticker are its first.
    keys = pd.DataFrame({"ticker": owners, "known": records.known.wall.to_numpy()})
    if period is not None:
        keys = _of_newest_periods(keys, period)
    # A row that a vendor flags as updated has later figures under the first one's date.
    flag = records.values.get("update_flag")
    if isinstance(flag, np.ndarray):
        flags = pd.Series(flag[keys.index], keys.index)
        lowest = flags.groupby([keys["ticker"], keys["known"]]).transform("min")
        keys = keys[~(flags > lowest)]
    repeated = keys.iloc[:0] if _is_ordered(keys) else keys[keys.duplicated(keep=False)]
    if len(repeated):
        records = _merged(records, repeated, table, tickers)
        keys = keys.drop_duplicates()
    if len(keys) == len(records.ends):
        return records
    return records.take(keys.index.to_numpy())


def _is_ordered(keys: pd.DataFrame) -> bool:
    """Whether the rows ascend by one column and then by the other, which rules out a repeat."""
    first, second = (np.diff(column.to_numpy().astype(np.int64)) for _, column in keys.items())
    ahead = (first > 0) | ((first == 0) & (second > 0))
    return bool(ahead.all() or ((second > 0) | ((second == 0) & (first > 0))).all())


def _of_newest_periods(keys: pd.DataFrame, period: np.ndarray) -> pd.DataFrame:
    """Those rows of `ticker` and `known` whose period is the newest that is known by then."""
    ordered = keys.assign(period=period).sort_values(["known", "period"], na_position="first")
    newest = ordered.groupby("ticker")["period"].cummax()
    ordered = ordered[~(ordered["period"] < newest)]
    # A year's report often comes out on the same day as the next quarter's.
    newest = ordered.groupby(["ticker", "known"])["period"].transform("max")
    return keys.loc[ordered.index[~(ordered["period"] < newest)]].sort_index()


def _merged(
    records: Records, repeated: pd.DataFrame, table: Table, tickers: Collection[str]
) -> Records:
    """With the rows of one ticker and time filled in from each other. They must not differ."""
    rows = repeated.index.to_numpy()
    names = records.tickers.categories
    own = pd.DataFrame({name: values[rows] for name, values in records.values.items()}, rows)
    groups = own.groupby([repeated["ticker"], repeated["known"]])
    differs = groups.transform("nunique") > 1
    if tickers and len(names) > 1:  # The rows of other instruments are never used.
        differs = differs[names.isin(list(matches(names, tickers)))[repeated["ticker"]]]
    if differs.any(axis=None):
        first = differs.any(axis="columns").idxmax()
        same = (repeated == repeated.loc[first]).all(axis="columns")
        numbers = records.known.wall.index[rows[same]]
        columns = differs.columns[differs.loc[first]]
        raise _conflict(table, names[repeated["ticker"][first]], numbers, columns)
    merged = {name: values.copy() for name, values in records.values.items()}
    for name, filled in groups.transform("first").items():
        merged[name][rows] = filled.to_numpy()
    return replace(records, values=merged)


def _conflict(table: Table, ticker: str, rows: pd.Index, columns: Collection[str]) -> Exception:
    key = table.key("columns")
    if ticker:
        subject = f"{quoted(ticker)} on one date"
        remedy = (
            f"Keep one, choose with {table.key('where')}, as in {{COLUMN: VALUE}}, or say in {key} "
            "what tells them apart: an `item` with its `value`, a `period`, or when it was "
            "`announced`."
        )
    else:
        subject = "of one date"
        remedy = (
            f"If they are of several stocks, name their column in {key}, as in {{ticker: NAME}}."
        )
    return table.error(
        f"rows {rows[0]} and {rows[1]} are both {subject}, and differ in {listing(columns, 4)}. "
        + remedy
    )


def _with_lists(records: Records, table: Table) -> list[Records]:
    """With each column of weights apart, since a stock that is off the next list has none."""
    parts = []
    rest = dict(records.values)
    for name, values in records.values.items():
        weight = any(WEIGHT.fullmatch(plain(own)) for own in translations(name))
        if weight and isinstance(values, np.ndarray):
            require_one_index(table)
            listed = _in_whole_list(values, records.known.wall)
            parts.append(replace(records, values={name: rest.pop(name)}, listed=listed))
    if rest:
        parts.insert(0, replace(records, values=rest))
    return parts


def _in_whole_list(weights: np.ndarray, times: pd.Series) -> np.ndarray:
    """Which rows belong to a new list of weights, and not to a change of a few of them."""
    totals = pd.Series(np.abs(weights), times.index).groupby(times).sum()
    lists = []
    last = 0.0
    for time, total in totals.items():
        if total > WHOLE_LIST * last:
            lists.append(time)
            last = total
    return times.isin(lists).to_numpy()


def _values(table: Table, position: int, name: str) -> Values | None:
    """A column's numbers, or else its classes. None if it is empty, or holds dates."""
    cells = table.cells[position]
    if cells.dtype.kind in "Mm":
        return None
    if not _CLASS.fullmatch(plain(name)) and (numbers := numbers_if_any(table, position)):
        return numbers.values.to_numpy(np.float32 if cells.dtype == np.float32 else float)
    classes = _as_classes(cells)
    missing = [name for name in classes.categories if re.fullmatch(_MISSING, name)]
    classes = classes.remove_categories(missing)
    return classes if len(classes.categories) else None


def _as_classes(cells: pd.Series) -> pd.Categorical:
    codes, texts = distinct_texts(cells)
    merged, names = pd.factorize(texts)
    return pd.Categorical.from_codes(merged[codes], names)
