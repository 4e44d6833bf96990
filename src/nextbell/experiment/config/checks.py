"""Checking a configuration: its overrides, its top-level keys, and the values of its stages.

A value is checked against an annotation: that of the parameter which takes it, or that in
`SETTINGS`. Only `check_kinds` and `parameters_of` import a stage, so other mistakes are refused
at once.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from inspect import Parameter, signature
from pydoc import ErrorDuringImport, locate
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin

from hydra.core.override_parser.overrides_parser import OverridesParser

from nextbell.core.config_tree import scalars
from nextbell.core.errors import UserError
from nextbell.core.ranges import Count, Range, Share, in_range
from nextbell.experiment.config.overrides import key_of

LARGEST = 2**32 - 1  # The largest seed that numpy takes, and far above any size that can work.
STAGES = ("dataset", "scaler", "model", "tuner", "target", "split", "backtest", "calibration")
OPTIONAL_STAGES = (
    "denoiser", "cross_section", "feature_selector", "row_filter", "portfolio", "tracker",
)  # fmt: skip
EXCLUDE = "exclude"  # The key of `portfolio` that is no policy's, and so needs no class.
# The forecaster's stages besides its target and its model, and its plain settings.
CHAIN_STAGES = (
    "features", "denoiser", "cross_section", "scaler", "feature_selector", "row_filter",
    "calibration",
)  # fmt: skip
CHAIN_KEYS = ("window", "validation", "levels", "test_noise", "seed", "refit_on_validation")

Word = NewType("Word", str)  # Text, and never a number. Plain `str` takes the ticker 7203 too.
TRUTH_OR_AUTO = (bool | Literal["auto"], "true, false or auto")
FOLDER = (Word | None, "a folder")
# The top-level keys that are no stage, each with what it takes, and that in words.
SETTINGS: dict[str, tuple[Any, str]] = {
    "seed": (Annotated[int, Range(0)], "a whole number, 0 or more"),
    "window": (Count, "a whole number, 1 or more"),
    "issued": (Literal["close", "pre_open"], "close or pre_open"),
    "validation": (Share, "above 0 and below 1"),
    "refit_on_validation": TRUTH_OR_AUTO,
    "levels": (bool, "true or false"),
    "test_noise": (Annotated[float, Range(0, LARGEST)], "a number, 0 or more"),
    "lookahead": (Word | list[Word] | None, "a list of switches, such as [denoiser,scaler]"),
    "tuned": (str | list[str] | None, "the folder of a search, or a list of such folders"),
    "device": (Word, "auto, cpu, cuda or cuda:N"),
    "workers": (Count | Literal["auto"], "auto, or 1 or more"),
    "data_dir": FOLDER,
    "cache_dir": FOLDER,
    "report": TRUTH_OR_AUTO,
    "bundle": TRUTH_OR_AUTO,
    "reference": (str | float | bool | dict | None, "an arm, or a table such as {model:lstm}"),
}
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

# The keys of hydra.sweeper.
SEARCH_KEYS = ("n_trials", "n_jobs", "sampler", "validation", "prune", "seed")
SHARED_KEYS = ("_target_", "params", "max_batch_size")  # Those that a plain sweep has too.
SAMPLERS = "hydra.sweeper.sampler=random, bayesian (TPE), evolutionary (NSGA-II) or grid"
RESUMING = "To resume a search, repeat its command with the same hydra.sweep.dir."
SPACE = "Give the space on the command line, as in window=5,20, or under hydra.sweeper.params."
# By each key that Hydra's Optuna plug-in has and nextbell lacks, what takes its place.
PLUG_IN_KEYS = {
    "direction": "A search always minimises the target's validation loss. Leave it out.",
    "storage": RESUMING,
    "study_name": RESUMING,
    "max_failure_rate": "A search goes on as long as any trial completes. Leave it out.",
    "search_space": SPACE,
    "custom_search_space": SPACE,
}


def check_choices(overrides: Sequence[str], groups: Collection[str]) -> None:
    """Refuse a stage without its class, and a list of options that Hydra would merge into one."""
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        key = override.key_or_group
        value = override.value()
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


def check_config(config: dict[str, Any]) -> None:
    """Refuse a missing key, a setting of the wrong kind, and a group that describes no stage."""
    for key in (*SETTINGS, *STAGES, *OPTIONAL_STAGES, "features"):
        if key not in config:
            remedy = f"Write {key}=none." if key in OPTIONAL_STAGES else "Give it a value."
            raise UserError(f"{key} cannot be removed. {remedy}")
    for key, (annotation, wanted) in SETTINGS.items():
        if not (_fits(config[key], annotation) and in_range(config[key], annotation)):
            raise UserError(f"{key}={shown(config[key])} must be {wanted}.")
    _check_stages(config)
    _check_whole_numbers(config)


def parameters_of(target: str) -> list[str] | None:
    """The arguments that a `_target_` takes. None if it takes any, or cannot be imported."""
    try:
        found: Any = locate(target)
        parameters = signature(found).parameters
    except (ErrorDuringImport, TypeError, ValueError):
        return None  # Building it will say what is wrong.
    if any(one.kind is Parameter.VAR_KEYWORD for one in parameters.values()):
        return None
    return list(parameters)


def check_kinds(node: Any, path: str) -> None:
    """Refuse a value of another kind than a stage of nextbell's own takes.

    A word in place of a number would otherwise fail far from its cause. A stage checks the ranges
    of its numbers itself, since it may be built without a configuration.

    Args:
        node: A part of a configuration. Every stage in it is checked, at any depth.
        path: Its dotted key, for the message.
    """
    if not isinstance(node, dict):
        return
    annotations = _annotations(str(node.get("_target_", ""))) | {"_partial_": bool}
    for name, value in node.items():
        key = f"{path}.{name}".lstrip(".")
        annotation = annotations.get(name, Any)
        if not _fits(value, annotation):
            raise UserError(f"{key}={shown(value)} must be {_in_words(annotation)}.")
        check_kinds(value, key)


def shown(value: Any) -> str:
    """A value as an override would give it, with `null`, `true` and `false` in lower case."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _check_stages(config: dict[str, Any]) -> None:
    for key in (*STAGES, *OPTIONAL_STAGES):
        if key == "portfolio" and isinstance(config[key], dict) and set(config[key]) == {EXCLUDE}:
            continue
        if key in STAGES or config[key]:
            _check_stage(key, config[key])
    if not isinstance(config["features"], dict):
        raise UserError(f"features={shown(config['features'])} must name feature sets.")
    for name, node in config["features"].items():
        if node is not None:
            _check_stage(f"features.{name}", node)


def _check_stage(key: str, node: Any) -> None:
    if not isinstance(node, dict) or not isinstance(node.get("_target_"), str):
        raise UserError(
            f"{key} describes no stage: it needs a _target_, which names a class. Choose an option "
            f"first, and then set its keys, as in {key}.KEY=VALUE."
        )


def _check_whole_numbers(config: dict[str, Any]) -> None:
    for key, value in scalars(config):
        if type(value) is not int:
            continue
        if abs(value) > LARGEST:
            raise UserError(f"{key}={value} is too large. A whole number is at most {LARGEST:,}.")
        if key.endswith(".seed") and value < 0:
            raise UserError(f"{key}={value} must be a whole number, 0 or more.")


def _annotations(target: str) -> dict[str, Any]:
    """What each parameter takes, for a class whose import is known to be harmless."""
    if not target.startswith(("nextbell.", "sklearn.")):
        return {}
    try:
        stage = locate(target)
    except ErrorDuringImport:
        return {}  # Building the stage will say which library is missing.
    if not callable(stage):
        return {}
    parameters = signature(stage).parameters.values()
    if target.startswith("sklearn."):
        # It checks its values itself, but takes a list or a table for an array of numbers.
        return {p.name: float | str | None for p in parameters if type(p.default) is float}
    owner = target.rpartition(".")[2]
    return {p.name: ANY_OBJECT.get((owner, p.name), p.annotation) for p in parameters}


def _fits(value: Any, annotation: Any) -> bool:
    """Whether a configuration's value is of the annotation's kind. An unknown kind takes any."""
    kind, arguments = _parts(annotation)
    if kind in (UnionType, Union):
        return any(_fits(value, choice) for choice in arguments)
    if kind is Literal:
        return value in arguments
    if kind is Word:
        return type(value) is str
    if kind is float:
        return type(value) in (int, float) and not math.isnan(value)
    if kind is str:
        return type(value) in (str, int)
    if kind in WORDS:
        return type(value) is kind
    if _is(kind, Mapping):
        return _fits_table(value, arguments[-1])
    if _is_list(kind):
        return _fits_list(value, arguments[0])
    is_stage = isinstance(kind, type) and kind.__module__.startswith("nextbell.")
    return type(value) is dict or not is_stage


def _fits_table(value: Any, item: Any) -> bool:
    # Null removes an entry that an option brought.
    return type(value) is dict and all(one is None or _fits(one, item) for one in value.values())


def _fits_list(value: Any, item: Any) -> bool:
    if type(value) is str:
        return item is str  # One name stands for a list of one.
    return type(value) is list and all(_fits(one, item) for one in value)


def _in_words(annotation: Any) -> str:
    kind, arguments = _parts(annotation)
    if kind in (UnionType, Union):
        return " or ".join(dict.fromkeys(map(_in_words, arguments)))
    if kind is Literal:
        return " or ".join(map(shown, arguments))
    if kind in WORDS:
        return WORDS[kind]
    if not _is_list(kind):
        return "a table of its own keys"
    item, _ = _parts(arguments[0])
    if item in WORDS:
        return f"a list in brackets (each item {WORDS[item]})"
    return "a list in brackets"


def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Its kind and its arguments: `list` and `(int,)` for `list[int]`. A range is left out."""
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    return get_origin(annotation) or annotation, get_args(annotation) or (Any,)


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _is_list(kind: Any) -> bool:
    plain = _is(kind, Iterable) and kind.__module__ in ("builtins", "collections.abc")
    return plain and not _is(kind, Mapping)
