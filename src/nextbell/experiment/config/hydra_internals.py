"""All that nextbell takes from Hydra's private modules, which is why Hydra is held below 1.4.

Hydra's two front doors will not do. `hydra.main` reads sys.argv, writes before a command is
checked, and fails on Python 3.14. `hydra.initialize` refuses to run in a user's own Hydra program.
"""

import copy
import hashlib
import os
import pickle
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.bash_completion import BashCompletion
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.defaults_list import Overrides, _create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.default_element import GroupDefault, ResultDefault
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.errors import ConfigCompositionException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.experiment.config.checks import SETTINGS
from nextbell.experiment.config.yaml_files import (
    BUILT_IN,
    WHOLE_RUN_GROUPS,
    File,
    choices_in,
    nested,
)

GLOBAL = "_global_"  # Hydra's name for the top level of a configuration.
USERS = "command-line"  # Hydra's name for the provider of a user's files.
BUILT_IN_PROVIDERS = {"hydra", "main", "schema"}
OUTPUT_FOLDERS = ("hydra.run.", "hydra.sweep.")  # How the overrides that name them begin.


class Loader(ConfigLoaderImpl):
    """Hydra's loader, for one command. It also tells which files a composition consists of.

    It parses each file once, and composes each choice of options once. The commands of one process
    share that work, unless a folder of the user's or of a plug-in's takes part.

    Args:
        folders: Of YAML options. Where two have a file of one name, the first wins.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(folders[0]))
        schema = search_path.get_path().pop()  # Hydra needs it to stay last.
        for folder in folders[1:]:
            search_path.append(USERS, f"file://{folder}")
        search_path.get_path().append(schema)
        super().__init__(search_path)
        self.repository: _Repository = _Repository(search_path)
        providers = {place.provider for place in search_path.get_path()}
        self._own_memory = _Memory() if providers - BUILT_IN_PROVIDERS else None
        self._file_times = _file_times(folders[0])
        self._last_merged: tuple[File, ...] = ()

    def merged(self, name: str, choices: Sequence[str], run_mode: RunMode) -> DictConfig:
        """Hydra's own composition, in which a later file wins over an earlier one.

        Args:
            name: The primary configuration.
            choices: The overrides that choose options, and those of Hydra's own node.
            run_mode: Whether it is for one run or for a sweep.
        """
        lines = _deciding_files(choices)
        memory = self._memory_for(lines)

        def compose() -> DictConfig:
            composed = ConfigLoaderImpl.load_configuration(self, name, lines, run_mode)
            memory.listings[(name, *lines)] = self._last_merged
            return composed

        cfg: DictConfig = memory.composed.get((name, run_mode, *lines), compose)

        # What may differ between two runs of the same options.
        folders = [line for line in choices if line not in lines]
        self._apply_overrides_to_config(OverridesParser.create().parse_overrides(folders), cfg)
        cfg.hydra.runtime.cwd = str(Path.cwd())
        with open_dict(cfg.hydra):
            for variable in cfg.hydra.job.env_copy:
                cfg.hydra.job.env_set[variable] = os.environ[variable]
        return cfg

    def files(self, name: str, choices: Sequence[str]) -> tuple[File, ...]:
        """The files that `merged` merges, in their order.

        After `merged` this costs nothing, and otherwise a third as much.
        """
        lines = _deciding_files(choices)
        memory = self._memory_for(lines)
        if (name, *lines) not in memory.listings:
            parsed, repo = self._parse_overrides_and_create_caching_repo(name, lines)
            repo.cache = memory.parsed_for_listings  # Listing changes no file, so all share them.
            defaults, _ = _create_defaults_list(repo, name, Overrides(repo, parsed), True, True)
            memory.listings[(name, *lines)] = _described(defaults, repo)
        return memory.listings[(name, *lines)]

    def _memory_for(self, choices: Sequence[str]) -> "_Memory":
        """The memory that holds for these overrides. The repository is given its part of it."""
        if not self._own_memory and any("hydra.searchpath" in line for line in choices):
            self._own_memory = _Memory()
        stored_by_code = repr(ConfigStore.instance().repo)
        memory = self._own_memory or _shared_memory(self._file_times, stored_by_code)
        self.repository.parsed = memory.parsed
        return memory

    def _compose_config_from_defaults_list(self, defaults: Any, repo: Any) -> Any:
        self._last_merged = _described(defaults, repo)
        return super()._compose_config_from_defaults_list(defaults, repo)


class _Copies:
    """Computes each result once. Each caller gets a copy, since Hydra changes what it is given."""

    def __init__(self) -> None:
        self._pickled: dict[Hashable, bytes] = {}

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key in self._pickled:
            return pickle.loads(self._pickled[key])
        result = compute()
        # In a submitit worker, Hydra has run its plug-ins twice, and their classes do not pickle.
        with suppress(pickle.PicklingError):
            self._pickled[key] = pickle.dumps(result)
        return result


@dataclass(frozen=True)
class _Memory:
    """What a loader has worked out.

    Attributes:
        parsed: Each file, by its path.
        parsed_for_listings: The same, for readers that change none.
        composed: The configuration that each list of overrides gives.
        listings: The files that it consists of.
    """

    parsed: _Copies = field(default_factory=_Copies)
    parsed_for_listings: dict[str, Any] = field(default_factory=dict)
    composed: _Copies = field(default_factory=_Copies)
    listings: dict[tuple[str, ...], tuple[File, ...]] = field(default_factory=dict)


@lru_cache(maxsize=8)
def _shared_memory(*state: Hashable) -> _Memory:
    """That of all the loaders which find the options in this state."""
    return _Memory()


def _file_times(folder: Path) -> frozenset[tuple[str, int]]:
    return frozenset((str(path), path.stat().st_mtime_ns) for path in folder.rglob("*.yaml"))


class _Repository(ConfigRepository):
    """Hydra's reader of files. It parses each once, and reads it as `yaml_files` explains."""

    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        self.parsed = _Copies()

    def __deepcopy__(self, memo: object) -> Self:
        # Hydra copies it for each composition, only to give the copy another search path.
        return copy.copy(self)

    def group_exists(self, config_path: str) -> bool:
        # A user's folder may well hold one that is named `tuned` or `report`.
        return config_path not in SETTINGS and super().group_exists(config_path)

    def load_config(self, config_path: str) -> Any:
        return self.parsed.get(config_path, partial(self._as_meant, config_path))

    def _as_meant(self, path: str) -> Any:
        loaded: Any = super().load_config(path)
        if loaded is None or path == BUILT_IN or loaded.provider in ("hydra", "schema"):
            return loaded
        if OmegaConf.get_type(loaded.config) is not dict:
            return loaded
        if path.partition("/")[0] in WHOLE_RUN_GROUPS:
            loaded.header["package"] = loaded.header["package"] or GLOBAL
        written: Any = OmegaConf.to_container(loaded.config)
        choices = {}
        if loaded.header["package"] == GLOBAL or "/" not in path:
            choices = choices_in(written, self.group_exists)
        for key, option in choices.items():
            group, _, package = key.partition("@")
            entry = GroupDefault(package or None, group=f"/{group}", value=option, override=True)
            loaded.defaults_list.append(entry)
        values = nested({key: value for key, value in written.items() if key not in choices})
        if values != written:
            loaded.config = OmegaConf.create(values)
        return loaded


def _deciding_files(choices: Sequence[str]) -> list[str]:
    """Without the output folders, so that runs of the same options share their composition."""
    return [line for line in choices if not line.startswith(OUTPUT_FOLDERS)]


def _described(defaults: Sequence[ResultDefault], repo: Any) -> tuple[File, ...]:
    """The files of Hydra's defaults list, but for Hydra's own."""
    ours = [one for one in defaults if not str(one.config_path).startswith("hydra/")]
    return tuple(_file(one, repo.load_config(one.config_path)) for one in ours)


def _file(default: ResultDefault, loaded: Any) -> File:
    entries = [one for one in loaded.defaults_list or [] if isinstance(one, GroupDefault)]
    overrides = {_group_key(entry): entry.value for entry in entries if entry.override}
    values: Any = OmegaConf.to_container(loaded.config)
    digest = ""
    if loaded.provider == USERS:
        content = repr((values, [(entry.group, entry.value) for entry in entries]))
        digest = hashlib.sha256(content.encode()).hexdigest()
    if default.package:
        for name in reversed(default.package.split(".")):
            values = {name: values}
    return File(str(default.config_path), values, not default.package, overrides, digest)


def _group_key(entry: GroupDefault) -> str:
    """As an override spells it: `model`, or `model@model.member`."""
    group = str(entry.group).lstrip("/")
    return f"{group}@{entry.package}" if entry.package else group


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
