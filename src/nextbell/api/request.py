"""What a caller asks for: overrides, their own options, and perhaps a table of prices."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from nextbell import api
from nextbell.api import repeating
from nextbell.core.errors import UserError
from nextbell.core.own_code import find_own_code
from nextbell.experiment.config.compose import Composer, Config, settle

if TYPE_CHECKING:
    import pandas as pd

Folder = str | PathLike[str]


@dataclass(frozen=True)
class Request:
    """One run's configuration, before anything is built.

    Attributes:
        cfg: As Hydra composed it, with Hydra's own node.
        composer: What composed it.
        prices: The table that takes the place of the dataset's source.
    """

    cfg: DictConfig
    composer: Composer
    prices: "pd.DataFrame | None" = None

    @classmethod
    def of(
        cls,
        overrides: Sequence[str],
        composer: Composer,
        prices: "pd.DataFrame | pd.Series | None" = None,
        name: str | None = None,
    ) -> "Request":
        """Compose `overrides`, with the dataset that reads `prices` if they are given."""
        if name and prices is None:
            raise UserError("name= goes with prices=. For a dataset, set dataset.name.")
        if prices is None:
            return cls(composer.compose(overrides), composer)
        frame = api.frames.as_frame(prices)
        overrides = api.frames.dataset_overrides(frame, overrides, name)
        return cls(composer.compose(overrides), composer, frame)

    def settled(self) -> Config:
        """The configuration as plain, checked values."""
        self.composer.complete(self.cfg)  # A sweep's job was composed by Hydra alone.
        return settle(self.cfg)

    def job(self, read: dict[str, Any] | None = None) -> "api.job.Job":
        """Check the configuration, read the data and build the stages, each slower than the last.

        Args:
            read: The datasets that earlier requests have read. This one's is added.
        """
        config, read = self.settled(), {} if read is None else read
        source = json.dumps([config["dataset"], config["issued"], config["data_dir"]], default=str)
        if source not in read:
            read[source] = api.frames.universe_of(config, self.prices)
        universe = api.frames.with_benchmark(read[source], config, self.prices)
        return api.job.Job.of(self, config, universe)

    def stored_files(self) -> dict[str, bytes]:
        """Hydra's files, the user's own and the command, by their paths within a run's folder."""
        own = [str(key) for key in self.cfg if key != "hydra"]
        nodes = {
            "config": OmegaConf.masked_copy(self.cfg, own),
            "hydra": OmegaConf.masked_copy(self.cfg, ["hydra"]),
            "overrides": self.cfg.hydra.overrides.task,
        }
        files = {f".hydra/{k}.yaml": OmegaConf.to_yaml(node).encode() for k, node in nodes.items()}
        if self.prices is None:  # A table cannot be named on the command line.
            files[repeating.COMMAND] = repeating.command(
                self.cfg.hydra.overrides.task, self.composer
            )
        return files | repeating.own_files([self.cfg], self.composer)


def composer_for(
    config_dir: Folder | None = None, config_path: Path | None = None, name: str | None = None
) -> Composer:
    """The composer of one command. From now on, the user's own code can be named."""
    folder = Path(config_dir).expanduser() if config_dir else None
    primary = repeating.primary_of(config_path or (folder if name else None), name)
    if primary and not primary.of_a_run:
        folder = folder or config_path
    find_own_code(Path.cwd(), folder)
    return Composer(folder, primary)
