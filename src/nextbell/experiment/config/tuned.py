"""`tuned=FOLDER`: the winners of the searches in a folder, and which of their values a run takes.

A tuned value belongs to the options that hold its key: `model.trainer.lr` to the model that was
searched. It goes when the command line or an arm replaces one of them. Only JSON is read here, so
nothing that a folder names is imported.
"""

import csv
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from nextbell.core.class_names import TARGET, key_of
from nextbell.core.config_tree import has_key, leaves, value_at
from nextbell.core.errors import UserError
from nextbell.core.text import shortlist
from nextbell.experiment.config.settings import is_within
from nextbell.tuning.keys import as_tuned, label

KEPT = "winners.yaml"  # A copy of the winners, among the files that repeat a run.
NOT_COMPARED = ("tuner", "tuned")  # A search and the run with its values differ in these anyway.


@dataclass(frozen=True)
class Winner:
    """The best trial of one search, with what it was tuned for.

    Attributes:
        folder: That of the run which tested it, for messages.
        values: By searched key or group.
        options: That run's option of each group.
        overrides: What was typed for that run, by key.
        classes: The value of each of that run's keys that end in `_target_`.
        trials: How many trials chose the values.
        through: The date of the last bar that any trial saw, in ISO form.
        lookahead: The switches under which it was searched.
    """

    folder: str
    values: dict[str, Any]
    options: dict[str, str]
    overrides: dict[str, str]
    classes: dict[str, str]
    trials: int
    through: str
    lookahead: list[str] = field(default_factory=list)

    def owners(self, key: str) -> list[str]:
        """The groups whose options hold `key`. A searched group is among its own."""
        return [group for group in self.options if is_within(key, [group])]

    def choices(self, current: Mapping[str, str], fixed: Collection[str]) -> list[str]:
        """The overrides that choose the options which won, and those that hold a winning value.

        Another experiment than the searched one is another method, and gets only the former.

        Args:
            current: The option of each group without them.
            fixed: The groups whose option a higher layer has chosen.
        """
        replaced = [group for group in fixed if current.get(group) != self.options.get(group)]
        groups = dict.fromkeys(group for key in self.values for group in self.owners(key))
        if current.get("experiment") not in (None, self.options.get("experiment")):
            groups = {group: None for group in groups if group in self.values}
        lines = []
        for group in groups:
            if is_within(group, replaced) or current.get(group) == self.options[group]:
                continue
            if group in self.values:
                lines.append(f"{group}={label(self.values[group])}")
            elif group != "features":
                lines.append(f"{group}={self.options[group]}")
            elif group in self.overrides:  # Its `options` are names of blocks, and not of files.
                lines.append(f"{group}={self.overrides[group]}")
        return lines

    def kept(
        self, plain: Mapping[str, Any], options: Mapping[str, str], higher: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Those of its values that a run takes.

        Args:
            plain: The run's configuration, with all other layers.
            options: Its option of each group.
            higher: The keys and groups that the command line and the arm set, with their values.
        """
        return {
            key: value
            for key, value in self.values.items()
            if self._has_owners(key, options)
            and (key in self.options or self._has_place(key, plain, higher))
        }

    def agreement(self, options: Mapping[str, str], overrides: Mapping[str, str]) -> list[int]:
        """How like a run the searched one was: in its model, its other options, and its keys."""
        same_options = self.options.items() & options.items()
        same_keys = self.overrides.items() & overrides.items()
        return [
            self.options.get("model") == options.get("model"),
            sum(group not in NOT_COMPARED for group, _ in same_options),
            sum(key not in NOT_COMPARED for key, _ in same_keys),
        ]

    def _has_owners(self, key: str, options: Mapping[str, str]) -> bool:
        groups = self.owners(key)
        if key.startswith("features."):  # Its option is its own feature set, whatever the others.
            groups = [group for group in groups if group != "features"]
        return all(options.get(group) == self.options[group] for group in groups)

    def _has_place(self, key: str, plain: Mapping[str, Any], higher: Mapping[str, Any]) -> bool:
        """Whether the table that holds `key` is still there, and no higher layer has set it."""
        for other, value in higher.items():
            if other in self.options:
                continue
            if is_within(key, [other]) or is_within(other, [key]):
                return False
            table, _, name = other.rpartition(".")
            is_new_class = name == TARGET and key_of(str(value)) != self.classes.get(other)
            if is_new_class and is_within(key, [table]):
                return False
        table = key.rpartition(".")[0]
        if f"{table}.{TARGET}" in self.values:  # The search made this table, as of a loss.
            return has_key(plain, table)
        return isinstance(value_at(plain, table), Mapping)


def folders_of(value: Any) -> list[str]:
    """The folders that the value of `tuned` names: none, one, or a list of them."""
    if isinstance(value, list):
        return list(map(str, value))
    return [] if value is None else [str(value)]


def closest(
    winners: Sequence[Winner], options: Mapping[str, str], overrides: Mapping[str, str]
) -> Winner | None:
    """The winner whose search was most like a run; None if several are as unlike it."""
    most = max(winner.agreement(options, overrides) for winner in winners)
    tied = [winner for winner in winners if winner.agreement(options, overrides) == most]
    if all(winner.values == tied[0].values for winner in tied):
        return max(tied, key=lambda winner: winner.through)
    has_model = most[0]
    if not has_model:
        return None
    folders = shortlist([winner.folder for winner in tied], most=3)
    raise UserError(
        f"tuned= has several winners for model={options['model']}, and nothing in this run "
        f"tells which is meant: {folders}. Name one of these folders, or search once over all "
        "datasets and seeds with hydra/sweeper=optuna."
    )


def winners_in(folder: str) -> list[Winner]:
    """The winners of a search, of a tuned run, or of all those that lie within a folder."""
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise UserError(f"tuned={folder} is not a folder. Give the folder of a search.")
    try:
        if (path / KEPT).is_file():
            return [Winner(**one) for one in yaml.safe_load((path / KEPT).read_text("utf-8"))]
        runs = sorted(file.parent for file in path.rglob("run.json"))
        winners = [_winner(run, path) for run in runs if not run.name.startswith(".nextbell")]
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise UserError(f"tuned={folder} cannot be read ({cause}). Search again.") from error
    if not any(winners):
        raise UserError(
            f"tuned={folder} holds no finished search. Give the folder of a sweep with "
            "hydra/sweeper=optuna, or of a run with a tuner. If a search was stopped, or its "
            "best.yaml was edited, repeat its command."
        )
    return list(filter(None, winners))


def as_kept(winners: Sequence[Winner]) -> bytes:
    """The content of `KEPT`, from which `winners_in` gives these winners again."""
    return yaml.safe_dump(list(map(asdict, winners)), sort_keys=False).encode()


def _winner(run: Path, within: Path) -> Winner | None:
    """What was tuned in the run in this folder: by its own search, and by an earlier one."""
    about = json.loads((run / "run.json").read_text("utf-8"))
    origin = about.get("origin", {})
    values = dict(origin.get("tuned", {}))
    trials = origin.get("tuned_trials", 0)
    through = origin.get("tuned_through", "")
    config = origin.get("config", {})
    for search in about.get("searches", [])[-1:]:
        complete = [row for row in search["rows"] if row["state"] == "complete"]
        best = min(complete, key=lambda row: row["validation_loss"])["values"]
        if _is_superseded(run, within, best):
            return None
        if not config:
            raise UserError(
                f"The run in {run} was made from objects, so nothing says which options its "
                "values belong to. Type those of its best.yaml as overrides."
            )
        config = as_tuned(config, best)
        values |= {_full_key(key, config): value for key, value in best.items()}
        trials += len(search["rows"])
        through = max(through, search.get("through") or _seen_by_old_search(run, about))
    if not values:
        return None
    options = {key: str(label(values.get(key, name))) for key, name in origin["choices"].items()}
    options["features"] = "+".join(config.get("features") or {})
    classes = {key: key_of(str(name)) for key, name in leaves(config) if key.endswith(TARGET)}
    overrides = origin["overrides"] | {"seed": str(origin["seed"])}
    lookahead = list(about.get("lookahead") or ())
    return Winner(str(run), values, options, overrides, classes, trials, through, lookahead)


def _is_superseded(run: Path, within: Path, values: Mapping[str, Any]) -> bool:
    """Whether a run under a search's best/ is left from before that search was last started."""
    for best in (run, run.parent):
        search = best.parent
        if best.name == "best" and best != within and (search / "trials.csv").is_file():
            file = search / "best.yaml"
            return not file.is_file() or yaml.safe_load(file.read_text("utf-8")) != values
    return False


def _full_key(key: str, config: Mapping[str, Any]) -> str:
    """A tuner also takes `model.C` for `model.estimator.C`."""
    in_estimator = key.replace("model.", "model.estimator.", 1)
    if not has_key(config, key) and has_key(config, in_estimator):
        return in_estimator
    return key


def _seen_by_old_search(run: Path, about: Mapping[str, Any]) -> str:
    """Format 3 does not say, so it is all before the first forecast of the last search's fold."""
    with (run / "predictions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    last_fold = str(len(about["searches"]) - 1)
    dates = [row["date"] for row in rows if row["fold"] == last_fold] or [rows[-1]["target_date"]]
    return (datetime.fromisoformat(dates[0]) - timedelta(seconds=1)).isoformat()
