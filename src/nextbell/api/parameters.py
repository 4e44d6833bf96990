"""The parameters of a run from objects, under dotted keys such as a configuration would have."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

from nextbell.core.fingerprint import value_fingerprint
from nextbell.experiment.setup import Setup
from nextbell.runs.comparison.arms import DIGITS

SEED_NAMES = ("seed", "random_state", "random_seed")


def parameters_of(setup: Setup) -> dict[str, Any]:
    """Every parameter at any depth, such as `model.trainer.lr`. A stage's own key has its class."""
    parts = setup.forecaster.get_params(deep=False)
    parts |= {"split": setup.split, "tuner": setup.tuner, "backtest": setup.backtest}
    return dict(pair for key, value in parts.items() for pair in _flattened(key, value))


def is_seed(key: str, value: object) -> bool:
    """Whether this parameter only seeds random draws."""
    return key.rpartition(".")[2] in SEED_NAMES and isinstance(value, Integral | None)


def in_words(value: object) -> str:
    """A parameter's value as a table's row shows it. An array or the like has a short digest."""
    if value is None:
        return "none"
    if isinstance(value, str | Real):
        return str(value)
    if isinstance(value, list | tuple):
        return "+".join(map(in_words, value)) or "none"
    return str(getattr(value, "__name__", value_fingerprint(value)[:DIGITS]))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`key` with what `value` is, and then each of its parts under a longer key."""
    yield key, _kind(value)
    for name, part in _parts(value).items():
        yield from _flattened(f"{key}.{name}", part)


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, type):
        return {}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value)) if any(map(_parts, value)) else {}
    if isinstance(value, partial):
        return dict(enumerate(value.args)) | value.keywords
    if hasattr(value, "get_params"):
        return dict(value.get_params(deep=False))
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return {}


def _kind(value: Any) -> Any:
    """What is left of a value without its `_parts`: a stage's class, or a plain value itself."""
    if isinstance(value, Mapping):
        return [str(name) for name in value]
    if isinstance(value, list | tuple):
        return list(map(_kind, value))
    if isinstance(value, partial):
        return value.func
    is_stage = hasattr(value, "get_params") or is_dataclass(value)
    if is_stage and not isinstance(value, type):
        return type(value)
    return value
