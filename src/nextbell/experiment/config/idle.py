"""Settings that a composed configuration does not read: each is given its reason, or refused."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.core.config_tree import has_key, leaves, value_at
from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import OPTIONAL_STAGES, SETTINGS, STAGES
from nextbell.experiment.config.messages import unknown_key
from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.config.settings import Settings, is_within, refers_to, unresolved
from nextbell.tuning.keys import entries

NO_TUNER = "nextbell.tuning.tuner.Tuner"
READ_BY_NAME = (*SETTINGS, *STAGES, *OPTIONAL_STAGES, "features", "hydra")
READ_BY_REFERENCE = ("decomposition", "budget")
UNREAD = "no chosen option reads it"
OF_A_SWEEP = ("hydra.sweep", "hydra.sweeper", "hydra.launcher")


def drop_keys_of_absent_stages(cfg: DictConfig, settings: Settings) -> None:
    """Empty each stage that is `none` of the keys that an experiment or an arm has set in it."""
    for group in (*OPTIONAL_STAGES, "tuner"):
        if cfg.hydra.runtime.choices.get(group) != "none" or not OmegaConf.is_dict(cfg.get(group)):
            continue
        target = cfg[group].get("_target_")
        if target not in (None, NO_TUNER):
            continue
        if not target and any(key.startswith(f"{group}.") for key in settings.unplaced):
            continue  # The command line describes a stage without its class, which is refused.
        cfg[group] = {"_target_": target} if target else {}
        for key in settings.asked:
            if key.startswith(f"{group}.") and key not in settings.lacking:
                settings.idle[key] = f"the run has {group}=none"


def narrow_search(cfg: DictConfig, settings: Settings) -> None:
    """Take out of a tuner's space what wins over it.

    The arm wins over any space. The command line also wins over the one that a model brings, and
    `tuned=` over any but one that the command line or the arm gives.
    """
    tuner = cfg.get("tuner")
    if not OmegaConf.is_dict(tuner) or "space" not in tuner:
        return
    is_tuners_own = bool(value_at(unresolved(cfg), "tuner.space"))
    holder = tuner if is_tuners_own else cfg.get("model")
    if not OmegaConf.is_dict(holder) or not OmegaConf.is_dict(holder.get("space")):
        return
    space: Any = OmegaConf.to_container(holder.space)
    searched = entries(space)
    kept = {key: values for key, values in searched.items() if not _set_by_arm(key, cfg, settings)}
    if is_tuners_own and _is_above_tuned(cfg, settings):
        settings.tuned = {key: value for key, value in settings.tuned.items() if key not in kept}
    else:
        kept = {key: values for key, values in kept.items() if key not in settings.tuned}
    if is_tuners_own:
        for key in set(kept) & set(settings.typed):
            settings.idle[key] = "tuner.space searches it"
        settings.written += [key for key in kept if key not in settings.written]
    else:
        kept = {key: values for key, values in kept.items() if key not in settings.typed}
    if kept == searched:
        return
    fixed = ", ".join(key for key in searched if key not in kept)
    if _is_sweeper(cfg) and (is_tuners_own or not kept):
        setters = (
            "the arm, the command line or tuned="
            if settings.tuned
            else "the arm or the command line"
        )
        raise UserError(f"{fixed} cannot be searched, since {setters} sets it.")
    with open_dict(cfg):
        holder.space = kept
        if not kept:
            cfg.tuner = {"_target_": NO_TUNER}
            settings.idle["tuner"] = f"all that it would search is set ({fixed})"


def _is_sweeper(cfg: DictConfig) -> bool:
    """Whether the configuration's tuner stands for `hydra/sweeper=optuna`."""
    return bool(cfg.hydra.runtime.choices.get("tuner") == "none")


def _is_above_tuned(cfg: DictConfig, settings: Settings) -> bool:
    """Whether the command line or the arm gave the tuner its space."""
    higher = [*settings.typed, *settings.by_arm]
    return _is_sweeper(cfg) or any(is_within(key, ["tuner.space"]) for key in higher)


def _set_by_arm(key: str, cfg: DictConfig, settings: Settings) -> bool:
    """Whether the arm sets this key or group, or chooses an option that lacks the key."""
    if key in settings.by_arm:
        return True
    return is_within(key, settings.by_arm) and not has_key(unresolved(cfg), key)


def note_unread_keys(cfg: DictConfig, settings: Settings, own_text: Callable[[], str]) -> None:
    """Name the keys that count only through a reference such as `${decomposition}`, and have none.

    Args:
        cfg: A composed configuration.
        settings: Its record, which gets the reasons.
        own_text: Gives the text of all the user's options, whether `cfg` has chosen them or not.

    Raises:
        UserError: For a top-level key that neither nextbell nor any of those options knows.
    """
    plain: Any = OmegaConf.to_container(cfg)
    text = str(plain)
    for name in plain:
        if name in (*READ_BY_NAME, *READ_BY_REFERENCE) or refers_to(text, str(name)):
            continue
        if not refers_to(own_text(), str(name)):
            key, _ = next(leaves({name: plain[name]}))
            raise UserError(_unknown_top_level_key(str(name), key))
        settings.idle[str(name)] = UNREAD
    for key in settings.asked:
        if key != "budget" and is_within(key, READ_BY_REFERENCE) and not refers_to(text, key):
            settings.idle[key] = UNREAD
        elif key.startswith("model.space") and value_at(plain, "tuner.space", "none") is not None:
            settings.idle[key] = "no tuner searches the model's space"
    if "levels" in settings.asked and not (plain.get("denoiser") or refers_to(text, "levels")):
        settings.idle["levels"] = UNREAD


def note_sweep_keys(cfg: DictConfig) -> None:
    """Name the keys of a sweep that a single run was given."""
    settings = Settings.of(cfg)
    lines: Any = OmegaConf.to_container(cfg.hydra.overrides.hydra)
    for key in map(key_of, lines):
        if is_within(key, OF_A_SWEEP):
            settings.typed.append(key)
            settings.idle[key] = "only a sweep reads it, and a sweep needs -m"
    settings.store(cfg)


def refuse_lacking(configs: Iterable[DictConfig]) -> None:
    """Refuse a typed key that none of these configurations has."""
    first, *others = configs
    for key in Settings.of(first).lacking:
        if all(key in Settings.of(other).lacking for other in others):
            plain: Any = OmegaConf.to_container(first)
            known = dict(leaves(plain))
            raise UserError(unknown_key(key, _options(key, [first, *others]), known))


def _options(key: str, configs: list[DictConfig]) -> list[str]:
    """The options in which `key` was looked for, such as `model=svm`."""
    group = key.partition(".")[0]
    chosen = [cfg.hydra.runtime.choices.get(group) for cfg in configs]
    return [f"{group}={option}" for option in dict.fromkeys(chosen) if option and group != key]


def _unknown_top_level_key(name: str, key: str) -> str:
    close = difflib.get_close_matches(name, [*READ_BY_NAME, *READ_BY_REFERENCE], n=1)
    advice = f"Did you mean {close[0]}?" if close else "Remove it, or check its spelling."
    return (
        f"{key} would do nothing: {name} is not a key of nextbell's, and no option reads "
        f"${{{name}}}. {advice}"
    )
