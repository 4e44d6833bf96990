"""The numbers that a parameter allows, stated once, in its annotation.

A class writes `horizon: Count` or `cost_bps: Annotated[float, Range(0, 5000)]`, and calls
`check_ranges`. A rule that ties several parameters together belongs in `check_parameters`.
"""

import math
from dataclasses import dataclass
from functools import cache
from inspect import signature
from numbers import Real
from typing import Annotated, Any, get_args

from nextbell.core.errors import UserError


@dataclass(frozen=True)
class Range:
    """The finite numbers from `low` to `high`. Its text completes the words "must be".

    Attributes:
        low: The lower end.
        high: The upper end; by default there is none.
        exclusive: Whether the two ends themselves are refused.

    Example:
        >>> 0 in Range(0, 1), 0 in Range(0, 1, exclusive=True), str(Range(1))
        (True, False, '1 or more')
    """

    low: float
    high: float = math.inf
    exclusive: bool = False

    def __contains__(self, value: Any) -> bool:
        if self.exclusive:
            return bool(self.low < value < self.high)
        return bool(self.low <= value <= self.high and abs(value) != math.inf)

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"above {self.low:g}" if self.exclusive else f"{self.low:g} or more"
        if self.exclusive:
            return f"above {self.low:g} and below {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"


Count = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]
Share = Annotated[float, Range(0, 1, exclusive=True)]  # A part that leaves some over.


def check_ranges(owner: object, group: str = "") -> None:
    """Raise `UserError` for a number outside the range that its constructor's annotation gives.

    Args:
        owner: An object that keeps each of its constructor's arguments under the same name.
        group: Its key in a configuration, such as `backtest`, for the message.
    """
    kind: type = type(owner)
    for name, annotation in _annotations(kind).items():
        value = getattr(owner, name, None)
        if not in_range(value, annotation):
            key = f"{group}.{name}".lstrip(".")
            raise UserError(f"{key}={value} must be {_range_of(annotation)}.")


def in_range(value: object, annotation: Any) -> bool:
    """False only for a number outside the annotation's range. Null and words have no range."""
    allowed = _range_of(annotation)
    return allowed is None or not isinstance(value, Real) or value in allowed


def _range_of(annotation: Any) -> Range | None:
    """The range in an annotation such as `Count` or `Count | None`."""
    if isinstance(annotation, Range):
        return annotation
    return next(filter(None, map(_range_of, get_args(annotation))), None)


@cache
def _annotations(kind: type) -> dict[str, Any]:
    """Those that have a range, by parameter. A subclass inherits the ranges of its bases."""
    constructors = [vars(base)["__init__"] for base in kind.__mro__ if "__init__" in vars(base)]
    return {
        name: parameter.annotation
        for constructor in reversed(constructors)
        for name, parameter in signature(constructor).parameters.items()
        if _range_of(parameter.annotation)
    }
