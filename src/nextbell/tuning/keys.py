"""The keys of a search, and their values in a configuration. It imports no numerical library."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, TypedDict

from nextbell.core.config_tree import leaves

TRAIN_BARS = "split.train_bars"  # The one key outside the forecaster that can be searched.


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


PLAIN = Variant(options={}, stages={}, paths={})  # That of a search among no options.


def entries(space: Mapping[str, Any]) -> dict[str, Any]:
    """Each dotted key of a search space with its choices or its range, however it is nested.

    Example:
        >>> entries({"model": {"lr": {"low": 0.1, "high": 1}, "units": None}, "window": [5, 20]})
        {'model.lr': {'low': 0.1, 'high': 1}, 'window': [5, 20]}
    """
    found = leaves(space, is_leaf=lambda table: "low" in table or "high" in table)
    return {key: values for key, values in found if values is not None and values != {}}


def space_of(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a configuration's tuner searches: its own space, or else the model's."""
    if "space" not in config["tuner"]:
        return {}
    space = config["tuner"]["space"] or config["model"].get("space")
    return space if isinstance(space, Mapping) else {}


def settings(
    variants: Sequence[Variant], values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a trial's `values`, by searched key, change in the forecaster.

    Returns:
        The stages of its options, and its other values by the parameters' dotted paths.
    """
    variant = next(one for one in variants or [PLAIN] if one["options"].items() <= values.items())
    parameters: dict[str, Any] = {}
    for key, value in values.items():
        if key not in variant["options"]:
            parameters |= dict.fromkeys(variant["paths"].get(key, [key]), value)
    return variant["stages"], parameters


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
    if isinstance(value, bool | int | float | str | None):
        return value
    return repr(value)


def spelt(value: Any) -> Any:
    """`label`, with None and truth values as an override spells them."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return label(value)
