"""When two spellings name the same thing."""

import re
import unicodedata


def label(value: object) -> str:
    """A label without its case, a leading `$` or zeros, and a closing full stop.

    A leading apostrophe goes too: it only keeps a spreadsheet from running a cell as a formula.
    """
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    return re.sub(r"^['$0]+(?=.)|(?<=.)\.$", "", text)


def same_label(first: object, second: object) -> bool:
    """Whether two labels, such as tickers, differ only in spelling."""
    return label(first) == label(second)
