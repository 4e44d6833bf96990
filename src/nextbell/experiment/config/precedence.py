"""Which value wins: defaults < experiment < the command line < arm.

Hydra lets the command line win over every file. An arm is a row of a table, and so a change on top
of all that describes the method: `model=lstm arm=full,with_svm` must train an SVM in one job.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.core.errors import UserError
from nextbell.experiment.config.hydra_internals import (
    File,
    Loader,
    apply_override,
    record_overrides,
)
from nextbell.experiment.config.overrides import OPERATIONAL
from nextbell.experiment.config.settings import Settings, is_within, place_of

BUILT_IN = "config"  # The name of conf/config.yaml.
NOT_THE_METHOD = (*OPERATIONAL, "hydra")  # Of these, the command line's value wins over an arm's.


@dataclass(frozen=True)
class Arm:
    """What an arm changes.

    Attributes:
        files: Its own file, and those that it lays over the run, in the order of their merging.
    """

    files: Sequence[File] = ()

    @property
    def groups(self) -> list[str]:
        """The groups whose option it replaces."""
        groups = [group for file in self.files for group in file.overrides]
        return [group for group in groups if not is_within(group, NOT_THE_METHOD)]

    @property
    def values(self) -> list[dict[str, Any]]:
        """The keys that it sets, as one table for each of its files."""
        return [_laid(file) for file in self.files]

    @property
    def keys(self) -> list[str]:
        """The dotted keys that it sets in the method."""
        keys = [key for values in self.values for key in leaves_of(values)]
        return [key for key in keys if not is_within(key, NOT_THE_METHOD)]

    def impose(self, cfg: DictConfig, skipped: Sequence[str]) -> None:
        """Set its keys in `cfg`, but for those under the top-level keys `skipped`."""
        with open_dict(cfg):
            for values in self.values:
                cfg.merge_with({key: values[key] for key in values if key not in skipped})


class LayeredLoader(Loader):
    """Hydra's loader with nextbell's order of values. It leaves `Settings` in each configuration.

    A typed key that a configuration lacks is recorded and not refused, since another job of the
    same sweep may have it.
    """

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        """The configuration of one run. In a sweep's own, the swept keys have their defaults."""
        name = config_name or BUILT_IN
        parsed = OverridesParser.create(self).parse_overrides(overrides)
        if validate_sweep_overrides:
            self.validate_sweep_overrides_legal(parsed, run_mode, from_shell)
        single = [one for one in parsed if not one.is_sweep_override()]
        choices = [one for one in single if one.is_hydra_override() or self._chooses(one)]
        keys = [one for one in single if one not in choices]
        self._refuse_method_as_part(choices)
        typed_choices = choices
        method = self._typed_method(name, choices)
        choices = [*self._options_of(method, choices), *choices]

        as_typed = self.files(name, _lines(choices))
        arm = self._arm(as_typed)
        kept = [one for one in choices if not is_within(_key(one), arm.groups)]
        kept += self._options_of(arm.files, kept)
        cfg = super().load_configuration(name, _lines(kept), run_mode)
        files = self.files(name, _lines(kept))
        earlier = []  # What each table held before the command line or the arm replaced its option.
        if _layers(as_typed):
            whole_run = [one for one in choices if _chooses_layer(one, as_typed)]
            earlier += self.files(name, _lines(whole_run), without="arm")
        if arm.groups:
            before_arm = self.files(name, _lines(choices), without="arm")
            earlier += before_arm
            if _paths(_layers(before_arm)) - _paths(files):
                self._keep_method(cfg, name, choices, arm)
                files += [one for one in _layers(before_arm) if one not in files]

        typed = [_key(one) for one in parsed if not one.is_hydra_override()]
        settings = Settings(typed, _written(files), [*arm.groups, *arm.keys], files=_digests(files))
        Arm(method).impose(cfg, skipped=NOT_THE_METHOD)
        _apply(keys, cfg, settings)
        _drop_keys_of_replaced_options(cfg, settings, files, earlier)
        arm.impose(cfg, skipped=NOT_THE_METHOD)
        settings.idle = _overruled([*typed_choices, *keys], cfg, arm)
        record_overrides(cfg, parsed)
        settings.store(cfg)
        return cfg

    def _chooses(self, override: Override) -> bool:
        is_table = isinstance(override.value(), dict)
        return not is_table and self.repository.group_exists(override.key_or_group)

    def _typed_method(self, name: str, choices: Sequence[Override]) -> list[File]:
        """The files of a whole method, such as `model=tablstm`, that is typed beside an experiment.

        Hydra would let the experiment win, since it merges that later.
        """
        models = [one for one in choices if _key(one) == "model"]
        files = self.files(name, _lines(choices))
        if not models or not any(one.group == "experiment" for one in files):
            return []
        return _layers(self.files(BUILT_IN, _lines(models)))

    def _options_of(self, method: Sequence[File], typed: Sequence[Override]) -> list[Override]:
        """The options that these files choose, as if typed, for the groups that are not."""
        options = {group: option for one in method for group, option in one.overrides.items()}
        lines = [
            f"{group}={option}"
            for group, option in options.items()
            if group not in map(_key, typed)
        ]
        return OverridesParser.create(self).parse_overrides(lines)

    def _arm(self, files: Sequence[File]) -> Arm:
        name = next((one.option for one in files if one.group == "arm"), "")
        if not name:
            return Arm()
        return Arm(_layers(self.files(BUILT_IN, [f"arm={name}"])))

    def _refuse_method_as_part(self, choices: Sequence[Override]) -> None:
        """A whole method would set the stages of the run that holds it."""
        for one in choices:
            is_part = one.key_or_group == "model" and one.package and not one.is_delete()
            if is_part and _layers(self.files(BUILT_IN, [f"model={one.value()}"])):
                raise UserError(
                    f"{one.input_line}: {one.value()} chooses a run's other stages too, so it "
                    "cannot be a part of another model. Name a plain model, such as lstm."
                )

    def _keep_method(
        self, cfg: DictConfig, name: str, choices: Sequence[Override], arm: Arm
    ) -> None:
        """An option that brought a whole method is replaced only in its own group."""
        lines = [line for line in _lines(choices) if not line.startswith("arm=")]
        before = super().load_configuration(name, [*lines, "~arm"], RunMode.RUN)
        replaced = {place_of(group).partition(".")[0] for group in arm.groups}
        with open_dict(cfg):
            for key, node in before.items_ex(resolve=False):
                if key not in (*replaced, "hydra"):
                    cfg[key] = node
        for group, option in before.hydra.runtime.choices.items():
            if not is_within(group, [*replaced, "arm", "hydra"]):
                cfg.hydra.runtime.choices[group] = option
        arm.impose(cfg, skipped=["hydra"])


def _apply(overrides: Sequence[Override], cfg: DictConfig, settings: Settings) -> None:
    for override in overrides:
        key = _key(override)
        adds = override.is_add() or override.is_force_add()
        if adds and not _has_table_for(key, cfg):
            settings.unplaced.append(key)
        if not apply_override(override, cfg):
            settings.lacking.append(key)


def _has_table_for(key: str, cfg: DictConfig) -> bool:
    """Whether the table that is to hold `key` is there. That of a stage which is `none` is not."""
    table = key.rpartition(".")[0]
    return not table or value_at(cfg, table, default={}) != {}


def _drop_keys_of_replaced_options(
    cfg: DictConfig, settings: Settings, files: Sequence[File], earlier: Sequence[File]
) -> None:
    """A key that was set for an option goes with it, unless the new option has that key too."""
    options = [_own(one) for one in files]
    earlier_options = [_own(one) for one in earlier]
    for key in settings.asked:
        if key in settings.by_arm or "@" in key:
            continue
        added = next((path for path in _prefixes(key) if not _any_has(options, path)), None)
        if added is None or not _any_has(earlier_options, added):
            continue
        if f"{added}._target_" in [*settings.typed, *settings.by_arm]:
            continue  # A stage of the user's own stands in the place of the one that went.
        table, _, last = added.rpartition(".")
        if isinstance(node := OmegaConf.select(cfg, table), DictConfig):
            with open_dict(node):
                node.pop(last, None)
        if key in settings.written:
            settings.written.remove(key)
        elif key not in settings.lacking:
            settings.lacking.append(key)


def _overruled(overrides: Sequence[Override], cfg: DictConfig, arm: Arm) -> dict[str, str]:
    """The typed settings to which the arm gives another value, each with that reason."""
    idle = {}
    for override in overrides:
        key = _key(override)
        if key in arm.groups:
            options = override.value() if isinstance(override.value(), list) else [override.value()]
            chosen = cfg.hydra.runtime.choices.get(key) or list(cfg.get(key) or ())
            if options not in ([chosen], chosen):
                idle[key] = "the arm replaces it"
        elif "@" in key and is_within(key, arm.groups):
            idle[key] = "the arm replaces it"
        elif is_within(key, arm.keys) and value_at(cfg, key) != override.value():
            idle[key] = "the arm sets it"
    return idle


def value_at(cfg: DictConfig, key: str, default: Any = None) -> Any:
    """The value of a dotted key, with its references as they are written."""
    node: Any = cfg
    for name in key.split("."):
        if not isinstance(node, DictConfig):
            return default
        node = dict(node.items_ex(resolve=False)).get(name, default)
    return node


def _layers(files: Sequence[File]) -> list[File]:
    """The files that are laid over the options: an experiment, an arm, or a whole method."""
    return [one for one in files if one.is_global and one.path != BUILT_IN]


def _chooses_layer(override: Override, files: Sequence[File]) -> bool:
    return any(one.group == override.key_or_group for one in _layers(files))


def _own(file: File) -> dict[str, Any]:
    """The values that a file gives as an option or as a default."""
    if not file.is_global or file.path == BUILT_IN:
        return file.values
    return {key: value for key, value in file.values.items() if key == file.group}


def _laid(file: File) -> dict[str, Any]:
    """The values that a layer sets in other groups' options, or at the top level."""
    return {key: value for key, value in file.values.items() if key != file.group}


def _written(files: Sequence[File]) -> list[str]:
    keys = [key for one in _layers(files) for key in (*one.overrides, *leaves_of(_laid(one)))]
    return [key for key in dict.fromkeys(keys) if not is_within(key, ["hydra"])]


def _digests(files: Sequence[File]) -> dict[str, str]:
    own = [one for one in files if one.is_users]
    return {f"{one.path}.yaml": hashlib.sha256(one.text.encode()).hexdigest() for one in own}


def leaves_of(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The dotted key of each value that is no table."""
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from leaves_of(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}"


def _prefixes(key: str) -> list[str]:
    names = key.split(".")
    return [".".join(names[:count]) for count in range(1, len(names) + 1)]


def _any_has(tables: Sequence[dict[str, Any]], key: str) -> bool:
    for name in key.split("."):
        tables = [table[name] for table in tables if isinstance(table, dict) and name in table]
    return bool(tables)


def _paths(files: Sequence[File]) -> set[str]:
    return {one.path for one in files}


def _key(override: Override) -> str:
    return override.get_key_element().lstrip("+~")


def _lines(overrides: Sequence[Override]) -> list[str]:
    return [str(one.input_line) for one in overrides]
