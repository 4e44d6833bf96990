"""How a side series' output is worked out from a file's columns, reading only earlier records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError


def _log(values: pd.Series) -> pd.Series:
    return np.log(values.where(values > 0))


def _year_before(values: pd.Series) -> np.ndarray:
    """The record of the same date a year earlier, or of up to a week before that."""
    then = values.index - pd.DateOffset(years=1)
    return values.reindex(then, method="ffill", tolerance=pd.Timedelta(days=7)).to_numpy()


TRANSFORMS: dict[str, Callable[[pd.Series, int], pd.Series]] = {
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
    """`transform` of the trailing `mean` of `(column - minus) / over`, over `periods` records."""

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
        if unknown := [key for key in given if key not in keys]:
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
        return [str(name) for name in (self.column, self.minus, self.over) if name is not None]

    def compute(self, records: pd.DataFrame) -> pd.Series:
        """From records indexed by period, ascending. Those without a value are passed over."""
        values = records[str(self.column)]
        if self.minus is not None:
            values = values - records[str(self.minus)]
        if self.over is not None:
            values = values / records[str(self.over)]
        values = values[np.isfinite(values)]
        if self.mean > 1:
            values = values.rolling(self.mean).mean()
        values = TRANSFORMS[self.transform](values, self.periods)
        return values.where(np.isfinite(values)).reindex(records.index)
