"""Checking a stage's values against the annotations of its constructor."""

import math
from collections.abc import Iterable, Mapping
from inspect import signature
from pydoc import ErrorDuringImport, locate
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import shown

# These take an object of any library, so their annotations say nothing.
ANY_OBJECT: dict[tuple[str, str], Any] = {
    ("Tabular", "estimator"): dict,
    ("Network", "network"): dict,
    ("Scaler", "method"): dict | None,
}
WORDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    NoneType: "null",
}


def check_kinds(node: Any, path: str) -> None:
    """Refuse a value of another kind than a stage of nextbell's own takes.

    A word in place of a number would otherwise fail far from its cause.

    Args:
        node: A part of a configuration. Every stage in it is checked, at any depth.
        path: Its dotted key, for the message.
    """
    if not isinstance(node, dict):
        return
    hints = _hints(str(node.get("_target_", ""))) | {"_partial_": bool}
    for name, value in node.items():
        key, hint = f"{path}.{name}".lstrip("."), hints.get(name, Any)
        if not _fits(value, hint):
            raise UserError(f"{key}={shown(value)} must be {_in_words(hint)}.")
        check_kinds(value, key)


def _hints(target: str) -> dict[str, Any]:
    """What each parameter takes, for a class whose import is known to be harmless."""
    try:
        stage = locate(target) if target.startswith(("nextbell.", "sklearn.")) else None
    except ErrorDuringImport:
        return {}  # Building the stage will say which library is missing.
    parameters = signature(stage).parameters.values() if callable(stage) else []
    if target.startswith("sklearn."):
        # It checks its values itself, but takes a list or a table for an array of numbers.
        return {p.name: float | str | None for p in parameters if type(p.default) is float}
    owner = target.rpartition(".")[2]
    return {p.name: ANY_OBJECT.get((owner, p.name), p.annotation) for p in parameters}


def _fits(value: Any, hint: Any) -> bool:
    """Whether a configuration's value can stand for the annotation. An unknown one takes any."""
    kind, within = get_origin(hint) or hint, get_args(hint)
    if kind in (UnionType, Union):
        return any(_fits(value, choice) for choice in within)
    if kind is float:
        return type(value) in (int, float) and not math.isnan(value)
    if kind is str:
        return type(value) in (str, int)  # YAML reads the ticker 7203 as a number.
    if kind in WORDS:
        return type(value) is kind
    if _is(kind, Mapping):  # Null removes an entry that an option brought.
        item_hint = within[-1] if within else Any
        return type(value) is dict and all(v is None or _fits(v, item_hint) for v in value.values())
    if _is_list(kind):
        if type(value) is str:
            return within[:1] == (str,)
        return type(value) is list and all(_fits(v, within[0] if within else Any) for v in value)
    if isinstance(kind, type) and kind.__module__.startswith("nextbell."):
        return type(value) is dict
    return True


def _in_words(hint: Any) -> str:
    kind, within = get_origin(hint) or hint, get_args(hint)
    if kind in (UnionType, Union):
        return " or ".join(dict.fromkeys(_in_words(choice) for choice in within))
    if kind in WORDS:
        return WORDS[kind]
    if _is_list(kind):
        items = f" (each item {WORDS[within[0]]})" if within and within[0] in WORDS else ""
        return f"a list in brackets{items}"
    return "a table of its own keys"


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _is_list(kind: Any) -> bool:
    plain = _is(kind, Iterable) and kind.__module__ in ("builtins", "collections.abc")
    return plain and not _is(kind, Mapping)
