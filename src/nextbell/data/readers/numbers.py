"""Reads a column of numbers, however its decimals, thousands, signs and units are written."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Number

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextbell.core.errors import quoted
from nextbell.data.readers.table import Table, as_text, is_text

_MISSING = r"(?i)|[-–—.?]+|null|none|nan|#?n[/.]?[ad]\.?( n/a)?|<na>"
_EITHER = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 141.264 is a fraction or a whole number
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
        floats = cells.to_numpy(dtype=float, na_value=np.nan)
        finite = np.where(np.isfinite(floats), floats, np.nan)
        return Numbers(pd.Series(finite, cells.index, copy=False), cells.iloc[:0])
    if not missing and table.reading.decimal != "," and (clean := _clean(cells)) is not None:
        return Numbers(clean, cells.iloc[:0])
    if pd.api.types.is_numeric_dtype(cells):
        values, text = cells.astype(float), as_text(cells.iloc[:0])
    elif cells.dtype == object:
        stored = np.array([isinstance(c, Number) and not isinstance(c, bool) for c in cells], bool)
        values, text = cells.where(stored).astype(float), as_text(cells[~stored]).str.strip()
    else:
        values, text = pd.Series(np.nan, index=cells.index), table.text(position)
    if missing:
        text = text[~text.isin([str(mark) for mark in missing])]
    parsed, how = _parse(text, table, position, counts)
    values = parsed if len(parsed) == len(values) else values.fillna(parsed)
    values = values.where(np.isfinite(values))
    failed = text[values.loc[text.index].isna()] if values.hasnans else text.iloc[:0]
    unreadable = failed[~failed.str.fullmatch(_MISSING)]
    marks = [mark for mark in missing if isinstance(mark, int | float)]
    return Numbers(values.mask(values.isin(marks)) if marks else values, unreadable, how)


def _clean(cells: pd.Series) -> pd.Series | None:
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
    return None if np.isinf(floats).any() else pd.Series(floats, index=cells.index)


def _floats(text: pd.Series, valid: pd.Series) -> pd.Series:
    """Arrow rounds correctly, so a number reads as the float that was written."""
    floats = text.where(valid).astype("float64[pyarrow]")
    return pd.Series(floats.to_numpy(dtype=float, na_value=np.nan), index=text.index)


def _parse(text: pd.Series, table: Table, position: int, counts: bool) -> tuple[pd.Series, str]:
    text = text.mask(text.str.fullmatch(_MISSING), "")
    if table.reading.decimal != "," and (clean := _clean(text)) is not None:
        return clean, ""
    digits, power = _bare(text)
    mark, how = _decimal_mark(digits, text, table, position, counts)
    valid = digits.str.fullmatch(_GRAMMAR[mark])
    digits = digits.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    valid &= (power == "") | ~digits.str.contains("e")
    return _floats(digits + power, valid), how


def _bare(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's sign, digits and marks, and the exponent that its suffix stands for."""
    if text.str.contains(r"[^ -~]").any():
        text = text.str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
    text = text.str.lower().str.replace(rf"{_CURRENCY}|^\+|^=|[\"'’]", "", regex=True).str.strip()
    # A space parts thousands, or a number from its sign or suffix. "12 5" stays unreadable.
    for gap in (r" +([0-9]{3})", r" +([^0-9])", r"(-) +"):
        text = text.str.replace(gap, r"\1", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(.+)-$", r"-\1", regex=True)
    power = pd.Series("", index=text.index, dtype="str")
    if (scaled := text.str.contains("|".join(f"{suffix}$" for suffix in _POWERS))).any():
        suffixes = text[scaled].str.extract(_SUFFIX, expand=False)
        power[scaled] = suffixes.map(lambda suffix: f"e{_POWERS[suffix]}")
        text = text.str.replace(_SUFFIX, "", regex=True)
    return text, power


def _marks(digits: pd.Series) -> set[str]:
    """The decimal marks for which some cell is proof."""
    point, comma = (digits.str.fullmatch(_GRAMMAR[mark]) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def proven_marks(text: pd.Series) -> set[str]:
    """The decimal marks for which some cell of `text` is proof, as `1.25` is for the point."""
    return _marks(_bare(text)[0])


def _decimal_mark(
    digits: pd.Series, text: pd.Series, table: Table, position: int, counts: bool
) -> tuple[str, str]:
    """The column's decimal mark: as set, as its cells prove, or as the other columns' do."""
    key, column = table.key("decimal"), table.title(position)
    marks, stated = _marks(digits), table.reading.decimal
    if stated and marks and stated not in marks:
        raise table.error(
            f"{key} is {stated!r}, but the numbers in column {column} use {marks.pop()!r}. "
            "Change it or leave it unset."
        )
    if len(marks) == 2 and not stated:
        point, comma = (digits.str.fullmatch(_GRAMMAR[mark]) for mark in ".,")
        pointed, other = (point & ~comma).idxmax(), (comma & ~point).idxmax()
        raise table.error(
            f"column {column} mixes decimal points and commas: {quoted(text[pointed])} in row "
            f"{pointed}, {quoted(text[other])} in row {other}. Correct the odd cells, or set {key} "
            "to leave them out."
        )
    marks = {stated} if stated else marks
    either = digits.str.fullmatch(_EITHER)
    if not marks and either.any():
        others = (p for p in table.cells if p != position and is_text(table.cells[p]))
        marks = {mark for p in others for mark in proven_marks(table.text(p).iloc[:2000])}
        if not marks and table.bare_commas:
            return ".", "decimal points, as commas part the cells"
        if not marks and counts:
            marks = {"." if "," in digits[either].iloc[0] else ","}
        if len(marks) != 1:
            row = either.idxmax()
            raise table.error(
                f"{quoted(text[row])} (column {column}, row {row}) may be a fraction or a whole "
                f"number with a thousands mark, and nothing in the file tells which. Set {key} to "
                "the decimal mark, '.' or ','."
            )
    return (",", "decimal commas") if marks == {","} else (".", "")
