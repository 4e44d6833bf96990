"""Composing a run's configuration from conf/, the user's own options and the overrides."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nextbell.config.checks import check_choices, check_config
from nextbell.config.hydra_internals import Loader
from nextbell.config.messages import as_user_errors
from nextbell.config.overrides import OPERATIONAL, job_folder, quoted
from nextbell.core.errors import UserError

Config = dict[str, Any]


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

    Attributes:
        loader: Hydra's loader of the built-in options and of those.
    """

    def __init__(self, config_dir: Path | None = None) -> None:
        if config_dir:
            _refuse_shadows(config_dir)
        self.config_dir = config_dir and config_dir.resolve()
        self.loader = Loader([conf_dir(), *filter(None, [self.config_dir])])
        OmegaConf.register_new_resolver("job_folder", job_folder, replace=True)

    def compose(self, overrides: Sequence[str], sweep: bool = False) -> DictConfig:
        """The configuration of one run, with Hydra's own node under `hydra`.

        Args:
            overrides: As on the command line. File names and tickers need no quotes of Hydra's.
            sweep: Whether an override may give several values. Such keys keep their defaults here.
        """
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        with as_user_errors():
            lines = [quoted(override) for override in overrides]
            check_choices(lines, [path.name for path in conf_dir().iterdir() if path.is_dir()])
            cfg = self.loader.load_configuration("config", lines, mode)
            cfg.hydra.mode = cfg.hydra.mode or mode
        return cfg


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
            own = OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"])
            config: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
    finally:
        hydra_config.cfg = outer
    check_config(config)
    return config


def arm_of(cfg: DictConfig) -> str:
    """A digest of the unresolved configuration less its seed, which stages read by reference."""
    plain: Any = OmegaConf.to_container(cfg)
    kept = {
        key: value for key, value in plain.items() if key not in (*OPERATIONAL, "seed", "hydra")
    }
    return hashlib.sha256(json.dumps(kept, sort_keys=True, default=str).encode()).hexdigest()[:16]


def find_own_code(*folders: Path | None) -> None:
    """Let a `_target_` name a file in `folders`: beside the user, or beside their own options."""
    for folder in folders:
        if folder and str(folder.resolve()) not in sys.path:
            sys.path.append(str(folder.resolve()))


def _refuse_shadows(config_dir: Path) -> None:
    """Hydra would silently use the built-in file of the same name."""
    if not config_dir.is_dir():
        raise UserError(f"--config-dir {config_dir} is not a folder.")
    for path in sorted(config_dir.rglob("*.yaml")):
        built_in = conf_dir() / path.relative_to(config_dir)
        if built_in.exists() and not built_in.samefile(path):
            raise UserError(
                f"{path} has the name of a built-in option, which would win. Rename it."
            )
