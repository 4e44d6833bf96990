"""From one node of a configuration to its object."""

import difflib
import sys
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import check_kinds, parameters_of
from nextbell.experiment.config.compose import Config
from nextbell.experiment.config.messages import as_user_errors

EXTRAS = ("lightgbm", "xgboost", "catboost", "wandb", "transformers")


def build(config: Config, key: str) -> Any:
    """The object that `config[key]` describes; None for a group's option `none`."""
    node = config[key]
    if not node:
        return None
    check_kinds(node, key)
    arguments = _arguments(node, key)
    _refuse_unknown_arguments(arguments, key)
    with as_user_errors():
        try:
            return instantiate(arguments, _convert_="all")
        except InstantiationException as error:
            raise _explained(error, key) from error


def _refuse_unknown_arguments(node: Any, key: str) -> None:
    """Refuse a key that its class or function does not take, also one that is called only later."""
    if not isinstance(node, dict):
        return
    for name, value in node.items():
        _refuse_unknown_arguments(value, f"{key}.{name}")
    if "_target_" not in node:
        return
    parameters = parameters_of(str(node["_target_"]))
    if parameters is None:
        _refuse_unknown_name(str(node["_target_"]), key)
        return
    for name in map(str, node):
        if name in parameters or name.startswith("_"):
            continue
        advice = f"It takes {', '.join(parameters) or 'none'}."
        if close := difflib.get_close_matches(name, parameters, n=1):
            advice = f"Did you mean {close[0]}?"
        raise UserError(f"{key}.{name} is not an argument of {node['_target_']}. {advice}")


def _refuse_unknown_name(target: str, key: str) -> None:
    """Refuse a `_target_` that its module lacks. Hydra would say that it is no package."""
    path, _, name = target.rpartition(".")
    module = sys.modules.get(path)
    if module is None or hasattr(module, name):
        return
    guess = ""
    if close := difflib.get_close_matches(name, dir(module), n=1):
        guess = f" Did you mean {close[0]}?"
    raise UserError(f"{key}._target_ is {target}, but {path} has no {name}.{guess}")


def _explained(error: InstantiationException, key: str) -> UserError:
    cause: BaseException = error
    while cause.__cause__ and not isinstance(cause, UserError):
        cause = cause.__cause__
    if isinstance(cause, UserError):
        return UserError(str(cause))
    if isinstance(cause, ModuleNotFoundError) and cause.name in EXTRAS:
        remedy = 'Install the extra: pip install ".[all]" in nextbell\'s folder.'
        return UserError(f"This {key} needs {cause.name}. {remedy}")
    if "libomp" in str(cause):
        return UserError(
            f"This {key} needs the OpenMP library, which macOS does not bring. Install it with: "
            "brew install libomp"
        )
    reason = " ".join(str(cause).split())
    return UserError(f"The {key} cannot be built: {type(cause).__name__}: {reason}")


def _arguments(node: Any, key: str) -> Any:
    """Without the keys that describe an option instead of configuring it."""
    if not isinstance(node, dict):
        return node
    notes: tuple[str, ...] = ()
    if "_target_" in node:
        notes = ("about",) if key == "tuner" else ("about", "space")
    arguments = {name: _arguments(value, key) for name, value in node.items() if name not in notes}
    if str(node.get("_target_")).startswith("nextbell."):
        return {name: _deferred(name, value) for name, value in arguments.items()}
    return arguments


def _deferred(name: str, node: Any) -> Any:
    """The trainer calls an optimizer, a schedule or a loss function, so none needs `_partial_`."""
    if name not in ("optimizer", "schedule", "loss") or not isinstance(node, dict):
        return node
    if "_target_" not in node:
        return node
    return {"_partial_": True} | node
