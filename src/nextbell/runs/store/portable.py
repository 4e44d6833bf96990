"""A bundle's configuration, made to work in another folder, machine or release."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from nextbell.core.class_names import TARGET, nodes
from nextbell.core.storable import DataFile, OwnFile, Reach
from nextbell.data.datasets.base import default_data_dir
from nextbell.experiment.config.compose import Config, conf_dir
from nextbell.experiment.config.datasets import data_dir
from nextbell.runs.store.trust import BOOSTERS, reaches_of


def anchored(config: Config) -> Config:
    """A copy with absolute paths to the user's own files, since cron starts in another folder."""
    config = deepcopy(config) | {"tracker": {}, "cache_dir": None}
    folder = data_dir(config)
    config["data_dir"] = None if folder == default_data_dir() else str(folder.absolute())
    for node in nodes(config):
        for reach in _declared_files(str(node.get(TARGET, ""))):
            match reach, node.get(reach.parameter):
                # A benchmark may be a word or a ticker instead.
                case OwnFile(parameter), str(path) if parameter != "benchmark" or _is_file(path):
                    node[parameter] = str(Path(path).expanduser().absolute())
                case OwnFile(parameter), list(paths):
                    node[parameter] = [str(Path(str(p)).expanduser().absolute()) for p in paths]
                case DataFile(parameter), str(path) if path.startswith(("./", "../")):
                    node[parameter] = str(Path(path).absolute())
    return config


def completed(config: Config) -> Config:
    """With the default of each key, and `none` for each group, that nextbell has gained since."""
    shipped = yaml.safe_load((conf_dir() / "config.yaml").read_text("utf-8"))
    groups: Config = {option.parent.name: {} for option in conf_dir().glob("*/none.yaml")}
    groups["portfolio"] = {}
    keys = {
        key: value
        for key, value in shipped.items()
        if key not in ("defaults", "hydra") and "${" not in str(value)
    }
    return groups | keys | config


def on_any_device(tree: Any) -> Any:
    """A copy of a configuration or of fitted state that asks for no GPU, which may not be here."""
    tree = deepcopy(tree)
    for node in nodes(tree):
        # XGBoost has a `device` too, which takes no `auto` and falls back by itself.
        if str(node.get("device")).startswith(("cuda", "mps")) and node.get(TARGET) not in BOOSTERS:
            node["device"] = "auto"
    return tree


def _declared_files(class_name: str) -> tuple[Reach, ...]:
    """A plug-in is not asked, and the usual names stand for its declaration."""
    if class_name.startswith("nextbell."):
        return reaches_of(class_name)
    return OwnFile("path"), OwnFile("attributes"), DataFile("file")


def _is_file(path: str) -> bool:
    return Path(path).expanduser().is_file()
