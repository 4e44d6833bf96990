"""What a search needs to know of a configuration: its options' stages, and who reads each key.

Both are worked out before the search, so that a trial composes nothing, and so that a bundle can
search again without the YAML files.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from itertools import product
from typing import Any

from omegaconf import OmegaConf

from nextbell.core.class_names import TARGET, with_keys, with_paths
from nextbell.core.config_tree import has_key, leaves, value_at
from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import CHAIN_KEYS, CHAIN_STAGES, check_config
from nextbell.tuning.keys import TRAIN_BARS, Variant, entries, label, space_of

Plain = dict[str, Any]
CHAIN = ("model", *CHAIN_STAGES, *CHAIN_KEYS)
# With another value of one of these, a trial would be scored on other outcomes.
FIXED = ("dataset", "issued", "target", "split", "lookahead")
MOST_VARIANTS = 500


def composed_variants(
    space: Mapping[str, Any], is_group: Callable[[str], bool], compose: Callable[[list[str]], Plain]
) -> list[Plain]:
    """Each combination of the options in `space`, with the top-level keys that they change.

    The values of a key that ends in `_target_` count as options, since each is built anew.

    Args:
        space: A search space.
        is_group: Whether one of its keys chooses among options.
        compose: From more overrides to the configuration, with its references as they are.
    """
    searched = {
        key: values
        for key, values in entries(space).items()
        if type(values) is list and (is_group(key) or key.endswith(TARGET))
    }
    combinations = [dict(zip(searched, one, strict=True)) for one in product(*searched.values())]
    if len(combinations) > MOST_VARIANTS:
        raise UserError(
            f"The options of {', '.join(searched)} make {len(combinations):,} combinations, and a "
            f"search takes at most {MOST_VARIANTS}. Search fewer groups at a time."
        )
    if not searched:
        return []
    configs = [compose([_choice(*option) for option in one.items()]) for one in combinations]
    keys = [key for key in _differing([compose([]), *configs]) if key != "tuner"]
    return [
        {"options": options, "config": {key: config[key] for key in keys if key in config}}
        for options, config in zip(combinations, configs, strict=True)
    ]


def _choice(key: str, option: Any) -> str:
    """The override that chooses an option. A class may take the place of a name, as a loss does."""
    if key.endswith(TARGET):
        return f"++{key}={option}"
    return f"{key}={label(option)}"


def settled(plain: Plain) -> Plain:
    """A composed configuration with its references filled in, and checked.

    Its tuner gets a `Variant` for each of its `composed_variants`, or one that says which
    parameters take each searched key.
    """
    composed = None
    if isinstance(plain.get("tuner"), dict):
        composed = plain["tuner"].pop("variants", None)
    config = _resolved(plain)
    check_config(config)
    keys = list(entries(space_of(config)))
    if not keys:
        return config
    if composed and config["lookahead"]:
        raise UserError("A search over options cannot be combined with lookahead. Use a grid.")
    if composed:
        variants = _variants(plain, composed, keys)
    else:
        variants = [Variant(options={}, stages={}, paths=_readers(plain, keys))]
    _refuse_idle(variants, keys)
    if composed or variants[0]["paths"]:
        config["tuner"]["variants"] = variants
    return config


def _resolved(plain: Plain) -> Any:
    resolved = OmegaConf.to_container(OmegaConf.create(plain), resolve=True, throw_on_missing=True)
    # A user's copy of a built-in option may name a class where an earlier release had it.
    return with_paths(with_keys(resolved))


def _variants(plain: Plain, composed: Sequence[Plain], keys: Sequence[str]) -> list[Variant]:
    """Each composed variant, with those of the forecaster's stages in which the variants differ."""
    variants = []
    configs = []
    for one in composed:
        config = _resolved(plain | one["config"])
        check_config(config)
        configs.append(config)
        other_keys = [key for key in keys if key not in one["options"]]
        paths = _readers(plain | one["config"], other_keys)
        variants.append(Variant(options=one["options"], stages={}, paths=paths))
    for key in _differing(configs):
        _refuse_fixed(" or ".join(variants[0]["options"]), key)
        if key in CHAIN:
            for variant, config in zip(variants, configs, strict=True):
                variant["stages"][key] = config[key]
    return variants


def _readers(plain: Plain, keys: Sequence[str]) -> dict[str, list[str]]:
    """The forecaster's parameters that take each key's value, unless that is the key alone.

    Each key is given a mark as its value, to see where the references carry it.
    """
    marked = deepcopy(plain)
    marks: dict[str, str] = {}
    for key in keys:
        if has_key(marked, key):
            table, _, name = key.rpartition(".")
            marks[key] = f"<searched {len(marks)}>"
            value_at(marked, table)[name] = marks[key]
    if not marks:
        return {}
    values = dict(leaves(_resolved(marked)))
    readers = {key: _paths_with(mark, key, values) for key, mark in marks.items()}
    return {key: paths for key, paths in readers.items() if paths != [key]}


def _paths_with(mark: str, key: str, values: Plain) -> list[str]:
    paths = []
    for path, value in values.items():
        if mark not in str(value):
            continue
        group = path.partition(".")[0]
        if path != TRAIN_BARS:
            _refuse_fixed(key, group)
        if (group in CHAIN or path == TRAIN_BARS) and ".about." not in path:
            if value != mark:
                raise UserError(f"{key} cannot be searched, since it is only a part of {path}.")
            paths.append(path)
    return paths


def _differing(configs: Sequence[Plain]) -> list[str]:
    """The top-level keys whose values are not the same in all."""
    keys = dict.fromkeys(key for config in configs for key in config)
    return [key for key in keys if any(one.get(key) != configs[0].get(key) for one in configs)]


def _refuse_fixed(searched: str, changed: str) -> None:
    if changed in FIXED:
        raise UserError(
            f"{searched} cannot be searched: it changes the {changed}, and all trials must be "
            "scored on the same outcomes. Run a search for each of its values."
        )


def _refuse_idle(variants: Sequence[Variant], keys: Sequence[str]) -> None:
    idle = [key for key in keys if all(one["paths"].get(key) == [] for one in variants)]
    if len(variants) > 1 and not variants[0]["stages"]:
        idle.append(" or ".join(variants[0]["options"]))
    if idle:
        raise UserError(
            f"{idle[0]} cannot be searched: it changes no forecast, so all its trials would tie."
        )
