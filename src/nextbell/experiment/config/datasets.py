"""Reading a configuration's dataset, which needs none of the slow imports of the stages."""

from pathlib import Path

from nextbell.core.cache import Cache
from nextbell.data.datasets import cached
from nextbell.data.datasets.base import Dataset, default_data_dir
from nextbell.data.universe import Universe
from nextbell.experiment.config.compose import Config
from nextbell.experiment.config.instantiate import build


def data_dir(config: Config) -> Path:
    """The folder that holds prices and side data: the key `data_dir`, or else the default."""
    return Path(str(config["data_dir"] or default_data_dir())).expanduser()


def load_universe(config: Config) -> Universe:
    """The bars of the configuration's `dataset`, on the clock of its `issued`."""
    dataset: Dataset = build(config, "dataset")
    return cached.load(dataset, data_dir(config), config["issued"], Cache(config["cache_dir"]))
