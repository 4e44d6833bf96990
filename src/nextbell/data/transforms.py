"""How a side series' output is worked out from a file's columns, reading only earlier records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError

# A column indexed by period, or such a column in each of many editions.
Values = Any


def _log(values: Values) -> Values:
    return np.log(values.where(values > 0))


def _year_before(values: Values) -> np.ndarray:
    """The record of the same date a year earlier, or of up to a week before that."""
    then = values.index - pd.DateOffset(years=1)
    return values.reindex(then, method="ffill", tolerance=pd.Timedelta(days=7)).to_numpy()


TRANSFORMS: dict[str, Callable[[Values, int], Values]] = {
    "level": lambda x, n: x,
    "log": lambda x, n: _log(x),
    "diff": lambda x, n: x.diff(n),
    "log_change": lambda x, n: _log(x).diff(n),
    "pct_change": lambda x, n: x / x.shift(n) - 1,
    "yoy": lambda x, n: x / _year_before(x) - 1,
    "cumsum": lambda x, n: x.cumsum(),
}


@dataclass(frozen=True)
class Output:
    """The recipe for one feature of a side series.

    It takes `(column - minus) / over`, then a trailing mean, and then the transform.

    Attributes:
        column: The file's column that it starts from.
        transform: One of `TRANSFORMS`.
        periods: How many records a difference or a change spans.
        mean: How many records the trailing mean spans.
        minus: A column to subtract.
        over: A column to divide by.
    """

    column: str
    transform: str = "level"
    periods: int = 1
    mean: int = 1
    minus: str | None = None
    over: str | None = None

    @classmethod
    def parse(cls, name: str, spec: Any, owner: str) -> Self:
        """From a column's name, or from a mapping of this class's fields."""
        given = dict(spec) if isinstance(spec, Mapping) else {"column": spec}
        keys = [field.name for field in fields(cls)]
        unknown = [key for key in given if key not in keys]
        if unknown:
            raise UserError(
                f"{owner}: columns.{name} has the key {unknown[0]!r}. Its keys are "
                f"{', '.join(keys)}."
            )
        output = cls(**{**given, "column": given.get("column") or name})
        if str(output.transform) not in TRANSFORMS:
            raise UserError(
                f"{owner}: columns.{name}.transform is {output.transform!r}. Choose one of "
                f"{', '.join(TRANSFORMS)}."
            )
        if not all(isinstance(n, int) and n >= 1 for n in (output.periods, output.mean)):
            raise UserError(
                f"{owner}: periods and mean in columns.{name} count earlier records. Give whole "
                "numbers of at least 1."
            )
        return output

    @property
    def inputs(self) -> list[str]:
        """The file's columns that the recipe reads."""
        return [str(name) for name in (self.column, self.minus, self.over) if name is not None]

    def compute(self, records: pd.DataFrame) -> pd.Series:
        """From records indexed by period, ascending. Those without a value are passed over."""
        return self._transformed(self._combined(records).dropna()).reindex(records.index)

    def in_each_edition(self, editions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """From a (periods, editions) table for each input. No value mixes two editions."""
        return self._transformed(self._combined(editions))

    def _combined(self, columns: Any) -> Values:
        values = columns[str(self.column)]
        if self.minus is not None:
            values = values - columns[str(self.minus)]
        if self.over is not None:
            values = values / columns[str(self.over)]
        return values.where(np.isfinite(values))

    def _transformed(self, values: Values) -> Values:
        if self.mean > 1:
            values = values.rolling(self.mean).mean()
        values = TRANSFORMS[self.transform](values, self.periods)
        return values.where(np.isfinite(values))


def parse_outputs(columns: Any, owner: str) -> dict[str, Output]:
    """A series' `columns` as recipes by name. `owner` names the series in messages."""
    if not isinstance(columns, Mapping):
        names = listed(columns)
        plain = all(isinstance(name, str | int) for name in names)
        columns = {name: name for name in names} if plain else {}
    if not columns:
        raise UserError(f"{owner}: set columns to those to use, as in [CPI] or {{inflation: CPI}}.")
    if "ticker" in columns:
        raise UserError(f"{owner}: a feature cannot be called ticker. Give it another name.")
    return {str(name): Output.parse(name, spec, owner) for name, spec in columns.items()}


def input_columns(outputs: Mapping[str, Output], aliases: Any, owner: str) -> dict[str, list[str]]:
    """The columns that `outputs` read, each with its other names from a series' `aliases`."""
    if not isinstance(aliases, Mapping | None):
        raise UserError(f"{owner}: aliases maps a column to its other names, as in {{M2: [M2SL]}}.")
    return {
        column: [str(name) for name in listed((aliases or {}).get(column))]
        for output in outputs.values()
        for column in output.inputs
    }


def listed(value: Any) -> list[Any]:
    """A setting that takes none, one or several values, as a list."""
    if value is None:
        return []
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return [value]
