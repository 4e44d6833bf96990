"""Overrides as people type them: file names and tickers, grids, and the names of jobs' folders."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from functools import lru_cache

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from nextbell.core.errors import UserError

# Keys that say where and how a job runs, and cannot change its forecasts.
OPERATIONAL = (
    "data_dir", "cache_dir", "device", "workers", "tracker", "bundle", "report", "reference",
)  # fmt: skip
# The last parts of keys whose values are text, even one that looks like a number or a truth
# value, as the tickers 1E3 and TRUE do. A comma separates a sweep's values only in the first set.
NAMES = ("path", "file", "members", "ticker", "tickers", "data_dir", "cache_dir", "tuned")
WHOLE_NAMES = ("dir", "name", "date_format", "decimal")
FORMULAS = "features.formulas.expressions"

QUOTED = r'"[^"]*"|\'[^\']*\''
LIST = r"\[[^\[\]]*\]"
VALUE = re.compile(rf"\s*(?:{QUOTED}|{LIST})(?=,|$)|(?:\$\{{[^}}]*\}}|[^,])+")
GRAMMAR = re.compile(r"null|\{.*\}|(choice|glob|range|sort|shuffle)\(.*\)")


def quoted(override: str) -> str:
    """The override with the quotes that Hydra's grammar needs around a name.

    Example:
        >>> quoted("dataset.path=AAPL (1).csv,Börse.csv")
        'dataset.path="AAPL (1).csv","Börse.csv"'
    """
    if not isinstance(override, str):
        raise UserError(
            f"An override is text, such as 'model=lstm', not a {type(override).__name__}. "
            "Give a table of prices as prices=..."
        )
    key, equals, value = override.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(
            f"{override} is not an override. Write KEY=VALUE, such as model=lstm, and put one "
            "that has spaces in quotes."
        )
    bare_key = key.lstrip("+")
    if bare_key.startswith(FORMULAS):  # Their names are the user's own, so they are always new.
        whole = value[:1] in ("{", "[") or _parses(override)
        if not whole:
            value = in_quotes(value)
        return f"++{bare_key}={value}"
    last = key.rpartition(".")[2].lstrip("+~")
    is_name = last in (*NAMES, *WHOLE_NAMES)
    if not value:
        return override
    may_stand = not is_name or GRAMMAR.fullmatch(value)
    if may_stand and _parses(override):
        return override
    if not is_name and value[0] in "[{" and not re.fullmatch(LIST, value):
        return override  # A list or a table with a mistake in it, which Hydra will name.
    values = [value] if last in WHOLE_NAMES else _values(value)
    return f"{key}={','.join(_quote(text, is_name) for text in values)}"


def in_quotes(text: str) -> str:
    """Any text as the value of an override, with the quotes and escapes of Hydra's grammar."""
    return QuotedString(text, Quote.double).with_quotes()


def typed(overrides: Sequence[str]) -> dict[str, str]:
    """The overrides that can change a result, as the text of each key's value."""
    settings = {}
    for override in OverridesParser.create().parse_overrides([quoted(o) for o in overrides]):
        key = override.get_key_element().lstrip("+~")
        if re.split(r"[./]", key)[0] in (*OPERATIONAL, "hydra") or key == "tuner.workers":
            continue
        value = override.value()
        if override.is_delete():
            settings[key] = "null"
        elif isinstance(value, str):
            settings[key] = value
        else:
            settings[key] = override.get_value_element_as_str()
    return settings


def key_of(override: str) -> str:
    """The key that an override sets, adds or deletes: `model.p` for `+model.p=2`."""
    return str(override).partition("=")[0].lstrip("+~")


def job_folder(overrides: Sequence[str]) -> str:
    """A name that shows the overrides, is safe on any file system, and differs when they do."""
    text = ",".join(f"{key}={value}" for key, value in sorted(typed(overrides).items()))
    # By default Windows allows 260 characters for a whole path, and a job has folders within it.
    longest = 40 if sys.platform == "win32" else 120
    readable = re.sub(r"[^A-Za-z0-9=,._-]+", "_", text)[:longest] or "default"
    return f"{readable}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


def _values(text: str) -> list[str]:
    """Split at commas, except those in quotes, in a list, or in the name of a file that exists."""
    parts = VALUE.findall(text)
    values = []
    while parts:
        # Unlike Path.exists, this takes a name that is too long for a file as no file.
        files = [n for n in range(2, len(parts) + 1) if os.path.exists(_path(parts[:n]))]  # noqa: PTH110
        count = max(files, default=1)
        values.append(",".join(parts[:count]).strip())
        parts = parts[count:]
    return values or [text]


def _path(parts: list[str]) -> str:
    return os.path.expanduser(",".join(parts).strip())  # noqa: PTH111


def _quote(text: str, is_name: bool) -> str:
    if re.fullmatch(LIST, text):
        items = _values(text[1:-1]) if text[1:-1].strip() else []
        return f"[{','.join(_quote(item, is_name) for item in items)}]"
    if text == "null" or re.fullmatch(QUOTED, text) or (not is_name and _parses(f"key={text}")):
        return text
    return in_quotes(text)


@lru_cache(maxsize=1024)
def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True
