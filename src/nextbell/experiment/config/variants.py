"""What a search needs to know of a configuration: its options' stages, and who reads each key.

Both are worked out before the search, so that a trial composes nothing, and so that a bundle can
search again without the YAML files.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import product
from typing import Any

from nextbell.core.errors import UserError
from nextbell.experiment.config.checks import CHAIN_KEYS, CHAIN_STAGES
from nextbell.tuning.keys import Variant, label, leaves, space_of

Plain = dict[str, Any]
CHAIN = ("model", *CHAIN_STAGES, *CHAIN_KEYS)
# With another value of one of these, a trial would be scored on other outcomes.
FIXED = ("dataset", "issued", "target", "split", "lookahead")
MOST_VARIANTS = 500


def composed_variants(
    space: Mapping[str, Any], is_group: Callable[[str], bool], compose: Callable[[list[str]], Plain]
) -> list[Plain]:
    """Each combination of the options in `space`, with the top-level keys that they change.

    Args:
        space: A search space.
        is_group: Whether one of its keys chooses among options.
        compose: From more overrides to the configuration, with its references as they are.
    """
    searched = {k: v for k, v in space.items() if type(v) is list and is_group(k)}
    combinations = [dict(zip(searched, one, strict=True)) for one in product(*searched.values())]
    if len(combinations) > MOST_VARIANTS:
        raise UserError(
            f"The options of {', '.join(searched)} make {len(combinations):,} combinations, and a "
            f"search takes at most {MOST_VARIANTS}. Search fewer groups at a time."
        )
    if not searched:
        return []
    configs = [compose([f"{k}={label(v)}" for k, v in one.items()]) for one in combinations]
    keys = [key for key in _differing([compose([]), *configs]) if key != "tuner"]
    return [
        {"options": options, "config": {key: config[key] for key in keys if key in config}}
        for options, config in zip(combinations, configs, strict=True)
    ]


def settled(plain: Plain, resolve: Callable[[Plain], Plain], check: Callable[..., None]) -> Plain:
    """`plain` with its references filled in, and with a `Variant` for each of `composed_variants`.

    Args:
        plain: A configuration, as it was composed.
        resolve: Fills in the references of one.
        check: Refuses a mistake in a resolved one.
    """
    tuner = plain.get("tuner")
    composed = tuner.pop("variants", None) if isinstance(tuner, dict) else None
    check(config := resolve(plain))
    if not (keys := [key for key, _ in leaves(space_of(config))]):
        return config
    if composed and config["lookahead"]:
        raise UserError("A search over options cannot be combined with lookahead. Use a grid.")
    variants, configs = [], []
    for one in composed or [{"options": {}, "config": {}}]:
        configs.append(resolve(plain | one["config"]) if composed else config)
        check(configs[-1])
        own = [key for key in keys if key not in one["options"]]
        paths = _readers(plain | one["config"], own, resolve)
        variants.append(Variant(options=one["options"], stages={}, paths=paths))
    for key in _differing(configs):
        _refuse_fixed(" or ".join(variants[0]["options"]), key)
        for variant, resolved in zip(variants, configs, strict=True):
            variant["stages"] |= {key: resolved[key]} if key in CHAIN else {}
    for key in keys:
        if all(variant["paths"].get(key) == [] for variant in variants):
            raise _idle(key)
    if len(variants) > 1 and not variants[0]["stages"]:
        raise _idle(" or ".join(variants[0]["options"]))
    if composed or variants[0]["paths"]:
        config["tuner"]["variants"] = variants
    return config


def _readers(
    plain: Plain, keys: Sequence[str], resolve: Callable[[Plain], Plain]
) -> dict[str, list[str]]:
    """The forecaster's parameters that take each key's value, unless that is the key alone."""
    marked = deepcopy(plain)
    marks: dict[str, str] = {}
    for key in keys:
        *outer, last = key.split(".")
        node: Any = marked
        for name in outer:
            node = node.get(name) if isinstance(node, dict) else None
        if isinstance(node, dict) and last in node:
            node[last] = marks[key] = f"<searched {len(marks)}>"
    values, readers = list(paths_in(resolve(marked))) if marks else [], {}
    for key, mark in marks.items():
        paths = []
        for path, value in ((path, value) for path, value in values if mark in str(value)):
            _refuse_fixed(key, top := path.partition(".")[0])
            if top in CHAIN and ".about." not in path:
                if value != mark:
                    raise UserError(f"{key} cannot be searched, since it is only a part of {path}.")
                paths.append(path)
        readers[key] = paths
    return {key: paths for key, paths in readers.items() if paths != [key]}


def paths_in(node: Plain, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a configuration that is no table, under its dotted key."""
    for name, value in node.items():
        if isinstance(value, dict):
            yield from paths_in(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _differing(configs: Sequence[Plain]) -> list[str]:
    keys = dict.fromkeys(key for config in configs for key in config)
    return [key for key in keys if any(one.get(key) != configs[0].get(key) for one in configs)]


def _refuse_fixed(searched: str, changed: str) -> None:
    if changed in FIXED:
        raise UserError(
            f"{searched} cannot be searched: it changes the {changed}, and all trials must be "
            "scored on the same outcomes. Run a search for each of its values."
        )


def _idle(searched: str) -> UserError:
    return UserError(
        f"{searched} cannot be searched: it changes no forecast, so all its trials would tie."
    )
