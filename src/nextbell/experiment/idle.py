"""Law 7: a setting changes what is computed, or the run says that it did nothing, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from nextbell.core.config_tree import has_key, value_at
from nextbell.core.findings import Code, Finding
from nextbell.core.frame import DENOISED, RAW
from nextbell.experiment.loop import Step
from nextbell.experiment.result import Origin, Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.feature_table import named
from nextbell.models.ensemble import as_model

AnyResult = TypeVar("AnyResult", bound=Result)
Reasons = dict[str, str]  # By a setting's dotted key, why it did nothing, as a clause.

INPUT_STAGES = ("features", "denoiser", "cross_section", "scaler", "feature_selector", "test_noise")


def with_idle_settings(result: AnyResult, setup: Setup) -> AnyResult:
    """`result` with the user's settings that did nothing, in `idle` and first in `warnings`."""
    origin = result.origin
    idle = dict(origin.idle)
    for place, reason in _unused(result, setup).items():
        for key in _asked_in(place, origin):
            idle.setdefault(key, reason)
    idle = {key: reason for key, reason in idle.items() if not _is_covered(key, idle)}
    return replace(result, idle=idle, warnings=(*sentences(idle, origin), *result.warnings))


def sentences(idle: Mapping[str, str], origin: Origin) -> list[Finding]:
    """One warning for each reason, such as `denoiser=eemd did nothing: ...`."""
    by_reason: dict[str, list[str]] = {}
    for key, reason in idle.items():
        by_reason.setdefault(reason, []).append(key)
    warnings = []
    for reason, keys in by_reason.items():
        names = ", ".join(_as_typed(key, origin) for key in keys)
        warnings.append(
            Finding(f"{names} did nothing: {reason}.", Code.IDLE_SETTING, settings=keys)
        )
    return warnings


def idle_updates(setup: Setup, steps: Sequence[Step]) -> list[str]:
    """Warnings that `split.update_every` moved a model less often than it says, or never."""
    every = setup.split.update_every
    updates = [unmoved for step in steps for unmoved in step.updates]
    if every and not updates:
        return [
            f"split.update_every={every} did nothing: the test span ended, or the model was fitted "
            "again, before an update was due. Lower it, or raise split.refit_every."
        ]
    counts = Counter(name for unmoved in updates for name in set(unmoved))
    return [
        f"{count:,} of the {len(updates):,} updates changed no forecast of {name}. "
        f"split.update_every={every} may bring too few labels for it."
        for name, count in counts.items()
    ]


def _as_typed(key: str, origin: Origin) -> str:
    """A config group with its chosen option, or any other key alone."""
    if key not in origin.choices and "@" not in key:
        return key
    return f"{key}={origin.overrides.get(key, origin.choices.get(key))}"


def _asked_in(place: str, origin: Origin) -> list[str]:
    """The user's settings that lie in `place`. One that turns a thing off is not counted."""
    if _is_turned_off(origin.config, place):
        return []
    if place.startswith("features.") and "features" in origin.asked:
        return [place]  # One of the feature sets that they chose.
    return [key for key in origin.asked if f"{key}.".startswith(f"{place}.")]


def _is_turned_off(config: dict[str, Any], key: str) -> bool:
    """Whether the key is null, empty or 0. `false` is a choice like any other."""
    if not has_key(config, key):
        return False
    value = value_at(config, key)
    return value is not False and value in (None, {}, [], 0)


def _is_covered(key: str, idle: Reasons) -> bool:
    """Whether the whole stage that has this key is named already, for the same reason."""
    return any(key.startswith(f"{other}.") and idle[other] == idle[key] for other in idle)


def _unused(result: Result, setup: Setup) -> Reasons:
    """Every setting that the run had no use for, whether the user gave it or not."""
    assert result.fitted
    fitted = result.fitted
    unused = _unread_inputs(fitted, setup)
    parts = {"split": setup.split, "target": fitted.target, **fitted.get_params(deep=False)}
    for path, part in _parts(parts):
        if hasattr(part, "idle_parameters"):
            unused |= {f"{path}.{name}": why for name, why in part.idle_parameters().items()}
    unused |= _unused_in_training(result, setup)
    if result.backtest is None:
        unused |= dict.fromkeys(("backtest", "portfolio"), "this target's forecasts are not traded")
    else:
        idle = setup.backtest.idle_on(setup.universe)
        unused |= {f"backtest.{name}": why for name, why in idle.items()}
    return unused


def _parts(parameters: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each stage among `parameters`, at any depth, under its dotted key."""
    for name, value in parameters.items():
        yield prefix + name, value
        if isinstance(value, Mapping):
            yield from _parts(value, f"{prefix}{name}.")
        elif hasattr(value, "get_params") and not isinstance(value, type):
            yield from _parts(value.get_params(deep=False), f"{prefix}{name}.")


def _unread_inputs(fitted: Forecaster, setup: Setup) -> Reasons:
    """The stages whose output did not reach the model."""
    model = as_model(fitted.model)
    inputs = fitted.inputs_
    if model.wants(RAW) and not inputs.scaler_.given_:
        return dict.fromkeys(INPUT_STAGES, f"the model {model.name} reads only the prices")
    unread = {}
    kept_blocks = {inputs.scaler_.given_[column][0] for column in inputs.scaler_.kept_}
    if not model.wants(DENOISED):
        unread["denoiser"] = f"model.reads leaves out its block, {DENOISED}"
    elif DENOISED not in kept_blocks:
        unread["denoiser"] = "its output is missing or constant on the training rows"
    market = max(setup.universe.markets.values(), key=lambda one: one.bars.shape[1])
    for name, feature_set in named(fitted.features).items():
        if not model.wants(name):
            unread[f"features.{name}"] = "model.reads leaves it out"
        elif name not in kept_blocks:
            lacking = ", ".join(feature_set.left_out(market)[:3])
            reason = f"the data lacks {lacking}" if lacking else "it has no column that varies"
            unread[f"features.{name}"] = reason
    if not inputs.selector_:
        unread["feature_selector"] = "no feature set gives it a column to select from"
    elif len(inputs.selector_.kept()) == len(inputs.selector_.names_) and inputs.scaler_.method:
        unread["feature_selector"] = "it keeps all its inputs, and only puts them in order"
    return unread


def _unused_in_training(result: Result, setup: Setup) -> Reasons:
    assert result.fitted
    fitted = result.fitted
    model = as_model(fitted.model)
    unused = {}
    if fitted.window > 1 and not model.reads_window:
        unused["window"] = (
            f"{model.name} reads no window, so it only delays the first training date"
        )
    if fitted.target.task.classes:
        for key in ("calibration.coverage", "calibration.adaptive"):
            unused[key] = "forecasts of classes have no intervals"
    else:
        unused["calibration.probabilities"] = "forecasts of numbers have no probabilities"
    refitted = fitted.model_ is not fitted.as_validated().model_
    if fitted.refit_on_validation and not refitted:
        unused["refit_on_validation"] = "this model does not learn from the validation rows"
    if not (refitted or setup.split.update_every):
        for key in ("update_epochs", "update_lr", "replay"):
            unused[f"model.trainer.{key}"] = (
                "it needs split.update_every or refit_on_validation=true"
            )
        for path, part in _parts(fitted.get_params(deep=False)):
            if hasattr(part, "idle_without_updates"):
                idle = part.idle_without_updates()
                unused |= {f"{path}.{name}": why for name, why in idle.items()}
    seeds_data = result.origin.config.get("dataset", {}).get("seed") == result.origin.seed
    if not (result.random or seeds_data):
        unused["seed"] = "nothing in this method is random"
    return unused
