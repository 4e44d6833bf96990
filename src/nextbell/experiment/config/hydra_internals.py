"""All that nextbell takes from Hydra's private modules, which is why Hydra is held below 1.4.

Hydra's two front doors will not do. `hydra.main` reads sys.argv, writes before a command is
checked, and fails on Python 3.14. `hydra.initialize` refuses to run in a user's own Hydra program.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.core_plugins.bash_completion import BashCompletion
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.defaults_list import Overrides, _create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.default_element import GroupDefault
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.errors import ConfigCompositionException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from nextbell.experiment.config.yaml_files import WHOLE_RUN_GROUPS, choices_in, nested

GLOBAL = "_global_"  # Hydra's name for the top level of a configuration.


@dataclass(frozen=True)
class File:
    """One YAML file of a composition.

    Attributes:
        path: Its name, such as `model/lstm`.
        values: What it sets, from the top level down, with its references as they are written.
        is_global: Whether its keys are those of the top level, and not of one group.
        overrides: The groups whose option it replaces, each with its option or options.
        is_users: Whether it is no built-in file.
        text: Its content, without comments, wherever it is placed.
    """

    path: str
    values: dict[str, Any]
    is_global: bool
    overrides: dict[str, Any]
    is_users: bool
    text: str

    @property
    def group(self) -> str:
        """The group of which it is an option."""
        return self.path.partition("/")[0]

    @property
    def option(self) -> str:
        """Its name in that group."""
        return self.path.partition("/")[2]


class Loader(ConfigLoaderImpl):
    """Hydra's loader, for one command. It parses each file once, and merges each set of them once.

    Args:
        folders: Of YAML options. Where two have a file of one name, the first wins.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(folders[0]))
        schema = search_path.get_path().pop()  # Hydra needs it to stay last.
        for folder in folders[1:]:
            search_path.append("command-line", f"file://{folder}")
        search_path.get_path().append(schema)
        super().__init__(search_path)
        self._kept: dict[object, bytes] = {}
        self._listed: dict[str, Any] = {}

    def files(self, name: str, overrides: list[str], without: str = "") -> list[File]:
        """The files that these choices of options compose, in the order in which they are merged.

        Args:
            name: The primary configuration.
            overrides: Those that choose options. One for a group that is not there is ignored.
            without: A group to leave out.
        """
        lines = [line for line in overrides if not line.startswith("hydra.sweep.")]
        if without:
            lines = [*(line for line in lines if not line.startswith(f"{without}=")), f"~{without}"]
        files: list[File] = self._once((name, *lines), partial(self._list_files, name, lines))
        return files

    def _list_files(self, name: str, lines: list[str]) -> list[File]:
        parsed, repo = self._parse_overrides_and_create_caching_repo(name, lines)
        repo.cache = self._listed  # Listing changes no file, so all listings can share them.
        defaults, _ = _create_defaults_list(repo, name, Overrides(repo, parsed), True, True)
        return [
            self._once(("file", one.config_path, one.package), partial(self._described, one, repo))
            for one in defaults
            if not str(one.config_path).startswith("hydra/")
        ]

    def _described(self, default: Any, repo: Any) -> File:
        loaded = repo.load_config(default.config_path)
        entries = [one for one in loaded.defaults_list or [] if isinstance(one, GroupDefault)]
        groups = {
            str(one.group).lstrip("/") + (f"@{one.package}" if one.package else ""): one.value
            for one in entries
            if one.override
        }
        values: Any = OmegaConf.to_container(loaded.config)
        is_users = loaded.provider == "command-line"
        text = repr((values, [(one.group, one.value) for one in entries])) if is_users else ""
        for name in reversed(default.package.split(".") if default.package else []):
            values = {name: values}
        return File(default.config_path, values, not default.package, groups, is_users, text)

    def _parse_overrides_and_create_caching_repo(self, *args: Any, **kwargs: Any) -> Any:
        overrides, repo = super()._parse_overrides_and_create_caching_repo(*args, **kwargs)
        source: Any = repo.delegate
        source.load_config = partial(self._file, source.load_config)
        return overrides, repo

    def _file(self, load: Callable[[str], Any], config_path: str) -> Any:
        return self._once(config_path, lambda: self._as_meant(config_path, load(config_path)))

    def _as_meant(self, path: str, loaded: Any) -> Any:
        """Read a file's dotted keys and plain choices, which Hydra would keep as idle keys."""
        if loaded is None or loaded.provider in ("hydra", "schema"):
            return loaded
        if OmegaConf.get_type(loaded.config) is not dict:
            return loaded
        if path.partition("/")[0] in WHOLE_RUN_GROUPS:
            loaded.header["package"] = loaded.header["package"] or GLOBAL
        written: Any = OmegaConf.to_container(loaded.config)
        choices = {}
        if loaded.header["package"] == GLOBAL or "/" not in path:
            choices = choices_in(written, self.repository.group_exists)
        for key, option in choices.items():
            group, _, package = key.partition("@")
            entry = GroupDefault(package or None, group=f"/{group}", value=option, override=True)
            loaded.defaults_list.append(entry)
        values = nested({key: value for key, value in written.items() if key not in choices})
        if values != written:
            loaded.config = OmegaConf.create(values)
        return loaded

    def _compose_config_from_defaults_list(self, defaults: Any, repo: Any) -> Any:
        merge = partial(super()._compose_config_from_defaults_list, defaults, repo)
        return self._once(tuple((one.config_path, one.package) for one in defaults), merge)

    def _once(self, key: object, compute: Callable[[], Any]) -> Any:
        """Each caller gets a copy, since Hydra changes what it is given."""
        if key in self._kept:
            return pickle.loads(self._kept[key])
        self._kept[key] = pickle.dumps(result := compute())
        return result


def apply_override(override: Override, cfg: DictConfig) -> bool:
    """Set, add or delete one key as Hydra does. Returns False if `cfg` does not have the key."""
    try:
        ConfigLoaderImpl._apply_overrides_to_config([override], cfg)
    except ConfigCompositionException as error:
        lacks_key = str(error).startswith(("Could not override", "Could not delete from config. '"))
        if lacks_key:
            return False
        raise
    return True


def record_overrides(cfg: DictConfig, overrides: Sequence[Override]) -> None:
    """Let Hydra's node list all of a run's overrides, as if Hydra had applied them itself."""
    task = [one for one in overrides if not one.is_hydra_override()]
    cfg.hydra.overrides.task = [one.input_line for one in task]
    cfg.hydra.overrides.hydra = [one.input_line for one in overrides if one not in task]
    style = cfg.hydra.job.config.override_dirname
    cfg.hydra.job.override_dirname = get_overrides_dirname(
        task, style.exclude_keys, style.item_sep, style.kv_sep
    )


def context_of(loader: ConfigLoader, cfg: DictConfig) -> HydraContext:
    """What Hydra's runner and launchers need: the loader, and the callbacks that `cfg` names."""
    return HydraContext(loader, Callbacks(cfg))


def show_info(loader: ConfigLoader, topic: str, name: str, overrides: list[str]) -> None:
    """Print what `--info` does in any Hydra program."""
    Hydra("nextbell", loader).show_info(topic, name, overrides)


def completions(loader: ConfigLoader, name: str, overrides: str) -> list[str]:
    """What may stand for the last of these overrides, which is still being typed."""
    return BashCompletion(loader)._query(name, overrides)


def combinations(overrides: Sequence[Override]) -> list[list[str]]:
    """The overrides of each job of a grid, as Hydra's basic sweeper gives them."""
    # That sweeper cannot write a deletion without a value back as text.
    deletions = [str(one.input_line) for one in overrides if one.is_delete()]
    (jobs,) = BasicSweeper.split_arguments([one for one in overrides if not one.is_delete()], None)
    return [[*job, *deletions] for job in jobs]


def error_of(outcome: JobReturn) -> BaseException | None:
    """What a job raised. Its `return_value` would print a line of Hydra's, and raise it."""
    return None if outcome.status == JobStatus.COMPLETED else outcome._return_value
