"""Reading and setting a forecaster's parameters by their dotted paths, as YAML names them."""

from collections.abc import Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.feature_table import named
from nextbell.models.ensemble import as_model
from nextbell.tuning.keys import PLAIN, TRAIN_BARS, Variant, settings


def configured(
    forecaster: Forecaster, variants: Sequence[Variant], values: Mapping[str, Any]
) -> Forecaster:
    """An unfitted copy with a trial's values: the stages of its options, and then its numbers."""
    stages, params = settings(variants, values)
    return with_params(forecaster, clone(stages, safe=False) | params)


def candidates(forecaster: Forecaster, variants: Sequence[Variant]) -> list[Forecaster]:
    """An unfitted copy for each variant, with the stages of that variant's options."""
    return [configured(forecaster, [one], one["options"]) for one in variants or [PLAIN]]


def branches(
    forecaster: Forecaster, variants: Sequence[Variant], keys: Sequence[str]
) -> list[tuple[Mapping[str, Any], list[str]]]:
    """Each variant's options, with the other `keys` that it has. A key that none has is refused."""
    found: list[tuple[Mapping[str, Any], list[str]]] = []
    errors = {}
    for variant in variants or [PLAIN]:
        options = variant["options"]
        own_keys = []
        for key in keys:
            if key in options:
                continue
            try:
                configured(forecaster, [variant], options | {key: None})
            except UserError as error:
                errors[key] = error
                continue
            is_read = variant["paths"].get(key) != []
            if is_read:
                own_keys.append(key)
        found.append((options, own_keys))
    for key, problem in errors.items():
        if not any(key in own_keys for _, own_keys in found):
            raise problem
    return found


def with_params(forecaster: Forecaster, params: Mapping[str, Any]) -> Forecaster:
    """An unfitted copy, with each path such as `model.network.units` set."""
    copy = forecaster.fresh()
    for path, value in params.items():
        copy.features = named(copy.features)
        copy.model = as_model(copy.model)
        if path.startswith("target."):
            raise UserError(f"{path} cannot be tuned: scores on different targets do not compare.")
        holder, key = _holder(copy, path)
        settings = _settings(holder, key, path)
        if hasattr(holder, "set_params"):
            holder.set_params(**{key: value})
        else:
            settings[key] = value
    return copy.using(forecaster.cache)


def value_at(forecaster: Forecaster, path: str) -> Any:
    """The value at `path`, in a forecaster that `with_params` gave."""
    holder, key = _holder(forecaster, path)
    return _settings(holder, key, path)[key]


def _holder(forecaster: Forecaster, path: str) -> tuple[Any, str]:
    """The object that holds the path's last key, and that key."""
    if path == TRAIN_BARS:
        return forecaster, "train_bars"
    *outer, last = path.split(".")
    if outer[:1] == ["model"]:
        wrapper = forecaster.model.get_params(deep=False)
        # An estimator's own parameters may also be named directly, as in `model.C`.
        if "estimator" in wrapper and path.split(".")[1] not in wrapper:
            outer.insert(1, "estimator")
    holder: Any = forecaster
    for key in outer:
        parent = holder
        holder = _settings(parent, key, path).get(key)
        if isinstance(holder, type):  # A network's class: its arguments are set on a partial.
            holder = partial(holder)
            parent.set_params(**{key: holder})
    return holder, last


def _settings(holder: Any, key: str, path: str) -> dict[str, Any]:
    if isinstance(holder, partial):
        settings = holder.keywords
        known = key in signature(holder.func).parameters
    else:
        settings = holder.get_params(deep=False) if hasattr(holder, "get_params") else holder
        known = isinstance(settings, dict) and key in settings
    if not known:
        raise UserError(
            f"The search space names {path}, but this configuration has no {key} there."
        )
    return settings
