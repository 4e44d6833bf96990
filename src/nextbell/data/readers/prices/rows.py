"""A price table's dated rows as arrays, which is the form in which they are cleaned."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from nextbell.data.readers.names import STATED, plain

PRICES = ("open", "high", "low", "close")
FIELDS = (*PRICES, "adjusted", "volume")
MONDAY = 0
FRIDAY = 4
SATURDAY = 5
SUNDAY = 6
DAY_NS = 86_400 * 10**9


class Column(NamedTuple):
    """A column's name in the file, and its value in each row."""

    name: str
    values: np.ndarray


@dataclass(frozen=True)
class PriceRows:
    """Parallel arrays, with an entry a row. A universe cleans hundreds, which rules out pandas.

    Attributes:
        number: The row's number in the file.
        wall: Its local day, or its local time if the bars are `intraday`.
        order: A time that gives the rows' true order, even when clocks go back.
        intraday: Whether the bars are shorter than a day.
        values: The `FIELDS` that the file has. `rows[name]` is all NaN for one that it lacks.
        own: The file's other numeric columns, by their names.
        adjusted: Whether the file calls its close adjusted.
    """

    number: np.ndarray
    wall: np.ndarray
    order: np.ndarray
    intraday: bool
    values: dict[str, np.ndarray] = field(default_factory=dict)
    own: dict[str, np.ndarray] = field(default_factory=dict)
    adjusted: bool = False

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.values:
            return self.values[name]
        return np.full(len(self), np.nan)

    def stated(self, role: str) -> Column | None:
        """The own column that has a role of `names.STATED`, such as `return`, if there is one."""
        names = {plain(name): name for name in self.own}
        for known in STATED[role]:
            if known in names:
                return Column(names[known], self.own[names[known]])
        return None

    def take(self, which: np.ndarray | slice) -> Self:
        """A copy of the rows at these positions or where this mask is true, or a slice's view."""
        return type(self)(
            self.number[which],
            self.wall[which],
            self.order[which],
            self.intraday,
            {name: column[which] for name, column in self.values.items()},
            {name: column[which] for name, column in self.own.items()},
            self.adjusted,
        )

    def with_values(self, **changed: np.ndarray) -> Self:
        """The same rows with other values in some fields. Fields that the file lacks stay out."""
        return replace(self, values={k: changed.get(k, old) for k, old in self.values.items()})

    def scaled(self, scale: np.ndarray) -> Self:
        """The same rows with their prices multiplied by `scale`."""
        return self.with_values(**{name: self[name] * scale for name in PRICES})

    def weekdays(self) -> np.ndarray:
        """Each row's day of the week, from 0 for Monday."""
        days = self.wall.astype("M8[ns]", copy=False).view(np.int64) // DAY_NS
        return (days + 3) % 7

    def days_apart(self) -> np.ndarray:
        """(rows - 1,): the days from each row to the next."""
        times = self.order.astype("M8[ns]", copy=False).view(np.int64)
        return (times[1:] - times[:-1]) / DAY_NS

    def log_returns(self) -> np.ndarray:
        """Each row's log return from the close before, and NaN for the first."""
        return np.log(self["close"] / previous(self["close"]))

    def stale_opens(self) -> np.ndarray:
        """Where the open equals the close before."""
        return self["open"] == previous(self["close"])


def previous(values: np.ndarray) -> np.ndarray:
    """Each row's value in the row before, and NaN for the first."""
    shifted = np.empty(len(values))
    shifted[:1] = np.nan
    shifted[1:] = values[:-1]
    return shifted


def following(values: np.ndarray) -> np.ndarray:
    """Each row's value in the row after, and NaN for the last."""
    return previous(values[::-1])[::-1]


def rounding(values: np.ndarray) -> np.ndarray:
    """For each value, one unit of the last digit that its column was written with."""
    sample = values[~np.isnan(values)][:200]
    powers = 10.0 ** np.arange(7)[:, None]
    enough = (np.rint(sample * powers) / powers == sample).all(axis=1)
    digits = int(enough.argmax()) if enough.any() else 7
    return 1.001 * 10.0**-digits + 2e-7 * np.abs(values)


def last_where(flags: np.ndarray) -> np.ndarray:
    """For each row, the position of the last flagged row up to it, or 0 before the first."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), 0))
