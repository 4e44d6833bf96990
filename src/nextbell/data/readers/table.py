"""A table as it was saved: named columns of cells that are not yet dates or numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.data.readers.names import plain
from nextbell.data.tickers import label, matches

MAX_BYTES = 2 * 1024**3
MAX_ROWS = 30_000_000
MAX_STATEMENT_ROWS = 200_000  # A file of holdings is read row by row.
MAX_COLUMNS = 20_000
ALWAYS_UNPACKED = 128 * 1024**2
HEAD_ROWS = 100  # The header is among the first so many rows.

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

    @property
    def named_columns(self) -> Mapping[str, str]:
        """`columns`, which is empty if the user named none."""
        return self.columns or {}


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
        names = {name for name in self.header if name and name != "date"}
        numbers = {str(number) for number in range(len(self.header) + 1)}
        return names <= numbers

    def error(self, message: str) -> UserError:
        """An error about this file. A guessed encoding may be the cause of any, so it is named."""
        if self.guessed:
            message += (
                f" The text was taken for {self.guessed}. Save it as UTF-8, or set "
                f"{self.key('encoding')} (such as cp1252, gbk or shift_jis)."
            )
        return UserError(f"{self.name}: {message}")

    def reason(self, error: UserError) -> str:
        """The message of one of this file's errors, without the file's name."""
        return str(error).removeprefix(f"{self.name}: ")

    def key(self, option: str) -> str:
        """An option's full name, for a message."""
        return self.reading.prefix + option

    def title(self, position: int) -> str:
        """A column as messages name it: by its name, or else by its number from 1."""
        if self.header[position]:
            return quoted(self.header[position])
        return str(position + 1)

    def check_roles(self, roles: Collection[str]) -> None:
        """Refuse a key of the user's `columns` that is none of `roles`."""
        for role in self.reading.named_columns:
            if role not in roles:
                raise self.error(
                    f"{self.key('columns')} has the key {quoted(role)}. Its keys are "
                    f"{', '.join(roles)}."
                )

    def find(self, name: str | int, option: str) -> int:
        """The position of the column that `option` names, by its name or its number from 1."""
        name = str(name)
        found = [p for p, title in enumerate(self.header) if title == name]
        if not found:
            found = [p for p, title in enumerate(self.header) if plain(title) == plain(name)]
        if not found:
            found = by_number(name, len(self.header))
        if len(found) != 1:
            raise self.error(
                f"there is {'more than one' if found else 'no'} column {quoted(name)}. Set "
                f"{self.key(option)} to a column's number or to one of {listing(self.header)}."
            )
        return found[0]

    def text(self, position: int) -> pd.Series:
        """A column as text without the space around it. An empty cell is the empty string."""
        return as_text(self.cells[position]).str.strip()

    def count_filled(self) -> pd.Series:
        """For each row, how many of its cells are not empty."""
        return sum(self.text(position) != "" for position in self.cells)

    def head(self, count: int) -> Self:
        """The table with only its first `count` rows."""
        return replace(self, cells=self.cells.iloc[:count])

    def rows(self, keep: Any) -> Self:
        """The table with only the rows where the mask `keep` is true."""
        if keep.all():
            return self
        return replace(self, cells=self.cells.loc[keep])

    def with_dates(self, dates: pd.Series | str) -> Self:
        """The table with a last column `date`, which holds a text for each row, or one for all."""
        cells = self.cells.copy()
        cells[len(self.header)] = dates
        return replace(self, header=(*self.header, "date"), cells=cells)

    def where(self, position: int, wanted: object, option: str) -> Self:
        """The rows whose cell is `wanted`, or one of a list, however it is spelt."""
        cells = self.text(position)
        known = [cell for cell in cells.unique() if cell]
        if not known:
            raise self.error(
                f"column {self.title(position)} is empty, so {self.key(option)} selects no row. "
                "Check the file."
            )
        if not isinstance(wanted, list | tuple):
            found = matches([wanted], known)
        else:
            found = matches(wanted, known)
        chosen = set(map(label, found.values()))
        same = [cell for cell in known if label(cell) in chosen]
        if not same:
            raise self.error(
                f"no row has {quoted(wanted)} in column {self.title(position)}. "
                f"Set {self.key(option)} to one of {listing(known)}."
            )
        return self.rows(cells.isin(same))


def by_number(name: object, count: int) -> list[int]:
    """[position] if `name` is the number, from 1, of one of `count` columns or sheets. Else []."""
    text = str(name)
    if text.isdecimal() and 1 <= int(text) <= count:
        return [int(text) - 1]
    return []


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


def distinct_texts(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Codes and texts, such that cell i reads as `texts[codes[i]]`.

    A long column repeats few tickers or dates, so each is converted and stripped only once.
    """
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return codes, as_text(pd.Series(distinct)).str.strip()


def is_text(cells: pd.Series) -> bool:
    """Whether a column is stored as pandas stores text, and holds nothing else."""
    return cells.dtype == _TEXT and pd.api.types.infer_dtype(cells) == "string"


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
