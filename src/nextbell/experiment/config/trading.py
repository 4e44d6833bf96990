"""The backtest that `portfolio.` and `backtest.` keys give, in training and for orders."""

import difflib
import inspect
from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import EXCLUDE, check_kinds
from nextbell.experiment.config.compose import Config
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of, quoted
from nextbell.portfolio.backtest import Backtest


def backtest_of(config: Config) -> Backtest:
    """With the portfolio's policy, and with its `exclude`, which holds for every strategy."""
    backtest: Backtest = replace(build(config, "backtest"), policy=_policy(config["portfolio"]))
    exclude = (config["portfolio"] or {}).get(EXCLUDE)
    if exclude is None:
        return backtest
    return replace(backtest, exclude=exclude)


def overridden(backtest: Backtest, config: Config, overrides: Sequence[str]) -> Backtest:
    """`backtest` with overrides such as `backtest.top_k=30` and `portfolio.max_weight=0.05`.

    Args:
        backtest: The run's, with its policy.
        config: The run's configuration, from which a policy that is no dataclass is built again.
        overrides: As typed.

    Raises:
        UserError: For any other key, and for a value that its key does not take.
    """
    owners = {"backtest": backtest, "portfolio": backtest.policy}
    changes: dict[str, Config] = {group: {} for group in owners}
    for override in map(quoted, overrides):
        key = key_of(override)
        group, _, name = key.partition(".")
        if group not in owners or not name:
            raise UserError(
                f"{key} cannot be changed without training again. Orders take only "
                "portfolio.KEY=VALUE and backtest.KEY=VALUE."
            )
        if (group, name) == ("portfolio", EXCLUDE):
            group = "backtest"
        _require_key(owners[group], group, name)
        changes[group][name] = _value(override)
        kind = type(owners[group])
        check_kinds({"_target_": f"{kind.__module__}.{kind.__name__}", **changes[group]}, group)

    policy: Any = backtest.policy
    if changes["portfolio"] and is_dataclass(type(policy)):
        policy = replace(policy, **changes["portfolio"])
    elif changes["portfolio"]:
        if not _policy_keys(config.get("portfolio")):
            raise UserError(
                f"The keys of {type(policy).__name__} change only if it is a dataclass."
            )
        policy = _policy(config["portfolio"] | changes["portfolio"])
    return replace(backtest, **changes["backtest"], policy=policy)


def _policy(portfolio: Config | None) -> Any:
    return build({"portfolio": _policy_keys(portfolio)}, "portfolio")


def _policy_keys(portfolio: Config | None) -> Config:
    return {key: value for key, value in (portfolio or {}).items() if key != EXCLUDE}


def _require_key(owner: object, group: str, name: str) -> None:
    if owner is None:
        raise UserError(
            f"{group}.{name} is not a key of this run, which has portfolio=simple. The keys of "
            "its strategies are under backtest."
        )
    known = [key for key in inspect.signature(type(owner)).parameters if key != "policy"]
    if group == "portfolio":
        known.append(EXCLUDE)
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {group}.{close[0]}?" if close else f"It has {', '.join(known)}."
        raise UserError(f"{group}.{name} is not a key of this run's {group}. {hint}")


def _value(override: str) -> Any:
    with as_user_errors():
        parsed = OverridesParser.create().parse_overrides([override])[0]
    if parsed.is_sweep_override() or parsed.is_delete():
        raise UserError(f"{key_of(override)} takes one value here. Write a list as [a,b].")
    return parsed.value()
