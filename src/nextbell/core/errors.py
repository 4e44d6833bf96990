"""The error that commands show as one message, without a traceback."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class UserError(ValueError):
    """A mistake in the input or the configuration. The message names the cause and the remedy."""


def choose(options: Mapping[str, T], name: str, key: str) -> T:
    if name not in options:
        raise UserError(f"{key}={name} is not known. Use one of: {', '.join(options)}.")
    return options[name]
