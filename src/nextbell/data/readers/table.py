"""A table as it was saved: named columns of cells that are not yet dates or numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.names import plain
from nextbell.data.tickers import label, matches

_TEXT = pd.Series(dtype="str").dtype  # In pandas 2 this is `object`, which can hold anything.


@dataclass(frozen=True)
class Reading:
    """Options that settle what a file leaves open.

    Attributes:
        prefix: What leads the options' keys in messages, such as `dataset.`.
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: The text's encoding.
        date_format: The dates' form, such as `%d/%m/%Y`.
        decimal: The decimal mark, `.` or `,`.
        columns: The file's names or numbers for columns that are not recognised, by role.
        where: The rows to keep: for a column, its value or a list of them.
    """

    prefix: str
    sheet: str | int | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    columns: Mapping[str, str] | None = None
    where: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Table:
    """A file's table, with its cells as they were saved.

    Attributes:
        name: What messages call the file.
        header: The columns' names, or their numbers from 1 if the file has no header.
        cells: A column for each position in `header`, indexed by the file's row number.
        reading: The user's options.
        tickers: Each column's ticker, where the file has a header row for that.
        bare_commas: Whether it is comma-separated text without quotes, in which no number can
            hold a comma.
        guessed: The text's encoding, if it was detected and is not one of Unicode's.
        saved: When the file was last written, in UTC.
        preamble: The lines above the header, each with its cells joined by spaces.
    """

    name: str
    header: tuple[str, ...]
    cells: pd.DataFrame
    reading: Reading
    tickers: tuple[str, ...] = ()
    bare_commas: bool = False
    guessed: str = ""
    saved: pd.Timestamp | None = None
    preamble: tuple[str, ...] = ()

    @property
    def headless(self) -> bool:
        """Whether the columns are only numbered."""
        names = [name for name in self.header if name and name != "date"]
        return set(names) <= set(map(str, range(len(self.header) + 1)))

    def error(self, message: str) -> UserError:
        """An error about this file. A guessed encoding may be the cause of any, so it is named."""
        if self.guessed:
            message += (
                f" The text was taken for {self.guessed}. Save it as UTF-8, or set "
                f"{self.key('encoding')} (such as cp1252, gbk or shift_jis)."
            )
        return UserError(f"{self.name}: {message}")

    def key(self, option: str) -> str:
        """An option's full name, for a message."""
        return self.reading.prefix + option

    def title(self, position: int) -> str:
        """A column as messages name it."""
        return quoted(self.header[position]) if self.header[position] else str(position + 1)

    def find(self, name: str | int, option: str) -> int:
        """The position of the column that `option` names, by its name or its number from 1."""
        name = str(name)
        matches = [p for p, own in enumerate(self.header) if own == name] or [
            p for p, own in enumerate(self.header) if plain(own) == plain(name)
        ]
        if not matches and name.isdecimal() and 1 <= int(name) <= len(self.header):
            return int(name) - 1
        if len(matches) != 1:
            raise self.error(
                f"there is {'more than one' if matches else 'no'} column {quoted(name)}. Set "
                f"{self.key(option)} to a column's number or to one of {listing(self.header)}."
            )
        return matches[0]

    def text(self, position: int) -> pd.Series:
        """A column as text without the space around it. An empty cell is the empty string."""
        return as_text(self.cells[position]).str.strip()

    def rows(self, keep: Any) -> Self:
        """The table with only the rows where the mask `keep` is true."""
        return self if keep.all() else replace(self, cells=self.cells.loc[keep])

    def where(self, position: int, wanted: object, option: str) -> Self:
        """The rows whose cell is `wanted`, or one of a list, however it is spelt."""
        cells = self.text(position)
        known = [cell for cell in cells.unique() if cell]
        if not known:
            raise self.error(
                f"column {self.title(position)} is empty, so {self.key(option)} selects no row. "
                "Check the file."
            )
        found = matches(wanted if isinstance(wanted, list | tuple) else [wanted], known)
        chosen = set(map(label, found.values()))
        same = [cell for cell in known if label(cell) in chosen]
        if not same:
            raise self.error(
                f"no row has {quoted(wanted)} in column {self.title(position)}. "
                f"Set {self.key(option)} to one of {listing(known)}."
            )
        return self.rows(cells.isin(same))


def labels(cells: pd.Series) -> list[str]:
    """The different labels in a column, each in its first spelling."""
    spellings: dict[str, str] = {}
    for cell in cells.unique():
        spellings.setdefault(label(cell), cell)
    return [cell for cell in spellings.values() if cell]


def as_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as text. An empty cell is the empty string."""
    if pd.api.types.is_float_dtype(cells) or cells.dtype == object:
        # A spreadsheet holds 20231229 as a float.
        whole = [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells]
        cells = pd.Series(whole, index=cells.index, dtype=object)
    return cells.astype("str").where(cells.notna(), "")  # pandas 2 would write "nan".


def is_text(cells: pd.Series) -> bool:
    """Whether a column is stored as pandas stores text, and holds nothing else."""
    return cells.dtype == _TEXT and pd.api.types.infer_dtype(cells) == "string"


MAX_BYTES = 2 * 1024**3
MAX_ROWS = 30_000_000
MAX_STATEMENT_ROWS = 200_000  # A file of holdings is read row by row.
MAX_COLUMNS = 20_000
ALWAYS_UNPACKED = 128 * 1024**2
HEAD_ROWS = 100  # The header is among the first so many rows.


def check_limit(name: str, count: int, most: int, unit: str) -> None:
    """Refuse the file `name` if it has more than `most` of something."""
    if count > most:
        raise UserError(
            f"{name} has {count:,} {unit}, and the limit is {most:,}. Keep one ticker, a shorter "
            "span or longer bars."
        )


def most_unpacked(packed: int) -> int:
    """The bytes that a compressed file of this size may hold. No real table packs 100 to 1."""
    return min(MAX_BYTES, max(ALWAYS_UNPACKED, 100 * packed))
