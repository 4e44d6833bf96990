"""The YAML files of a composition, read as people write them.

Hydra would keep a dotted key, or a group's option that is written as a plain key, as one more key
that nothing reads. nextbell takes both for what they mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

BUILT_IN = "config"  # Hydra's name for conf/config.yaml.
# Groups whose options describe a whole run, so that their keys are the run's own.
WHOLE_RUN_GROUPS = ("experiment", "arm")
# Tables whose keys are names, in which a dot is a character like any other.
TABLES_OF_NAMES = frozenset({
    "about", "attributes_columns", "columns", "env_set", "expressions", "loggers", "params",
    "reference", "series", "space", "where",
})  # fmt: skip


@dataclass(frozen=True)
class File:
    """One YAML file of a composition.

    Attributes:
        path: Its name, such as `model/lstm`.
        values: What it sets, from the top level down, with its references as they are written.
        is_global: Whether its keys are those of the top level, and not of one group.
        overrides: The groups whose option it replaces, each with its option or options.
        digest: Of its content without comments, if it is the user's. Empty for a built-in file.
    """

    path: str
    values: dict[str, Any]
    is_global: bool
    overrides: dict[str, Any]
    digest: str

    @property
    def group(self) -> str:
        """The group of which it is an option."""
        return self.path.partition("/")[0]

    @property
    def option(self) -> str:
        """Its name in that group."""
        return self.path.partition("/")[2]

    @property
    def is_layer(self) -> bool:
        """Whether it is laid over the options: an experiment, an arm, or a whole method."""
        return self.is_global and self.path != BUILT_IN

    @property
    def own_values(self) -> dict[str, Any]:
        """The values that it gives as an option, or as the defaults."""
        if not self.is_layer:
            return self.values
        return {key: value for key, value in self.values.items() if key == self.group}

    @property
    def laid_values(self) -> dict[str, Any]:
        """The values that a layer sets in other groups' options, or at the top level."""
        return {key: value for key, value in self.values.items() if key != self.group}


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
