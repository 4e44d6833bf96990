"""The error that commands show as one message, without a traceback."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from nextbell.core.text import shortlist

T = TypeVar("T")


class UserError(ValueError):
    """A mistake in the input or the configuration. The message names the cause and the remedy.

    Example:
        >>> try:
        ...     nextbell.Forecaster(nextbell.Direction(), nextbell.Model(), window=0).check()
        ... except nextbell.UserError as error:
        ...     print(error)
        window=0 must be 1 or more.
    """


def choose(options: Mapping[str, T], name: str, key: str) -> T:
    """Look up an option by the name that a user gave, or raise a `UserError` that lists the names.

    Args:
        options: The options by name.
        name: What the user gave.
        key: The setting that it was given for, as the user would type it.

    Example:
        >>> choose({"brick": 1, "funnel": 2}, "funnel", "model.network.shape")
        2
    """
    if name not in options:
        raise UserError(f"{key}={name} is not known. Use one of: {', '.join(options)}.")
    return options[name]


def quoted(value: object) -> str:
    """A user's text for a message: short, on one line, and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    """The first `most` of a user's values for a message, and a count of the rest."""
    return shortlist(map(quoted, values), most)
