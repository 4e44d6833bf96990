"""Which value wins: defaults < experiment < tuned= < the command line < arm.

Hydra lets the command line win over every file. An arm is a row of a table, and so a change on top
of all that describes the method: `model=lstm arm=full,with_svm` must train an SVM in one job.

Each layer does two things: it *chooses options* (`model=lstm`), and it *sets keys* (`window=30`).
Options are chosen first, by the highest layer that names the group. Then keys are set, from the
lowest layer up. Any other layer may name the folder of `tuned=`, so that one comes last, and takes
only what the higher layers have left.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.core.class_names import TARGET
from nextbell.core.config_tree import has_key, leaves, value_at
from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import parameters_of
from nextbell.experiment.config.hydra_internals import Loader, apply_override, record_overrides
from nextbell.experiment.config.overrides import OPERATIONAL, key_of
from nextbell.experiment.config.overrides import typed as as_typed
from nextbell.experiment.config.settings import Settings, is_within, place_of, unresolved
from nextbell.experiment.config.tuned import Winner, closest, folders_of, winners_in
from nextbell.experiment.config.yaml_files import BUILT_IN, File

NOT_THE_METHOD = (*OPERATIONAL, "hydra")  # Of these, the command line's value wins over an arm's.


@dataclass(frozen=True)
class Layer:
    """What an arm, or a whole method such as `model=tablstm`, lays over a run.

    Attributes:
        files: Its own file and those that it includes, in the order of their merging.
    """

    files: Sequence[File] = ()

    @classmethod
    def among(cls, files: Iterable[File]) -> Self:
        """The layer that these files lay over the options among them."""
        return cls([file for file in files if file.is_layer])

    @property
    def groups(self) -> list[str]:
        """The groups of the method whose option it replaces."""
        groups = [group for file in self.files for group in file.overrides]
        return [group for group in groups if not is_within(group, NOT_THE_METHOD)]

    @property
    def keys(self) -> list[str]:
        """The dotted keys that it sets in the method."""
        keys = [key for file in self.files for key, _ in leaves(file.laid_values)]
        return [key for key in keys if not is_within(key, NOT_THE_METHOD)]

    def choices(self, besides: Sequence[str]) -> list[str]:
        """Its options as overrides, for the groups that the overrides `besides` leave open."""
        taken = set(map(key_of, besides))
        options = {group: name for file in self.files for group, name in file.overrides.items()}
        return [f"{group}={name}" for group, name in options.items() if group not in taken]

    def set_keys(self, cfg: DictConfig, skipped: Sequence[str] = NOT_THE_METHOD) -> None:
        """Set its keys in `cfg`, but for those under the top-level keys `skipped`."""
        with open_dict(cfg):
            for file in self.files:
                values = file.laid_values
                cfg.merge_with({key: values[key] for key in values if key not in skipped})


class LayeredLoader(Loader):
    """Hydra's loader with nextbell's order of values. It leaves `Settings` in each configuration.

    A typed key that a configuration lacks is recorded and not refused, since another job of the
    same sweep may have it.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        super().__init__(folders)
        self._winners: dict[str, list[Winner]] = {}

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
        typed = OverridesParser.create(self).parse_overrides(overrides)
        if validate_sweep_overrides:
            self.validate_sweep_overrides_legal(typed, run_mode, from_shell)
        typed_choices, typed_keys = self._choices_and_keys(typed)
        choices = [str(override.input_line) for override in typed_choices]
        layered = partial(self._layered, name, typed, run_mode)
        cfg, settings, files = layered(choices)

        winners = self.winners(folders_of(cfg.get("tuned")))
        winner = None
        if winners and run_mode == RunMode.RUN:
            with_seed = as_typed([*overrides, f"seed={cfg.get('seed')}"])
            winner = closest(winners, _options(cfg), with_seed)
        if winner:
            higher = self._above_tuned(name, choices, typed_keys, winner)
            fixed = [key for key in higher if key in cfg.hydra.runtime.choices or key == "features"]
            brought = winner.choices(_options(cfg), fixed)
            if brought:
                cfg, settings, files = layered([*brought, *choices])
            _set_tuned_keys(cfg, winner, higher, settings)
        if winners and not settings.tuned:
            settings.idle["tuned"] = "its values are for other options, or are set otherwise"

        _drop_arguments_of_replaced_classes(cfg, settings, files)
        settings.store(cfg)
        return cfg

    def winners(self, folders: Sequence[str]) -> list[Winner]:
        """Those in the folders of `tuned=`. Each is read once, so all jobs get the same."""
        for folder in folders:
            if folder not in self._winners:
                self._winners[folder] = winners_in(folder)
        return [winner for folder in folders for winner in self._winners[folder]]

    def _layered(
        self, name: str, typed: Sequence[Override], run_mode: RunMode, choices: Sequence[str]
    ) -> tuple[DictConfig, Settings, list[File]]:
        """The configuration with these options but without `tuned=`, its record and its files."""
        typed_choices, typed_keys = self._choices_and_keys(typed)
        method = self._typed_method(name, choices)
        choices = [*method.choices(besides=choices), *choices]
        arm = self._arm(name, choices)

        # 1. The defaults, and 2. the experiment. Hydra merges them, with every layer's options.
        cfg, files = self._merge_options(name, choices, arm, run_mode)
        settings = _settings(typed, files, arm)

        # 3. The command line.
        method.set_keys(cfg)
        _set_typed_keys(cfg, typed_keys, settings)
        replaced = self._files_before_replacing(name, choices, arm)
        _drop_keys_of_replaced_options(cfg, settings, files, replaced)

        # 4. The arm.
        arm.set_keys(cfg)
        settings.idle = _overruled([*typed_choices, *typed_keys], cfg, arm)

        record_overrides(cfg, typed)
        return cfg, settings, files

    def _above_tuned(
        self, name: str, choices: Sequence[str], keys: Sequence[Override], winner: Winner
    ) -> dict[str, Any]:
        """The groups and the keys that the command line and the arm set, with the keys' values.

        A whole method that is typed counts too, unless the search was one for that method.
        """
        models = [line for line in choices if key_of(line) == "model"]
        layers = [self._arm(name, choices)]
        if models and models[-1] != f"model={winner.options.get('model')}":
            layers.insert(0, self._layer_of(models))
        higher: dict[str, Any] = dict.fromkeys(map(key_of, choices))
        higher |= leaves({_key(override): override.value() for override in keys})
        for layer in layers:
            higher |= dict.fromkeys(layer.groups)
            for file in layer.files:
                higher |= leaves(file.laid_values)
        return higher

    def _choices_and_keys(self, typed: Sequence[Override]) -> tuple[list[Override], list[Override]]:
        """Those that choose an option or concern Hydra itself, and those that set a key."""
        choices = []
        keys = []
        for override in typed:
            if override.is_sweep_override():
                continue
            if override.is_hydra_override() or self._chooses_option(override):
                self._refuse_method_as_part(override)
                choices.append(override)
            else:
                keys.append(override)
        return choices, keys

    def _chooses_option(self, override: Override) -> bool:
        is_table = isinstance(override.value(), dict)
        return not is_table and self.repository.group_exists(override.key_or_group)

    def _refuse_method_as_part(self, choice: Override) -> None:
        """A whole method would set the stages of the run that holds it."""
        is_part = choice.key_or_group == "model" and choice.package and not choice.is_delete()
        if is_part and self._layer_of([f"model={choice.value()}"]).files:
            raise UserError(
                f"{choice.input_line}: {choice.value()} chooses a run's other stages too, so it "
                "cannot be a part of another model. Name a plain model, such as lstm."
            )

    def _typed_method(self, name: str, choices: Sequence[str]) -> Layer:
        """A whole method, such as `model=tablstm`, that is typed beside an experiment.

        Hydra would let the experiment win, since it merges that later.
        """
        models = [line for line in choices if key_of(line) == "model"]
        if models and self._option("experiment", name, choices):
            return self._layer_of(models)
        return Layer()

    def _arm(self, name: str, choices: Sequence[str]) -> Layer:
        option = self._option("arm", name, choices)
        if option:
            return self._layer_of([f"arm={option}"])
        return Layer()

    def _option(self, group: str, name: str, choices: Sequence[str]) -> str:
        """The experiment or the arm that is chosen, or "" if there is none."""
        if name == BUILT_IN and group not in map(key_of, choices):
            return ""  # That file lists both last, so no other file can choose them.
        return next((file.option for file in self.files(name, choices) if file.group == group), "")

    def _layer_of(self, choices: Sequence[str]) -> Layer:
        return Layer.among(self.files(BUILT_IN, choices))

    def _merge_options(
        self, name: str, choices: Sequence[str], arm: Layer, run_mode: RunMode
    ) -> tuple[DictConfig, list[File]]:
        """The merged files and their list, with the arm's options in place of those typed."""
        winning = [line for line in choices if not is_within(key_of(line), arm.groups)]
        winning += arm.choices(besides=winning)
        cfg = self.merged(name, winning, run_mode)
        files = list(self.files(name, winning))
        if not arm.groups:
            return cfg, files
        # The arm may have replaced an option that brought a whole method. Only its own group goes.
        before_arm = Layer.among(self.files(name, _without_arm(choices))).files
        if {file.path for file in before_arm} - {file.path for file in files}:
            _restore_other_groups(cfg, self.merged(name, _without_arm(choices), RunMode.RUN), arm)
            Layer(before_arm).set_keys(cfg)  # Also those that it gave the replaced options.
            files += [file for file in before_arm if file not in files]
        return cfg, files

    def _files_before_replacing(self, name: str, choices: Sequence[str], arm: Layer) -> list[File]:
        """The files as they were before the command line, and before the arm, chose options."""
        files: list[File] = []
        layer_groups = {file.group for file in self.files(name, choices) if file.is_layer}
        if layer_groups:
            only_layers = [line for line in choices if _group(line) in layer_groups]
            files += self.files(name, _without_arm(only_layers))
        if arm.groups:
            files += self.files(name, _without_arm(choices))
        return files


def _settings(typed: Sequence[Override], files: Sequence[File], arm: Layer) -> Settings:
    """The record of who has set what, before any typed key is applied."""
    written = []
    for file in Layer.among(files).files:
        written += [*file.overrides, *dict(leaves(file.laid_values))]
    return Settings(
        typed=[_key(override) for override in typed if not override.is_hydra_override()],
        written=[key for key in dict.fromkeys(written) if not is_within(key, ["hydra"])],
        by_arm=[*arm.groups, *arm.keys],
        files={f"{file.path}.yaml": file.digest for file in files if file.digest},
    )


def _restore_other_groups(cfg: DictConfig, before_arm: DictConfig, arm: Layer) -> None:
    """Give `cfg` all that it had before the arm, but for the groups that the arm replaces."""
    replaced = {place_of(group).partition(".")[0] for group in arm.groups}
    with open_dict(cfg):
        for key, node in before_arm.items_ex(resolve=False):
            if key not in (*replaced, "hydra"):
                cfg[key] = node
    for group, option in before_arm.hydra.runtime.choices.items():
        if not is_within(group, [*replaced, "arm", "hydra"]):
            cfg.hydra.runtime.choices[group] = option
    arm.set_keys(cfg, skipped=["hydra"])


def _set_typed_keys(cfg: DictConfig, overrides: Sequence[Override], settings: Settings) -> None:
    for override in overrides:
        key = _key(override)
        adds = override.is_add() or override.is_force_add()
        table = key.rpartition(".")[0]
        # The table of a stage that is `none` is empty.
        if adds and table and value_at(unresolved(cfg), table, default={}) == {}:
            settings.unplaced.append(key)
        if not apply_override(override, cfg):
            settings.lacking.append(key)


def _options(cfg: DictConfig) -> dict[str, str]:
    """The option of each group, as a run records it."""
    chosen = {group: str(name) for group, name in cfg.hydra.runtime.choices.items() if name}
    return chosen | {"features": "+".join(cfg.get("features") or ())}


def _set_tuned_keys(
    cfg: DictConfig, winner: Winner, higher: dict[str, Any], settings: Settings
) -> None:
    """Set those of the winner's values whose options `cfg` has, unless a `higher` layer has."""
    options = _options(cfg)
    settings.tuned = winner.kept(unresolved(cfg), options, higher)
    if not settings.tuned:
        return
    if winner.lookahead and not cfg.get("lookahead"):
        raise UserError(
            f"The search in {winner.folder} looked ahead ({', '.join(winner.lookahead)}), so its "
            "winner cannot be tested honestly. Search again without that."
        )
    for key, value in settings.tuned.items():
        if key not in winner.options:
            OmegaConf.update(cfg, key, value, merge=False, force_add=True)
    settings.tuned_through = winner.through
    if options.get("model") == winner.options.get("model"):
        settings.tuned_trials = winner.trials


def _drop_keys_of_replaced_options(
    cfg: DictConfig, settings: Settings, files: Sequence[File], replaced: Sequence[File]
) -> None:
    """A key that was set for an option goes with it, unless the new option has that key too."""
    for key in settings.asked:
        if key in settings.by_arm or "@" in key:
            continue
        orphan = next((path for path in _prefixes(key) if not _any_option_has(files, path)), None)
        if orphan is None or not _any_option_has(replaced, orphan):
            continue
        if f"{orphan}._target_" in [*settings.typed, *settings.by_arm]:
            continue  # A stage of the user's own stands in the place of the one that went.
        table, _, last = orphan.rpartition(".")
        node = OmegaConf.select(cfg, table)
        if isinstance(node, DictConfig):
            with open_dict(node):
                node.pop(last, None)
        if key in settings.written:
            settings.written.remove(key)
        elif key not in settings.lacking:
            settings.lacking.append(key)


def _drop_arguments_of_replaced_classes(
    cfg: DictConfig, settings: Settings, files: Sequence[File]
) -> None:
    """A replaced `_target_` in the model, such as its loss, takes its own arguments with it."""
    for key in dict.fromkeys([*settings.asked, *settings.tuned]):
        table, _, last = key.rpartition(".")
        if last != TARGET or not table.startswith("model."):
            continue
        target = value_at(unresolved(cfg), key)
        replaced = [file for file in files if value_at(file.values, key, target) != target]
        parameters = parameters_of(str(target)) if replaced else None
        if parameters is None:
            continue
        names = {name for file in replaced for name in value_at(file.values, table)}
        node = OmegaConf.select(cfg, table)
        for name in sorted(names - {*parameters, "about", "space"}):
            if not name.startswith("_"):
                with open_dict(node):
                    node.pop(name, None)
                settings.forget(f"{table}.{name}")


def _overruled(typed: Sequence[Override], cfg: DictConfig, arm: Layer) -> dict[str, str]:
    """The typed settings to which the arm gives another value, each with that reason."""
    idle = {}
    for override in typed:
        key = _key(override)
        if key in arm.groups:
            if not _is_chosen(override.value(), key, cfg):
                idle[key] = "the arm replaces it"
        elif "@" in key and is_within(key, arm.groups):
            idle[key] = "the arm replaces it"
        elif is_within(key, arm.keys) and value_at(unresolved(cfg), key) != override.value():
            idle[key] = "the arm sets it"
    return idle


def _is_chosen(option: Any, group: str, cfg: DictConfig) -> bool:
    """Whether `cfg` has this option, or this list of options, in `group`."""
    options = option if isinstance(option, list) else [option]
    chosen = cfg.hydra.runtime.choices.get(group) or list(cfg.get(group) or ())
    return options in ([chosen], chosen)


def _any_option_has(files: Sequence[File], key: str) -> bool:
    return any(has_key(file.own_values, key) for file in files)


def _prefixes(key: str) -> list[str]:
    """`a`, `a.b` and `a.b.c`, for `a.b.c`."""
    names = key.split(".")
    return [".".join(names[:count]) for count in range(1, len(names) + 1)]


def _without_arm(choices: Sequence[str]) -> list[str]:
    return [*(line for line in choices if not line.startswith("arm=")), "~arm"]


def _group(choice: str) -> str:
    return key_of(choice).partition("@")[0]


def _key(override: Override) -> str:
    return override.get_key_element().lstrip("+~")
