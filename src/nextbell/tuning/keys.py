"""The keys of a search, and their values in a configuration. It imports no numerical library."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any, TypedDict


class Variant(TypedDict):
    """One combination of the options that a search chooses among.

    Attributes:
        options: The option of each searched group.
        stages: The forecaster's parameters that depend on those options, as nodes of a
            configuration or as the objects that they describe.
        paths: For a searched key, the parameters that take its value, where references such as
            `${window}` make those others than the key itself.
    """

    options: dict[str, Any]
    stages: dict[str, Any]
    paths: dict[str, list[str]]


PLAIN = Variant(options={}, stages={}, paths={})


def leaves(space: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted path of a search space with its values, however the space is nested."""
    for key, values in space.items():
        if isinstance(values, Mapping) and not {"low", "high"} & set(values):
            yield from leaves(values, f"{prefix}{key}.")
        elif values is not None:
            yield prefix + key, values


def space_of(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a configuration's tuner searches: its own space, or else the model's."""
    if "space" not in config["tuner"]:
        return {}
    space = config["tuner"]["space"] or config["model"].get("space")
    return space if isinstance(space, Mapping) else {}


def settings(
    variants: Sequence[Variant], values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The stages of the options in `values`, and its other values by the paths that take them."""
    variant = next(one for one in variants or [PLAIN] if one["options"].items() <= values.items())
    numbers = {key: value for key, value in values.items() if key not in variant["options"]}
    paths = variant["paths"]
    return variant["stages"], {p: v for key, v in numbers.items() for p in paths.get(key, [key])}


def as_tuned(config: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a settled configuration, with the values that its search chose."""
    tuner = config.get("tuner", {})
    if "space" not in tuner or not values:  # A sweeper's winner was composed with its values.
        return dict(config)
    stages, params = settings(tuner.get("variants"), values)
    tuned = deepcopy({**config, **stages})
    for path, value in params.items():
        *outer, last = path.split(".")
        node = tuned
        for key in outer:
            node = node.setdefault(key, {})
        if outer == ["model"] and last not in node:  # As in `model.C`.
            node = node.get("estimator", node)
        node[last] = value
    return tuned


def label(value: Any) -> Any:
    """A value as Optuna can hold it: a number, a word, a truth value or None, and else as text."""
    if isinstance(value, list | tuple):
        return f"[{','.join(str(spelt(item)) for item in value)}]"
    return value if isinstance(value, bool | int | float | str | None) else repr(value)


def spelt(value: Any) -> Any:
    """`label`, with None and truth values as an override spells them."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return label(value)
