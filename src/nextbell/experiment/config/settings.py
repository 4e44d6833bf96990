"""What a user has set for one run, and which of it did not reach the configuration."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf, open_dict, read_write

NODE = "settings"  # Under hydra.runtime, which travels with a job to any launcher's worker.


@dataclass
class Settings:
    """The record that composing a configuration leaves. A setting is named by its dotted key.

    Attributes:
        typed: Those of the command line.
        written: Those of an experiment, an arm or the user's own starting file.
        by_arm: Those of the arm, which win over all others.
        idle: Those that changed nothing, each with the reason as a clause.
        lacking: The typed keys that this configuration does not have. They were not applied.
        unplaced: The keys typed with a + whose table this configuration did not have.
        files: A digest of each YAML file of the user's that was read, by its name.
        tuned: The values that it took from the winner of a search, with `tuned=`, by key.
        tuned_trials: How many trials that search had; 0 if it was one for another model.
        tuned_through: The date of the last bar that the search saw, in ISO form.
    """

    typed: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    by_arm: list[str] = field(default_factory=list)
    idle: dict[str, str] = field(default_factory=dict)
    lacking: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)
    tuned_trials: int = 0
    tuned_through: str = ""

    @classmethod
    def of(cls, cfg: DictConfig) -> Self:
        """The record that a composed configuration carries."""
        stored: Any = OmegaConf.to_container(cfg.hydra.runtime[NODE])
        return cls(**stored)

    def store(self, cfg: DictConfig) -> None:
        """Let `cfg` carry this record."""
        with read_write(cfg.hydra.runtime), open_dict(cfg.hydra.runtime):
            cfg.hydra.runtime[NODE] = asdict(self)

    def forget(self, key: str) -> None:
        """Record that `key` went with the class that took it. If it was typed, it is `lacking`."""
        self.tuned.pop(key, None)
        if key in self.written:
            self.written.remove(key)
        if key in self.typed and key not in self.lacking:
            self.lacking.append(key)

    @property
    def asked(self) -> list[str]:
        """All the settings that are not defaults."""
        return list(dict.fromkeys([*self.typed, *self.written]))


def unresolved(cfg: DictConfig) -> dict[str, Any]:
    """A configuration as plain values, without Hydra's node, and with references as written."""
    plain = {}
    for key, node in cfg.items_ex(resolve=False):
        if key != "hydra":
            plain[str(key)] = OmegaConf.to_container(node) if OmegaConf.is_config(node) else node
    return plain


def place_of(key: str) -> str:
    """Where a key or a group puts its value: `model@model.member` puts it in `model.member`."""
    group, _, package = key.partition("@")
    return package or group.replace("/", ".")


def is_within(key: str, outer_keys: Iterable[str]) -> bool:
    """Whether `key` is one of `outer_keys`, or lies in the table of one."""
    return any(f"{place_of(key)}.".startswith(f"{place_of(outer)}.") for outer in outer_keys)


def refers_to(text: str, key: str) -> bool:
    """Whether a configuration, written out as `text`, reads `key` or a table that holds it.

    Example:
        >>> refers_to("units: ${oc.select:budget.units,64}", "budget.units")
        True
    """
    names = re.findall(r"[\w.]+", " ".join(re.findall(r"\$\{([^{}]*)", text)))
    paths = [name.strip(".") for name in names]
    return is_within(key, paths) or any(is_within(path, [key]) for path in paths)
