"""`hydra/sweeper=optuna`: a sweep's overrides as the space of a search."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.api.job import Job
from nextbell.core.config_tree import leaves
from nextbell.core.errors import UserError
from nextbell.experiment.config import idle
from nextbell.experiment.config.checks import check_sweeper_key
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.messages import as_user_errors, unknown_key
from nextbell.tuning.keys import PLAIN, label

# Hydra's usual names, and the tuner's.
TUNER_KEYS = {"n_trials": "trials", "n_jobs": "batch"}
# A tuner's key with its value, and not a part of a file's name such as my_tuner.csv.
TUNER_SETTING = re.compile(r"(?<!\S)tuner\.(trials|batch|sampler|validation|prune|seed)(?==)")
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
    """

    cfg: DictConfig
    composer: Composer
    fixed: list[str]
    searched: dict[str, Override]

    @classmethod
    def of(cls, cfg: DictConfig, composer: Composer, given: Sequence[Override]) -> "SearchCommand":
        """Sort the `given` overrides. Of two for one key, the later holds."""
        by_key = {one.get_key_element().lstrip("+"): one for one in given}
        searched = {key: one for key, one in by_key.items() if one.is_sweep_override()}
        if "seed" in searched:
            raise UserError(
                "seed cannot be searched: its winner would be luck. Search with one seed, and then "
                "run the values of best.yaml as a grid over seeds."
            )
        fixed = [str(one.input_line) for key, one in by_key.items() if key not in searched]
        return cls(cfg, composer, fixed, searched)

    def as_tuner(self) -> DictConfig:
        """The configuration of the same search by a tuner, which is how it is checked and built."""
        with as_user_errors():
            space = {key: _values(one) for key, one in self.searched.items()}
            # A key that is to be added needs a first value, and so does each group.
            first = {
                key: _first(values)
                for key, values in space.items()
                if self.composer.is_group(key) or self.searched[key].get_key_element()[0] == "+"
            }
            cfg = self.compose(first)
            if "space" in cfg.tuner:
                raise UserError("hydra/sweeper=optuna takes the place of a tuner. Add tuner=none.")
            sweeper: Any = OmegaConf.to_container(self.cfg.hydra.sweeper, resolve=True)
            for key in sweeper:
                check_sweeper_key(key)
            tuner = {TUNER_KEYS.get(key, key): v for key, v in sweeper.items() if key != "params"}
            with open_dict(cfg):
                cfg.tuner = tuner | {"space": space or None}
        return cfg

    def check(self, as_tuner: DictConfig) -> None:
        """Refuse a typed or a searched key that no option has."""
        config = Job(as_tuner, self.composer).config
        idle.refuse_lacking([as_tuner])
        configs = [config | one["stages"] for one in config["tuner"].get("variants", [PLAIN])]
        known = {key for one in configs for key, _ in leaves(one)}
        for key in self.searched:
            if key not in known and not self.composer.is_group(key):
                raise UserError(unknown_key(key))

    def compose(self, values: Mapping[str, Any]) -> DictConfig:
        """The configuration of the single run with a trial's `values`."""
        with as_user_errors():
            return self.composer.loader.load_sweep_config(self.cfg, self.overrides(values))

    def overrides(self, values: Mapping[str, Any]) -> list[str]:
        """The overrides of that run."""
        lines = list(self.fixed)
        for key, value in values.items():
            if self.composer.is_group(key):
                lines.append(f"{self.searched[key].get_key_element()}={label(value)}")
            else:
                lines.append(f"++{key}={json.dumps(value, ensure_ascii=False)}")
        return lines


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
