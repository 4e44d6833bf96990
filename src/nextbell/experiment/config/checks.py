"""What can be checked on a configuration before anything heavy is imported."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from inspect import signature
from pydoc import ErrorDuringImport, locate
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from hydra.core.override_parser.overrides_parser import OverridesParser

from nextbell.core.errors import UserError

LARGEST = 2**32 - 1  # The largest seed that numpy takes, and far above any size that can work.
STAGES = ("dataset", "scaler", "model", "tuner", "target", "split", "backtest", "calibration")
OPTIONAL_STAGES = (
    "denoiser", "cross_section", "feature_selector", "row_filter", "portfolio", "tracker",
)  # fmt: skip
# The forecaster's stages besides its target and its model, and its plain settings.
CHAIN_STAGES = (
    "features", "denoiser", "cross_section", "scaler", "feature_selector", "row_filter",
    "calibration",
)  # fmt: skip
CHAIN_KEYS = ("window", "validation", "levels", "test_noise", "seed", "refit_on_validation")


def _whole(least: int) -> Callable[[Any], bool]:
    return lambda value: type(value) is int and value >= least


def _number(value: Any) -> bool:
    return type(value) in (int, float)


def _names(value: Any) -> bool:
    names = value if type(value) is list else [value]
    return value is None or all(type(name) is str for name in names)


TRUTH = (lambda value: type(value) is bool, "true or false")
TRUTH_OR_AUTO = (lambda value: type(value) is bool or value == "auto", "true, false or auto")
FOLDER = (lambda value: value is None or type(value) is str, "a folder")
SETTINGS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "seed": (_whole(0), "a whole number, 0 or more"),
    "window": (_whole(1), "a whole number, 1 or more"),
    "issued": (lambda value: value in ("close", "pre_open"), "close or pre_open"),
    "validation": (lambda value: _number(value) and 0 <= value < 1, "a share, from 0 to below 1"),
    "refit_on_validation": TRUTH_OR_AUTO,
    "levels": TRUTH,
    "test_noise": (lambda value: _number(value) and 0 <= value <= LARGEST, "a number, 0 or more"),
    "lookahead": (_names, "a list of switches, such as [denoiser,scaler]"),
    "device": (lambda value: type(value) is str, "auto, cpu, cuda or cuda:N"),
    "workers": (lambda value: value == "auto" or _whole(1)(value), "auto, or 1 or more"),
    "data_dir": FOLDER,
    "cache_dir": FOLDER,
    "report": TRUTH_OR_AUTO,
    "bundle": TRUTH_OR_AUTO,
    "reference": (lambda value: type(value) is not list, "an arm, or a table such as {model:lstm}"),
}


def check_choices(overrides: Sequence[str], groups: Collection[str]) -> None:
    """Refuse a stage without its class, and a list of options that Hydra would merge into one."""
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        key, value = override.key_or_group, override.value()
        if override.is_delete() and key.endswith(("._target_", "._partial_")):
            raise UserError(f"{key} cannot be removed: without it, the stage cannot be built.")
        if key not in groups or not isinstance(value, list):
            continue
        if key in (*STAGES, *OPTIONAL_STAGES):
            raise UserError(
                f"{override.input_line}: a run has one {key}. To run each, add -m and leave out "
                "the brackets."
            )
        if not all(isinstance(name, str) for name in value):
            raise UserError(f"{override.input_line} must list the names of options.")


def check_config(config: dict[str, Any]) -> None:
    """Refuse a missing key, a setting of the wrong kind, and a group that describes no stage."""
    for key in (*SETTINGS, *STAGES, *OPTIONAL_STAGES, "features"):
        if key not in config:
            remedy = f"Write {key}=none." if key in OPTIONAL_STAGES else "Give it a value."
            raise UserError(f"{key} cannot be removed. {remedy}")
    for key, (allowed, wanted) in SETTINGS.items():
        if not allowed(config[key]):
            raise UserError(f"{key}={shown(config[key])} must be {wanted}.")
    for key in (*STAGES, *OPTIONAL_STAGES):
        if key in STAGES or config[key]:
            _check_stage(key, config[key])
    if not isinstance(config["features"], dict):
        raise UserError(f"features={shown(config['features'])} must name feature sets.")
    for name, node in config["features"].items():
        if node is not None:
            _check_stage(f"features.{name}", node)
    for key, value in leaves(config):
        if type(value) is int and abs(value) > LARGEST:
            raise UserError(f"{key}={value} is too large. A whole number is at most {LARGEST:,}.")
        if key.endswith(".seed") and type(value) is int and value < 0:
            raise UserError(f"{key}={value} must be a whole number, 0 or more.")


def leaves(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value of a configuration, under its dotted key. A list's items share its key."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from leaves(value, f"{key}.{name}" if key else str(name))
    elif isinstance(node, list):
        for item in node:
            yield from leaves(item, key)
    else:
        yield key, node


def shown(value: Any) -> str:
    """A value as an override would give it."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_stage(key: str, node: Any) -> None:
    if not isinstance(node, dict) or not isinstance(node.get("_target_"), str):
        raise UserError(
            f"{key} describes no stage: it needs a _target_, which names a class. Choose an option "
            f"first, and then set its keys, as in {key}.KEY=VALUE."
        )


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
