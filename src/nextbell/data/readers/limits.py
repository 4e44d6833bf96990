"""How large a file may be."""

from nextbell.core.errors import UserError

MAX_BYTES = 2 * 1024**3
MAX_ROWS = 30_000_000
MAX_STATEMENT_ROWS = 200_000  # A file of holdings is read row by row.
MAX_COLUMNS = 20_000
ALWAYS_UNPACKED = 128 * 1024**2
HEAD_ROWS = 100  # The header is among the first so many rows.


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
