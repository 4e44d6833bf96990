"""YAML files as people write them: with dotted keys, and with a group's option as a plain key."""

from collections.abc import Callable
from typing import Any

# Groups whose options describe a whole run, so that their keys are the run's own.
WHOLE_RUN_GROUPS = ("experiment", "arm")
# Tables whose keys are names, in which a dot is a character like any other.
TABLES_OF_NAMES = frozenset({
    "about", "attributes_columns", "columns", "env_set", "expressions", "loggers", "params",
    "reference", "series", "space", "where",
})  # fmt: skip


def nested(values: dict[str, Any]) -> dict[str, Any]:
    """The same values, with each dotted key written as tables within tables.

    Example:
        >>> nested({"features.returns.lags": 1, "tuner.space": {"model.p": [1, 2]}})
        {'features': {'returns': {'lags': 1}}, 'tuner': {'space': {'model.p': [1, 2]}}}
    """
    result: dict[str, Any] = {}
    for key, value in values.items():
        name, dot, rest = str(key).partition(".")
        if dot and name.isidentifier():
            key = name
            value = {rest: value}
        if isinstance(value, dict) and key not in TABLES_OF_NAMES:
            value = nested(value)
        result[key] = _merged(result.get(key), value)
    return result


def choices_in(values: dict[str, Any], is_group: Callable[[str], bool]) -> dict[str, Any]:
    """The keys that choose an option, as `denoiser: wavelet` does in a search's best.yaml."""
    return {
        key: value
        for key, value in values.items()
        if isinstance(value, str | list) and "${" not in str(value) and is_group(str(key))
    }


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
