"""All that nextbell takes from Hydra's private modules, which is why Hydra is held below 1.4.

Hydra's two front doors will not do. `hydra.main` reads sys.argv, writes before a command is
checked, and fails on Python 3.14. `hydra.initialize` refuses to run in a user's own Hydra program.
"""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.bash_completion import BashCompletion
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.types import HydraContext
from omegaconf import DictConfig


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

    def _parse_overrides_and_create_caching_repo(self, *args: Any, **kwargs: Any) -> Any:
        overrides, repo = super()._parse_overrides_and_create_caching_repo(*args, **kwargs)
        source: Any = repo.delegate
        source.load_config = partial(self._file, source.load_config)
        return overrides, repo

    def _file(self, load: Callable[[str], Any], config_path: str) -> Any:
        return self._once(config_path, partial(load, config_path))

    def _compose_config_from_defaults_list(self, defaults: Any, repo: Any) -> Any:
        merge = partial(super()._compose_config_from_defaults_list, defaults, repo)
        return self._once(tuple((one.config_path, one.package) for one in defaults), merge)

    def _once(self, key: object, compute: Callable[[], Any]) -> Any:
        """Each caller gets a copy, since Hydra changes what it is given."""
        if key in self._kept:
            return pickle.loads(self._kept[key])
        self._kept[key] = pickle.dumps(result := compute())
        return result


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
