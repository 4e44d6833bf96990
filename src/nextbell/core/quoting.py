"""A user's text inside a message."""

from collections.abc import Iterable


def quoted(value: object) -> str:
    """A user's text for a message: short, on one line, and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    """The first `most` of a user's values for a message, and a count of the rest."""
    shown = [quoted(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
