"""Composing a run's configuration from conf/, the user's own options and the overrides.

`compose` gives Hydra's `DictConfig`, called `cfg`, whose references such as `${seed}` are still
open. `settle` turns that into checked, plain values, called `config`, from which `build` makes
the objects. Nothing here imports a numerical library.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.core.config_tree import value_at
from nextbell.core.errors import UserError
from nextbell.experiment.config import idle
from nextbell.experiment.config.checks import SETTINGS, check_choices, check_sweeper_overrides
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import OPERATIONAL, job_folder, key_of, quoted
from nextbell.experiment.config.precedence import LayeredLoader
from nextbell.experiment.config.settings import Settings, unresolved
from nextbell.experiment.config.variants import composed_variants, settled
from nextbell.experiment.config.yaml_files import BUILT_IN

Config = dict[str, Any]  # A settled configuration: plain values, with every reference filled in.
PRIMARY = "primary"  # Hydra's name for a `Primary`.


def conf_dir() -> Path:
    """The built-in options: inside an installed package, and otherwise in the checkout."""
    package = Path(__file__).resolve().parents[2]
    packaged = package / "conf"
    return packaged if (packaged / "config.yaml").is_file() else package.parents[1] / "conf"


def groups() -> list[str]:
    """The names of the built-in groups, which are the folders of conf/."""
    return [path.name for path in conf_dir().iterdir() if path.is_dir()]


def options(group: str) -> list[str]:
    """The names of a group's built-in options, such as `lstm` in the group `model`."""
    return sorted(path.stem for path in (conf_dir() / group).glob("*.yaml"))


@dataclass(frozen=True)
class Primary:
    """A YAML file that `--config-name` puts in the place of `conf/config.yaml`.

    Attributes:
        file: Where it is.
        content: What it holds, with the defaults list that Hydra is to read.
    """

    file: Path
    content: dict[str, Any]

    @property
    def of_a_run(self) -> bool:
        """Whether a run has stored it."""
        return self.file.parent.name == ".hydra"

    def stored(self) -> str:
        """Hand it to Hydra, and return its name there. Its own may be that of the built-in file."""
        ConfigStore.instance().store(PRIMARY, OmegaConf.create(self.content))
        return PRIMARY

    def restore_labels(self, cfg: DictConfig) -> None:
        """Give the repeat of a run the options and the overrides by which that run is known."""
        if not self.of_a_run:
            return
        settings = Settings.of(cfg)
        settings.written = []  # The file has every key, and does not tell the user's apart.
        settings.store(cfg)
        path = self.file.with_name("hydra.yaml")
        if not path.is_file():
            return
        earlier = OmegaConf.to_container(OmegaConf.load(path))
        if not settings.tuned:
            stored = value_at(earlier, "hydra.runtime.settings", {})
            tuning = {key: value for key, value in stored.items() if key.startswith("tuned")}
            replace(settings, **tuning).store(cfg)
        cfg.hydra.runtime.choices = value_at(earlier, "hydra.runtime.choices", {})
        typed_now = task_overrides(cfg)
        changed = set(map(key_of, typed_now))
        typed_then = value_at(earlier, "hydra.overrides.task", [])
        unchanged = [line for line in typed_then if key_of(line) not in changed]
        cfg.hydra.overrides.task = [*unchanged, *typed_now]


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
        self.primary = primary
        self.name = BUILT_IN
        folders = [conf_dir(), self.config_dir]
        if primary:
            self.name = primary.stored()
            folders.append(primary.file.parent)
        self.loader = LayeredLoader(list(filter(None, folders)))
        OmegaConf.register_new_resolver("job_folder", job_folder, replace=True)

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """The configuration of one run, with Hydra's own node under `hydra`.

        Args:
            overrides: As on the command line. File names and tickers need no quotes of Hydra's.
        """
        with as_user_errors():
            cfg = self.loader.load_configuration(self.name, _checked(overrides), RunMode.RUN)
            cfg.hydra.mode = cfg.hydra.mode or RunMode.RUN
        self.complete(cfg)
        idle.refuse_lacking([cfg])
        idle.note_sweep_keys(cfg)
        if self.primary:
            self.primary.restore_labels(cfg)
        return cfg

    def compose_sweep(self, overrides: Sequence[str]) -> DictConfig:
        """The configuration of a sweep itself, whose overrides may give several values.

        A swept group has its first option, and any other swept key its default.
        """
        with as_user_errors():
            lines = _checked(overrides)
            # A key such as model.estimator.C is there only once one of the swept options is.
            firsts = [self._first_option(line) for line in lines]
            cfg = self.loader.load_configuration(self.name, firsts, RunMode.MULTIRUN)
            cfg.hydra.mode = cfg.hydra.mode or RunMode.MULTIRUN
            as_typed = dict(zip(firsts, lines, strict=True))
            cfg.hydra.overrides.task = [as_typed[line] for line in task_overrides(cfg)]
        return cfg

    def jobs(self, sweep: DictConfig, overrides: Sequence[list[str]]) -> list[DictConfig]:
        """The configuration of each job of a grid, from the sweep's own and each job's overrides.

        A typed key applies to the jobs that have it, and is refused if none has. Jobs that then
        have the same overrides are one job.
        """
        configs = [self._job(sweep, lines, overrides) for lines in overrides]
        for cfg in configs:
            if Settings.of(cfg).lacking and "space" in (cfg.get("tuner") or ()):
                self.complete(cfg)  # An option that its tuner tries may have the key.
        idle.refuse_lacking(configs)
        unplaced = [set(Settings.of(cfg).unplaced) for cfg in configs]
        new_everywhere = set.intersection(*unplaced)
        jobs = {}
        for cfg, own in zip(configs, unplaced, strict=True):
            job = self.without(cfg, sweep, {*Settings.of(cfg).lacking, *own - new_everywhere})
            jobs[tuple(task_overrides(job))] = job
        return list(jobs.values())

    def _job(self, sweep: DictConfig, lines: list[str], every: Sequence[list[str]]) -> DictConfig:
        """One of `every` job of a grid. A mistake is named with the values that only it has."""
        try:
            with as_user_errors():
                return self.loader.load_sweep_config(sweep, lines)
        except UserError as error:
            own = " ".join(line for line in lines if any(line not in other for other in every))
            if own in str(error):
                raise
            raise UserError(f"In the job {own}: {error}") from error

    def without(self, cfg: DictConfig, sweep: DictConfig, keys: Collection[str]) -> DictConfig:
        """The configuration of a sweep's job, less its overrides of these keys."""
        if not keys:
            return cfg
        lines = [line for line in task_overrides(cfg) if key_of(line) not in keys]
        with as_user_errors():
            return self.loader.load_sweep_config(sweep, lines)

    def complete(self, cfg: DictConfig) -> None:
        """Do to a run's configuration what Hydra cannot: compose variants, and find idle keys."""
        settings = Settings.of(cfg)
        with as_user_errors():
            idle.drop_keys_of_absent_stages(cfg, settings)
            if OmegaConf.is_dict(cfg.get("tuner")) and "variants" not in cfg.tuner:
                idle.narrow_search(cfg, settings)
                self._add_variants(cfg, settings)
            idle.note_unread_keys(cfg, settings, self._own_text)
        settings.store(cfg)

    def own_options(self) -> list[Path]:
        """The YAML files in the user's folder that are options of nextbell's groups."""
        if not self.config_dir:
            return []
        return [path for group in groups() for path in self.config_dir.glob(f"{group}/**/*.yaml")]

    def _own_text(self) -> str:
        return "".join(path.read_text("utf-8") for path in self.own_options())

    def _add_variants(self, cfg: DictConfig, settings: Settings) -> None:
        """Compose each combination of the options that the tuner searches."""

        def variant(choices: list[str]) -> Config:
            one = self.loader.load_sweep_config(cfg, [*task_overrides(cfg), *choices])
            own = Settings.of(one)
            idle.drop_keys_of_absent_stages(one, own)
            settings.lacking = [key for key in settings.lacking if key in own.lacking]
            settings.files |= own.files
            return unresolved(one)

        if not OmegaConf.is_dict(cfg.tuner.get("space")):
            return
        space: Any = OmegaConf.to_container(cfg.tuner.space, resolve=True)
        variants = composed_variants(space, self.is_group, variant)
        if variants:
            with open_dict(cfg):
                for key, node in variants[0]["config"].items():  # No other option need be built.
                    cfg[key] = node
                cfg.tuner.variants = variants

    def is_group(self, key: str) -> bool:
        """Whether an override of `key` chooses an option."""
        return key not in SETTINGS and bool(self.loader.get_group_options(key.partition("@")[0]))

    def _first_option(self, line: str) -> str:
        (override,) = OverridesParser.create(self.loader).parse_overrides([line])
        swept = override.is_choice_sweep() and not override.is_hydra_override()
        if swept and self.is_group(override.key_or_group):
            for option in override.sweep_string_iterator():
                return f"{override.get_key_element()}={option}"
        return line


def compose(overrides: Sequence[str], config_dir: Path | None = None) -> DictConfig:
    """The configuration of one run, from overrides as on the command line and a user's options.

    Example:
        >>> settle(compose(["model=ridge", "window=5"]))["window"]
        5
    """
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
            return settled(unresolved(cfg))
    finally:
        hydra_config.cfg = outer


def arm_of(cfg: DictConfig) -> str:
    """A digest of the unresolved configuration less its seed, which stages read by reference."""
    left_out = (*OPERATIONAL, "seed", "tuned")
    kept = {key: value for key, value in unresolved(cfg).items() if key not in left_out}
    return hashlib.sha256(json.dumps(kept, sort_keys=True, default=str).encode()).hexdigest()[:16]


def task_overrides(cfg: DictConfig) -> list[str]:
    """The overrides that `cfg` was composed with, but for those of Hydra's own node."""
    lines: Any = OmegaConf.to_container(cfg.hydra.overrides.task)
    return list(lines)


def _checked(overrides: Sequence[str]) -> list[str]:
    lines = [quoted(override) for override in overrides]
    check_sweeper_overrides(lines)
    check_choices(lines, groups())
    return lines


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
