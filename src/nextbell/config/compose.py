"""Composing a run's configuration from conf/, the user's own options and the overrides."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.config.checks import OPTIONAL_STAGES, check_choices, check_config
from nextbell.config.hydra_internals import Loader
from nextbell.config.messages import as_user_errors
from nextbell.config.overrides import OPERATIONAL, job_folder, key_of, quoted
from nextbell.config.primary import Primary
from nextbell.config.variants import composed_variants, settled
from nextbell.core.errors import UserError

Config = dict[str, Any]
NO_TUNER = "nextbell.tuning.tuner.Tuner"


def conf_dir() -> Path:
    """The built-in options: inside an installed package, and otherwise in the checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "conf"
    return packaged if (packaged / "config.yaml").is_file() else package.parents[1] / "conf"


def options(group: str) -> list[str]:
    """The names of a group's built-in options."""
    return sorted(path.stem for path in (conf_dir() / group).glob("*.yaml"))


class Composer:
    """Composes the configurations of one command.

    Args:
        config_dir: A folder of the user's own options.
        primary: A configuration to start from, in place of `conf/config.yaml`.

    Attributes:
        name: What Hydra calls the primary configuration.
        loader: Hydra's loader of the built-in options and of those.
    """

    def __init__(self, config_dir: Path | None = None, primary: Primary | None = None) -> None:
        if config_dir:
            _refuse_shadows(config_dir)
        self.config_dir = config_dir and config_dir.resolve()
        self.primary, self.name = primary, primary.stored() if primary else "config"
        folders = [conf_dir(), self.config_dir, primary.file.parent if primary else None]
        self.loader = Loader(list(filter(None, folders)))
        OmegaConf.register_new_resolver("job_folder", job_folder, replace=True)

    def compose(self, overrides: Sequence[str], sweep: bool = False) -> DictConfig:
        """The configuration of one run, with Hydra's own node under `hydra`.

        Args:
            overrides: As on the command line. File names and tickers need no quotes of Hydra's.
            sweep: Whether an override may give several values. A group then has its first option,
                and another key its default.
        """
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        with as_user_errors():
            lines = [quoted(override) for override in overrides]
            check_choices(lines, [path.name for path in conf_dir().iterdir() if path.is_dir()])
            # A key such as model.estimator.C is there only once one of the swept options is.
            firsts = [self._first_option(line) for line in lines] if sweep else lines
            cfg = self.loader.load_configuration(self.name, firsts, mode)
            cfg.hydra.mode = cfg.hydra.mode or mode
            as_typed = dict(zip(firsts, lines, strict=True))
            cfg.hydra.overrides.task = [as_typed[line] for line in _tasks(cfg)]
        if not sweep:
            self.complete(cfg)
            if self.primary:
                self.primary.restore_labels(cfg)
        return cfg

    def complete(self, cfg: DictConfig) -> None:
        """Do to a run's configuration what Hydra cannot: drop idle keys, and compose variants."""
        _drop_idle_keys(cfg)
        tuner = _plain(cfg).get("tuner")
        if not isinstance(tuner, dict) or "variants" in tuner:
            return

        def variant(choices: list[str]) -> Config:
            _drop_idle_keys(one := self.loader.load_sweep_config(cfg, [*_tasks(cfg), *choices]))
            return _plain(one)

        with as_user_errors(), open_dict(cfg):
            space: Any = cfg.tuner.get("space")
            space = OmegaConf.to_container(space, resolve=True) if OmegaConf.is_dict(space) else {}
            if variants := composed_variants(space, self.is_group, variant):
                for key, node in variants[0]["config"].items():  # No other option need be built.
                    cfg[key] = node
                cfg.tuner.variants = variants

    def is_group(self, key: str) -> bool:
        """Whether an override of `key` chooses an option."""
        return bool(self.loader.get_group_options(key.partition("@")[0]))

    def _first_option(self, line: str) -> str:
        (override,) = OverridesParser.create(self.loader).parse_overrides([line])
        swept = override.is_choice_sweep() and not override.is_hydra_override()
        if swept and self.is_group(override.key_or_group):
            for option in override.sweep_string_iterator():
                return f"{override.get_key_element()}={option}"
        return line


def compose(overrides: Sequence[str], config_dir: Path | None = None) -> DictConfig:
    """`Composer.compose`, for a single run."""
    return Composer(config_dir).compose(overrides)


def settle(cfg: DictConfig) -> Config:
    """A composed configuration as plain, checked values, without Hydra's node."""
    hydra_config: Any = HydraConfig.instance()
    outer = hydra_config.cfg
    try:
        with as_user_errors():
            if "hydra" in cfg:
                # This is what ${hydra:...} reads in an option.
                hydra_config.cfg = cfg
            return settled(_plain(cfg), _resolved, check_config)
    finally:
        hydra_config.cfg = outer


def arm_of(cfg: DictConfig) -> str:
    """A digest of the unresolved configuration less its seed, which stages read by reference."""
    kept = {key: value for key, value in _plain(cfg).items() if key not in (*OPERATIONAL, "seed")}
    return hashlib.sha256(json.dumps(kept, sort_keys=True, default=str).encode()).hexdigest()[:16]


def find_own_code(*folders: Path | None) -> None:
    """Let a `_target_` name a file in `folders`: beside the user, or beside their own options."""
    for folder in folders:
        if folder and str(folder.resolve()) not in sys.path:
            sys.path.append(str(folder.resolve()))


def _plain(cfg: DictConfig) -> Config:
    """Without Hydra's node, and with the references as they are."""
    own = (item for item in cfg.items_ex(resolve=False) if item[0] != "hydra")
    return {str(k): OmegaConf.to_container(v) if OmegaConf.is_config(v) else v for k, v in own}


def _resolved(plain: Config) -> Any:
    return OmegaConf.to_container(OmegaConf.create(plain), resolve=True, throw_on_missing=True)


def _drop_idle_keys(cfg: DictConfig) -> None:
    """An experiment may set keys of a stage that the command then turns off with `none`."""
    typed = {key.partition(".")[0] for key in map(key_of, _tasks(cfg)) if "." in key}
    for group in (*OPTIONAL_STAGES, "tuner"):
        if cfg.hydra.runtime.choices.get(group) == "none" and OmegaConf.is_dict(cfg.get(group)):
            target = cfg[group].get("_target_")
            if target == NO_TUNER or not (target or group in typed):
                cfg[group] = {"_target_": target} if target else {}


def _tasks(cfg: DictConfig) -> Any:
    return OmegaConf.to_container(cfg.hydra.overrides.task)


def _refuse_shadows(config_dir: Path) -> None:
    """Hydra would silently use the built-in file of the same name."""
    if not config_dir.is_dir():
        raise UserError(f"--config-dir {config_dir} is not a folder.")
    for path in sorted(config_dir.glob("*/**/*.yaml")):
        built_in = conf_dir() / path.relative_to(config_dir)
        if built_in.exists() and not built_in.samefile(path):
            raise UserError(
                f"{path} has the name of a built-in option, which would win. Rename it."
            )
