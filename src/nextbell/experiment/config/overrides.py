"""Overrides as people type them: file names and tickers, grids, and the names of jobs' folders."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence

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
NAMES = ("path", "file", "members", "ticker", "tickers", "data_dir", "cache_dir")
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
    if key.startswith(FORMULAS):  # Their names are the user's own, so they are always new.
        whole = value[:1] in ("{", "[") or _parses(override)
        return f"++{key}={value if whole else in_quotes(value)}"
    last = key.rpartition(".")[2].lstrip("+~")
    is_name = last in (*NAMES, *WHOLE_NAMES)
    if not value or ((not is_name or GRAMMAR.fullmatch(value)) and _parses(override)):
        return override
    if not is_name and value[0] in "[{" and not re.fullmatch(LIST, value):
        return override  # A list or a table with a mistake in it, which Hydra will name.
    values = [value] if last in WHOLE_NAMES else _values(value)
    return f"{key}={','.join(_quote(text, is_name) for text in values)}"


def in_quotes(text: str) -> str:
    """Any text, as the value of an override."""
    return QuotedString(text, Quote.double).with_quotes()


def typed(overrides: Sequence[str]) -> dict[str, str]:
    """The overrides that can change a result, as the text of each key's value."""
    settings = {}
    for override in OverridesParser.create().parse_overrides([quoted(o) for o in overrides]):
        key = override.get_key_element().lstrip("+~")
        if re.split(r"[./]", key)[0] not in (*OPERATIONAL, "hydra") and key != "tuner.workers":
            value = override.value()
            text = value if isinstance(value, str) else override.get_value_element_as_str()
            settings[key] = "null" if override.is_delete() else text
    return settings


def key_of(override: str) -> str:
    """The key that an override sets, adds or deletes."""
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
    parts, values = VALUE.findall(text), []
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


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True


SEARCH_KEYS = ("n_trials", "n_jobs", "sampler", "validation", "prune", "seed")
SHARED_KEYS = ("_target_", "params", "max_batch_size")  # Those that a plain sweep has too.
SAMPLERS = "hydra.sweeper.sampler=random, bayesian (TPE), evolutionary (NSGA-II) or grid"
RESUMING = "To resume a search, repeat its command with the same hydra.sweep.dir."
SPACE = "Give the space on the command line, as in window=5,20, or under hydra.sweeper.params."
# By each key that the plug-in has and nextbell lacks, what takes its place.
PLUG_IN_KEYS = {
    "direction": "A search always minimises the target's validation loss. Leave it out.",
    "storage": RESUMING,
    "study_name": RESUMING,
    "max_failure_rate": "A search goes on as long as any trial completes. Leave it out.",
    "search_space": SPACE,
    "custom_search_space": SPACE,
}


def check_sweeper_overrides(overrides: Sequence[str]) -> None:
    """Refuse an override of a key or a group that the sweeper lacks, before Hydra adds it."""
    for line in overrides:
        key = key_of(line)
        if key.startswith(("hydra/sweeper/sampler", "hydra.sweeper.sampler.")):
            raise UserError(
                f"{key} belongs to Hydra's Optuna plug-in, which nextbell does not use. Write "
                f"{SAMPLERS}. Its seed is hydra.sweeper.seed."
            )
        if key.startswith("hydra.sweeper."):
            check_sweeper_key(key.split(".")[2])


def check_sweeper_key(key: str) -> None:
    """Refuse a key of `hydra.sweeper` that no search reads."""
    if key not in (*SEARCH_KEYS, *SHARED_KEYS):
        advice = PLUG_IN_KEYS.get(key, f"Use one of: {', '.join(SEARCH_KEYS)}.")
        raise UserError(f"hydra.sweeper.{key} is not a key of nextbell's search. {advice}")
