"""Reads a column of numbers, however its decimals, thousands, signs and units are written."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextbell.core.errors import quoted
from nextbell.data.readers.table import Table, as_text, is_text

_MISSING = r"(?i)|[-–—.?]+|null|none|nan|#?n[/.]?[ad]\.?( n/a)?|<na>"
_EITHER = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 141.264 is a fraction or a whole number
# A number as it is written with each decimal mark. The other mark may part its thousands.
_GRAMMAR = {
    mark: rf"-?(([0-9]+|[1-9][0-9]{{0,2}}([{other}][0-9]{{2,3}})*[{other}][0-9]{{3}})"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)(e[-+]?[0-9]+)?"
    for mark, other in (".,", ",.")
}
_CURRENCY = (
    r"(us|hk|nt|[racs])?\$|[€£¥₹₩₽₺₪฿元円%]|rs\.?|zł|kr\.?|pts|"
    "usdt?|eur|gb[px]|jpy|cny|rmb|inr|chf|[cn]ad|aud|hkd|krw|brl|[sn]ek|nok|dkk|pln|zar|mxn|sgd"
)
_POWERS = {"k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9, "t": 12}
_POWERS |= {"万": 4, "萬": 4, "亿": 8, "億": 8, "lakh": 5, "cr": 7}
_SUFFIX = f"({'|'.join(_POWERS)})$"


@dataclass(frozen=True)
class Numbers:
    """A column that was read as numbers.

    Attributes:
        values: The numbers, with NaN where a cell is empty or unreadable.
        unreadable: The cells that hold something else, by row number.
        how: A remark for the findings, such as `decimal commas`.
    """

    values: pd.Series
    unreadable: pd.Series
    how: str = ""

    @property
    def mostly_text(self) -> bool:
        """Whether too many cells are unreadable for this to be a column of numbers."""
        return len(self.unreadable) > max(2, 0.2 * self.values.count())


def read_numbers(
    table: Table, position: int, missing: Collection[object] = (), counts: bool = False
) -> Numbers:
    """Read one column of a table as floats.

    Args:
        table: The table.
        position: The column's position.
        missing: Further marks, words or numbers, that stand for no value.
        counts: Whether the column counts things, so that `1,200` is a whole number unless
            something else in the table says otherwise.
    """
    if table.reading.decimal not in (None, ".", ","):
        raise table.error(f"{table.key('decimal')} must be '.' or ','.")
    cells = table.cells[position]
    if not missing and cells.dtype.kind in "fiub":
        finite = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
        finite[np.isinf(finite)] = np.nan
        return Numbers(pd.Series(finite, cells.index, copy=False), cells.iloc[:0])
    if not missing and table.reading.decimal != ",":
        plain_numbers = _read_plain(cells)
        if plain_numbers is not None:
            return Numbers(plain_numbers, cells.iloc[:0])

    values, text = _stored_and_written(cells)
    if missing:
        text = text[~text.isin([str(mark) for mark in missing])]
    parsed, how = _parse(text, table, position, counts)
    values = parsed if len(parsed) == len(values) else values.fillna(parsed)
    values = values.where(np.isfinite(values))
    failed = text[values.loc[text.index].isna()] if values.hasnans else text.iloc[:0]
    unreadable = failed[~failed.str.fullmatch(_MISSING)]
    marks = [mark for mark in missing if isinstance(mark, int | float)]
    if marks:
        values = values.mask(values.isin(marks))
    return Numbers(values, unreadable, how)


def numbers_if_any(table: Table, position: int) -> Numbers | None:
    """A column's numbers, with true as 1 and false as 0. None if it holds something else."""
    cells = table.cells[position]
    if cells.dtype.kind in "Mmc":
        return None
    if not pd.api.types.is_numeric_dtype(cells):
        filled = cells[cells.notna() & cells.astype("str").ne("")]
        first = as_text(filled.iloc[:200]).str.strip().str.lower()
        if len(first) and first.isin(["true", "false"]).all():
            truth = table.text(position).str.lower().map({"true": 1.0, "false": 0.0})
            return Numbers(truth.astype(float), first.iloc[:0])
        # A long column of prose is slow to parse, and its start tells enough.
        if len(first) == 200 and first.str.fullmatch(r"(?s)[^0-9]{5,}|.{40,}").mean() > 0.5:
            return None
    numbers = read_numbers(table, position)
    if numbers.mostly_text or not numbers.values.count():
        return None
    return numbers


def proven_marks(text: pd.Series) -> set[str]:
    """The decimal marks for which some cell of `text` is proof, as `1.25` is for the point."""
    digits, _ = _strip_units(text)
    return set(_proofs(digits))


def _stored_and_written(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The cells that are stored as numbers, with NaN for the others; and those others as text."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float), as_text(cells.iloc[:0])
    if cells.dtype == object:
        stored = np.array([isinstance(c, Number) and not isinstance(c, bool) for c in cells], bool)
        return cells.where(stored).astype(float), as_text(cells[~stored]).str.strip()
    return pd.Series(np.nan, index=cells.index), as_text(cells).str.strip()


def _read_plain(cells: pd.Series) -> pd.Series | None:
    """The quick way, for text that is all plain numbers with a point that can only be decimal."""
    if not (isinstance(cells.dtype, pd.StringDtype) or is_text(cells)):
        return None
    text = pa.array(cells)
    try:
        values = pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.float64())
    except pa.ArrowInvalid:
        return None
    pointed = text.filter(pc.match_substring(text, "."))[:200].to_pylist()
    if pointed and all(re.fullmatch(_EITHER, cell.lstrip("+")) for cell in pointed):
        return None
    floats = values.to_numpy(zero_copy_only=False)
    if np.isinf(floats).any():
        return None
    return pd.Series(floats, index=cells.index)


def _parse(text: pd.Series, table: Table, position: int, counts: bool) -> tuple[pd.Series, str]:
    """Each cell's number or NaN, and a remark on the decimal mark."""
    text = text.mask(text.str.fullmatch(_MISSING), "")
    if table.reading.decimal != ",":
        plain_numbers = _read_plain(text)
        if plain_numbers is not None:
            return plain_numbers, ""
    digits, power = _strip_units(text)
    mark, how = _decimal_mark(digits, text, table, position, counts)
    valid = digits.str.fullmatch(_GRAMMAR[mark])
    thousands_mark = "," if mark == "." else "."
    digits = digits.str.replace(thousands_mark, "").str.replace(",", ".")
    valid &= (power == "") | ~digits.str.contains("e")
    # Arrow rounds correctly, so a number reads as the float that was written.
    floats = (digits + power).where(valid).astype("float64[pyarrow]")
    return pd.Series(floats.to_numpy(dtype=float, na_value=np.nan), index=text.index), how


def _strip_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's sign, digits and marks, and its suffix as an exponent: `$1.2M` is 1.2 and e6."""
    if text.str.contains(r"[^ -~]").any():
        text = text.str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
    text = text.str.lower().str.replace(rf"{_CURRENCY}|^\+|^=|[\"'’]", "", regex=True).str.strip()
    # A space parts thousands, or a number from its sign or suffix. "12 5" stays unreadable.
    for gap in (r" +([0-9]{3})", r" +([^0-9])", r"(-) +"):
        text = text.str.replace(gap, r"\1", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(.+)-$", r"-\1", regex=True)
    power = pd.Series("", index=text.index, dtype="str")
    scaled = text.str.contains("|".join(f"{suffix}$" for suffix in _POWERS))
    if scaled.any():
        suffixes = text[scaled].str.extract(_SUFFIX, expand=False)
        power[scaled] = suffixes.map(lambda suffix: f"e{_POWERS[suffix]}")
        text = text.str.replace(_SUFFIX, "", regex=True)
    return text, power


def _proofs(digits: pd.Series) -> dict[str, Any]:
    """For each decimal mark, the first row that only it can read. A mark without one is absent."""
    point = digits.str.fullmatch(_GRAMMAR["."])
    comma = digits.str.fullmatch(_GRAMMAR[","])
    only = {".": point & ~comma, ",": comma & ~point}
    return {mark: rows.idxmax() for mark, rows in only.items() if rows.any()}


def _decimal_mark(
    digits: pd.Series, text: pd.Series, table: Table, position: int, counts: bool
) -> tuple[str, str]:
    """The column's decimal mark: as set, as its cells prove, or as the other columns' do."""
    mark = _own_mark(digits, text, table, position)
    ambiguous = digits.str.fullmatch(_EITHER)
    if not mark and ambiguous.any():
        others = (p for p in table.cells if p != position and is_text(table.cells[p]))
        marks = {mark for p in others for mark in proven_marks(table.text(p).iloc[:2000])}
        if not marks and table.bare_commas:
            return ".", "decimal points, as commas part the cells"
        if not marks and counts:  # The mark in a count parts its thousands.
            marks = {"." if "," in digits[ambiguous].iloc[0] else ","}
        if len(marks) != 1:
            row = ambiguous.idxmax()
            raise table.error(
                f"{quoted(text[row])} (column {table.title(position)}, row {row}) may be a "
                "fraction or a whole number with a thousands mark, and nothing in the file tells "
                f"which. Set {table.key('decimal')} to the decimal mark, '.' or ','."
            )
        mark = marks.pop()
    if mark == ",":
        return ",", "decimal commas"
    return ".", ""


def _own_mark(digits: pd.Series, text: pd.Series, table: Table, position: int) -> str:
    """The decimal mark that is set, or that the column's cells prove. Empty if neither is so."""
    key = table.key("decimal")
    column = table.title(position)
    stated = table.reading.decimal
    proofs = _proofs(digits)
    proven = next(iter(proofs), "")
    if stated and proofs and stated not in proofs:
        raise table.error(
            f"{key} is {stated!r}, but the numbers in column {column} use {proven!r}. "
            "Change it or leave it unset."
        )
    if len(proofs) == 2 and not stated:
        point, comma = proofs.values()
        raise table.error(
            f"column {column} mixes decimal points and commas: {quoted(text[point])} in row "
            f"{point}, {quoted(text[comma])} in row {comma}. Correct the odd cells, or set {key} "
            "to leave them out."
        )
    return stated or proven
