"""Which runs are seeds of one configuration, and what tells configurations apart."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from nextbell.core.text import shortlist
from nextbell.experiment.result import Result
from nextbell.tuning.trials import as_overrides

ABSENT = "-"  # The value of a key that a configuration does not have.
UNCHECKED = " (not checked)"
PARAMETERS = "parameters"  # Where the configuration of a run from objects has them, as text.
DIGITS = 7  # Of a digest, in a label.
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Arm:
    """A configuration: the runs that differ only in `seed`.

    Attributes:
        label: Its settings as text, which no other arm has.
        settings: Its value of each key that varies among the arms.
        runs: One for each seed.
        tag: What its name needs beyond the settings, such as ` (not checked)` or ` (data 3fa9c1e)`.
        differs: What else than the settings parts it from another arm: `data`, `code`, or nothing.
        edited: The modules, libraries and YAML files of which another run had another version.
    """

    label: str
    settings: dict[str, str]
    runs: list[Result]
    tag: str = ""
    differs: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()

    @property
    def sort_key(self) -> list[str | float]:
        """Its label with the numbers as numbers, so that `window=4` comes before `window=16`."""
        parts = NUMBER.split(self.label)  # Text and numbers take turns.
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    @property
    def checked(self) -> bool:
        """Whether nextbell made the forecasts, and so checked them for look-ahead."""
        return all(run.checked for run in self.runs)

    @property
    def random(self) -> bool:
        """Whether another seed could give it other forecasts."""
        return any(run.random for run in self.runs)

    @property
    def lone_seed(self) -> bool:
        """Whether it is random and has one run, so that the luck of its seed is unknown."""
        return self.random and len(self.runs) == 1

    @property
    def withheld(self) -> str:
        """Why it gets no verdict; empty if it gets one."""
        return next((run.withheld for run in self.runs if run.withheld), "")

    @property
    def chosen(self) -> list[tuple[str, str]]:
        """What searches chose for its runs: some seeds, as in `0,1`, and their values as typed."""
        seeds: dict[str, list[str]] = {}
        for run in self.runs:
            if run.chosen:
                seeds.setdefault(as_overrides(run.chosen), []).append(str(run.origin.seed))
        return [(",".join(own), values) for values, own in seeds.items()]

    def name(self, swept_keys: Sequence[str]) -> str:
        """Its `untagged_name`, followed by its tag."""
        return self.untagged_name(swept_keys) + self.tag

    def untagged_name(self, swept_keys: Sequence[str]) -> str:
        """Its values of these keys, such as `lstm / eemd`, or without any keys its model."""
        values = [self.settings[key] for key in swept_keys]
        return " / ".join(values) or _model(self.runs[0])


def arms_of(results: Sequence[Result]) -> list[Arm]:
    """The configurations among `results`, in order of label.

    Runs with the same settings are seeds of one configuration only if they also had the same data
    and code. Otherwise each version is an arm of its own, tagged with a digest. So is an arm that
    ran another version of some code than a different arm did.
    """
    configurations = _configurations(results)
    swept_keys = _swept_keys([runs[0] for runs in configurations], results)
    edited = _edited_sources(results)
    arms = [
        _arm(seeds, swept_keys, digests, edited)
        for runs in configurations
        for digests, seeds in _versions(runs)
    ]
    labels = distinct([arm.label for arm in arms], " #")
    labelled = [replace(arm, label=label) for arm, label in zip(arms, labels, strict=True)]
    return sorted(labelled, key=lambda arm: (arm.sort_key, arm.label))


def differing_keys(arms: Sequence[Arm]) -> list[str]:
    """The keys whose values are not the same in all of `arms`."""
    return [key for key in arms[0].settings if len({arm.settings[key] for arm in arms}) > 1]


def named(names: Sequence[str]) -> str:
    """Arms, datasets or the like in a sentence: up to four in full, or three and a count."""
    return shortlist(names, most=4 if len(names) == 4 else 3, last_separator=" and ")


def setting(run: Result, key: str) -> str:
    """A run's value of `key`: as typed; else the group's option; else from the configuration."""
    origin = run.origin
    if key == "lookahead":
        return spelling(key, "+".join(run.lookahead))
    if key in origin.overrides or key in origin.choices:
        return spelling(key, (origin.choices | origin.overrides)[key])
    parameters = _parameters(run)
    if key in parameters:
        return spelling(key, parameters[key])
    node: Any = run.config
    for part in key.split("."):
        if not isinstance(node, dict) or part not in node:
            return ABSENT
        node = node[part]
    return spelling(key, node)


def spelling(key: str, value: object) -> str:
    """One way to write a value, whether it was typed or read from a configuration."""
    if isinstance(value, list):
        value = f"[{','.join(spelling('', item) for item in value)}]"
    text = str(value)
    if key in ("features", "lookahead"):
        return "+".join(re.findall(r"[^\[\],'\s]+", text)) or "none"
    return {"None": "null", "True": "true", "False": "false"}.get(text, text)


def outcomes(run: Result) -> pd.DataFrame:
    """What a run's forecasts were scored against, indexed by date and, for many, ticker."""
    table = run.predictions.filter(["date", "ticker", "y_true", "last_close"])
    return table.set_index(list(table.columns.intersection(["date", "ticker"])))


def distinct(names: list[str], separator: str) -> list[str]:
    """`names`, with `separator` and a number after each one that repeats."""
    counts = Counter(names)
    taken = set(names)
    unique = []
    for name in names:
        if counts[name] > 1:
            numbered = (f"{name}{separator}{i + 1}" for i in range(2 * len(names)))
            name = next(candidate for candidate in numbered if candidate not in taken)
            taken.add(name)
        unique.append(name)
    return unique


def _arm(
    runs: list[Result], swept_keys: list[str], digests: dict[str, str], edited: list[str]
) -> Arm:
    """The arm of these seeds. `digests` tell it from others with its settings, if there are any."""
    first = runs[0]
    settings = {key: setting(first, key) for key in swept_keys}
    label = " ".join(f"{key}={value}" for key, value in settings.items() if value != ABSENT)
    if not label:
        label = "default" if swept_keys else _model(first)

    sources = first.origin.sources
    own_versions = {name: sources[name] for name in edited if sources.get(name)}
    if own_versions:
        digest = hashlib.sha256(repr(own_versions).encode()).hexdigest()
        digests = digests | {"code": digest[:DIGITS]}
    tag = "" if first.checked else UNCHECKED
    if digests:
        tag += f" ({', '.join(f'{what} {digest}' for what, digest in digests.items())})"
    return Arm(label + tag, settings, runs, tag, tuple(digests), tuple(own_versions))


def _configurations(results: Sequence[Result]) -> list[list[Result]]:
    """The runs in groups that differ only in their seeds.

    Settings that were asked for keep their own group, also where they came to one configuration.
    """
    by_digest: dict[tuple[str, bool], list[Result]] = {}
    ordered = sorted(results, key=lambda run: (run.origin.arm, run.origin.seed, run.origin.job))
    for i, run in enumerate(ordered):
        by_digest.setdefault((run.origin.arm or f"#{i}", run.checked), []).append(run)
    groups = []
    for runs in by_digest.values():
        keys = _typed_keys(runs)
        by_settings: dict[tuple[str, ...], dict[object, Result]] = {}
        for i, run in enumerate(runs):
            seeds = by_settings.setdefault(tuple(setting(run, key) for key in keys), {})
            seeds[run.origin.job or i] = run
        groups += [list(seeds.values()) for seeds in by_settings.values()]
    return groups


def _typed_keys(runs: Sequence[Result]) -> list[str]:
    return sorted({key for run in runs for key in run.origin.overrides} - {"seed"})


def _parameters(run: Result) -> Mapping[str, str]:
    """A run from objects has nothing typed, but all its parameters by dotted key."""
    if "model" in run.origin.config:
        return {}
    parameters: Mapping[str, str] = run.origin.config.get(PARAMETERS, {})
    return parameters


def _swept_keys(examples: Sequence[Result], results: Sequence[Result]) -> list[str]:
    """The typed keys that vary among `examples`, which are one run of each configuration.

    A stage's key that has one value wherever it exists counts only if they need it to differ. So
    does a parameter of a run from objects, where a whole stage comes before its parts.
    """
    values = {key: [setting(run, key) for run in examples] for key in _typed_keys(results)}
    varying = [key for key in values if len(set(values[key])) > 1]
    swept = [key for key in varying if "." not in key or len(set(values[key]) - {ABSENT}) > 1]

    untyped = {key for run in examples for key in _parameters(run)} - set(values)
    for key in sorted(untyped, key=lambda key: (key.count("."), key != "model", key)):
        values[key] = [setting(run, key) for run in examples]
        varying.append(key)

    def told_apart(keys: list[str]) -> int:
        return len({tuple(values[key][i] for key in keys) for i in range(len(examples))})

    for key in varying:
        if told_apart([*swept, key]) > told_apart(swept):
            swept.append(key)
    return sorted(swept)


def _edited_sources(results: Sequence[Result]) -> list[str]:
    """The pieces of code and the YAML files that were not the same in all runs that used them."""
    digests: dict[str, set[str]] = {}
    for run in results:
        for name, digest in run.origin.sources.items():
            digests.setdefault(name, set()).add(digest)
    return sorted(name for name, versions in digests.items() if len(versions) > 1)


def _versions(runs: list[Result]) -> list[tuple[dict[str, str], list[Result]]]:
    """`runs` by data and code, each group with those of its two digests that tell it apart."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for run in runs:
        groups.setdefault((run.origin.data, run.origin.code), []).append(run)
    data_varies = len({data for data, _ in groups}) > 1
    code_varies = len({code for _, code in groups}) > 1
    versions = []
    for (data, code), seeds in groups.items():
        digests = {}
        if data_varies:
            digests["data"] = data[:DIGITS]
        if code_varies:
            digests["code"] = code[:DIGITS]
        versions.append((digests, seeds))
    return versions


def _model(run: Result) -> str:
    """The option of `model`; for another tool's forecasts, the name that was typed for them."""
    names = run.origin.choices if run.checked else run.origin.overrides
    return names.get("model", "model")
