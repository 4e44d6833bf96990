"""A configuration of the user's to start from, as `--config-path` and `--config-name` name it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.config.settings import Settings

NAME = "primary"


@dataclass(frozen=True)
class Primary:
    """A YAML file that takes the place of `conf/config.yaml`.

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
        ConfigStore.instance().store(NAME, OmegaConf.create(self.content))
        return NAME

    def restore_labels(self, cfg: DictConfig) -> None:
        """Give the repeat of a run the options and the overrides by which that run is known."""
        if not self.of_a_run:
            return
        settings = Settings.of(cfg)
        settings.written = []  # The file has every key, and does not tell the user's apart.
        settings.store(cfg)
        if (path := self.file.with_name("hydra.yaml")).is_file():
            earlier: Any = OmegaConf.to_container(OmegaConf.load(path))
            node, now = earlier.get("hydra", {}), list(cfg.hydra.overrides.task)
            cfg.hydra.runtime.choices = node.get("runtime", {}).get("choices", {})
            typed, changed = node.get("overrides", {}).get("task", []), set(map(key_of, now))
            cfg.hydra.overrides.task = [*(one for one in typed if key_of(one) not in changed), *now]
