"""`hydra/sweeper=optuna`: a sweep's overrides as the space of a search."""

import json
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.api.job import Job
from nextbell.core.class_names import TARGET
from nextbell.core.config_tree import leaves
from nextbell.core.errors import UserError
from nextbell.experiment.config import idle
from nextbell.experiment.config.checks import check_sweeper_key
from nextbell.experiment.config.compose import Composer, task_overrides
from nextbell.experiment.config.hydra_internals import combinations
from nextbell.experiment.config.messages import as_user_errors, unknown_key
from nextbell.experiment.config.overrides import key_of
from nextbell.experiment.config.settings import Settings, is_within
from nextbell.tuning.keys import PLAIN, label

# Hydra's usual names, and the tuner's.
TUNER_KEYS = {"n_trials": "trials", "n_jobs": "batch"}
# A tuner's key with its value, and not a part of a file's name such as my_tuner.csv.
TUNER_SETTING = re.compile(r"(?<!\S)tuner\.(trials|batch|sampler|validation|prune|seed)(?==)")
REPEATED = ("dataset", "seed")  # The best of these would be luck, so they are never searched.
MOST_JOBS = 10_000
MOST_STEPS = 10**15  # Beyond this, double precision does not tell two steps apart.


@dataclass(frozen=True)
class SearchCommand:
    """What a command asks a search to do.

    Attributes:
        cfg: The sweep's configuration, with Hydra's own node.
        composer: What composed it.
        fixed: The overrides that all trials share.
        searched: Those that give several values, by key.
        repeated: Those that give several datasets or seeds. Each trial runs on all of them.
    """

    cfg: DictConfig
    composer: Composer
    fixed: list[str]
    searched: dict[str, Override]
    repeated: list[Override]

    @classmethod
    def of(cls, cfg: DictConfig, composer: Composer, given: Sequence[Override]) -> "SearchCommand":
        """Sort the `given` overrides. Of two for one key, the later holds."""
        by_key = {one.get_key_element().lstrip("+"): one for one in given}
        swept = {key: one for key, one in by_key.items() if one.is_sweep_override()}
        searched = {key: one for key, one in swept.items() if not is_within(key, REPEATED)}
        repeated = [one for key, one in swept.items() if key not in searched]
        for one in repeated:
            if one.is_interval_sweep():
                raise UserError(
                    f"{one.input_line} cannot be searched. List its values, as in seed=0,1,2, and "
                    "each trial runs on all of them."
                )
        check_grid_size(repeated)
        fixed = [str(one.input_line) for key, one in by_key.items() if key not in swept]
        return cls(cfg, composer, fixed, searched, repeated)

    def as_tuners(self) -> list[DictConfig]:
        """For each dataset and seed, the same search by a tuner. So it is checked and built."""
        with as_user_errors():
            space = {key: _values(one) for key, one in self.searched.items()}
            first = {key: _first(values) for key, values in space.items() if self._is_new(key)}
            configs = self.compose(first)
            if any("space" in cfg.tuner for cfg in configs):
                raise UserError("hydra/sweeper=optuna takes the place of a tuner. Add tuner=none.")
            sweeper: Any = OmegaConf.to_container(self.cfg.hydra.sweeper, resolve=True)
            for key in sweeper:
                check_sweeper_key(key)
            tuner = {TUNER_KEYS.get(key, key): v for key, v in sweeper.items() if key != "params"}
            for cfg in configs:
                with open_dict(cfg):
                    cfg.tuner = tuner | {"space": space or None}
        return configs

    def check(self, as_tuners: Sequence[DictConfig]) -> None:
        """Refuse a typed or a searched key that no option has."""
        config, *_ = (Job(cfg, self.composer).config for cfg in as_tuners)
        idle.refuse_lacking(as_tuners)
        configs = [config | one["stages"] for one in config["tuner"].get("variants", [PLAIN])]
        known = {key for one in configs for key, _ in leaves(one)}
        for key in self.searched:
            if key not in known and not (self.composer.is_group(key) or self._is_of_class(key)):
                raise UserError(unknown_key(key, known=known))

    def compose(self, values: Mapping[str, Any]) -> list[DictConfig]:
        """For each dataset and seed, the configuration of the run with a trial's `values`."""
        lines = self.overrides(values)
        with as_user_errors():
            configs = [
                self.composer.loader.load_sweep_config(self.cfg, [*case, *lines])
                for case in combinations(self.repeated)
            ]
        # As in a grid, a key applies to the datasets that have it.
        lacking = [set(Settings.of(cfg).lacking) for cfg in configs]
        everywhere = set.intersection(*lacking)
        distinct = {}
        for cfg, own in zip(configs, lacking, strict=True):
            case = self.composer.without(cfg, self.cfg, own - everywhere)
            distinct[tuple(task_overrides(case))] = case
        return list(distinct.values())

    def case_of(self, cfg: DictConfig) -> list[str]:
        """The overrides that tell one of those configurations from the others."""
        keys = [key_of(str(one.input_line)) for one in self.repeated]
        return [line for line in task_overrides(cfg) if key_of(line) in keys]

    def with_winner(self, folder: Path) -> str:
        """The command that runs the winner of this search, whose folder is `folder`."""
        lines = [*self.fixed, *(str(one.input_line) for one in self.repeated)]
        lines = [line for line in lines if key_of(line) != "tuned"]  # The winner carries those on.
        words = ["nextbell", "train"]
        if self.repeated:
            words.append("-m")
        if self.composer.config_dir:
            words += ["--config-dir", _as_typed(self.composer.config_dir)]
        if self.composer.primary:
            file = self.composer.primary.file
            words += ["--config-path", _as_typed(file.parent), "--config-name", file.stem]
        return shlex.join([*words, *lines, f"tuned={_as_typed(folder)}"])

    def overrides(self, values: Mapping[str, Any]) -> list[str]:
        """The overrides that a trial's runs share."""
        lines = list(self.fixed)
        for key, value in values.items():
            if self.composer.is_group(key):
                lines.append(f"{self.searched[key].get_key_element()}={label(value)}")
            else:
                lines.append(f"++{key}={json.dumps(value, ensure_ascii=False)}")
        return lines

    def _is_new(self, key: str) -> bool:
        """Whether a searched key needs a first value: a group does, and a key that is added."""
        is_added = self.searched[key].get_key_element()[0] == "+"
        return self.composer.is_group(key) or (is_added and not self._is_of_class(key))

    def _is_of_class(self, key: str) -> bool:
        """Whether `key` is a searched `_target_`, or an argument that only some of those take."""
        return f"{key.rpartition('.')[0]}.{TARGET}" in self.searched


def _as_typed(path: Path) -> str:
    """A path from the current folder, if it lies within it."""
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return str(path)


def in_sweepers_words(error: UserError) -> UserError:
    """A tuner's message, with the keys that the user of the sweeper has typed."""
    text = str(error).replace("Set tuner.space, or use tuner=none", "Give one, as in window=5,20")
    names = {tuners: ours for ours, tuners in TUNER_KEYS.items()}
    return UserError(TUNER_SETTING.sub(lambda m: f"hydra.sweeper.{names.get(m[1], m[1])}", text))


def check_grid_size(given: Sequence[Override]) -> None:
    """Refuse a sweep of more than `MOST_JOBS` jobs, without listing them."""
    jobs = 1
    for override in given:
        sweep = override.value()
        if isinstance(sweep, RangeSweep):
            jobs *= _length(sweep, str(override.input_line))
        elif override.is_choice_sweep():
            jobs *= len(list(override.sweep_string_iterator()))
    if jobs > MOST_JOBS:
        raise UserError(
            f"These values make {jobs:,} jobs, and a sweep takes at most {MOST_JOBS:,}. Give "
            "fewer, or search among them with hydra/sweeper=optuna."
        )


def _length(sweep: RangeSweep, line: str) -> int:
    """How many values a `range` has. As in Python, its stop is not one of them."""
    start, stop, step = (Decimal(str(end)) for end in (sweep.start, sweep.stop, sweep.step))
    if not step or not all(number.is_finite() for number in (start, stop, step)):
        raise UserError(f"{line} never ends. Give it finite ends, and a step other than 0.")
    length = math.ceil((stop - start) / step)
    if length < 1:
        raise UserError(f"{line} is empty.")
    if length > MOST_STEPS:
        raise UserError(
            f"{line} has more than {MOST_STEPS:.0e} values. Search an interval instead."
        )
    return length


def _first(entry: Any) -> Any:
    """The first choice, or the lower end, of an entry of a search space."""
    return entry[0] if isinstance(entry, list) else entry["low"]


def _values(override: Override) -> Any:
    """Hydra's `choice`, `glob`, `range` or `interval` as an entry of a search space."""
    sweep: Any = override.value()
    scale = {"log": True} if "log" in getattr(sweep, "tags", ()) else {}
    if isinstance(sweep, IntervalSweep):
        return {"low": sweep.start, "high": sweep.end} | scale
    if isinstance(sweep, RangeSweep):
        kind = int if isinstance(sweep.range(), range) else float
        first = Decimal(str(sweep.start))
        last = first + Decimal(str(sweep.step)) * (_length(sweep, str(override.input_line)) - 1)
        low, high = sorted([kind(first), kind(last)])
        return {"low": low, "high": high, "step": kind(abs(sweep.step))} | scale
    parser = OverridesParser.create()
    values = [parser.parse_override(f"key={v}").value() for v in override.sweep_string_iterator()]
    if not values:
        raise UserError(f"{override.input_line} is empty.")
    if any(isinstance(value, dict) for value in values):
        raise UserError(f"{override.input_line} has tables among its values. Make each an option.")
    return values
