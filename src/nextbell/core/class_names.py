"""Stable names for nextbell's classes in what is stored.

A key such as `nextbell:forecaster/Scaler` stands for the class of that name in that family, which
is the package that it was in when it was first stored. `classes.yaml` says where each one is today.
Any other class is named by its import path. So a new class needs no line there until it moves.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

TARGET = "_target_"
KEY = re.compile(r"nextbell:(\w+)/(\w+)")


class _Home(NamedTuple):
    family: str
    module: str


def key_of(path: str) -> str:
    """The key of the class that has, or once had, this import path; the path, if it has none."""
    package, *rest = path.split(".")
    if package != "nextbell" or not rest:
        return path
    name = rest[-1]
    home = _home(rest[0], name)
    if not home:
        return path
    return f"nextbell:{home.family}/{name}"


def path_of(key: str) -> str:
    """Today's import path of the class that was stored under this key, or under this path.

    Raises:
        ValueError: If this nextbell has no class with the key.
    """
    parts = KEY.fullmatch(key_of(key))
    if not parts:
        return key
    family, name = parts.groups()
    home = _home(family, name)
    if not home:
        raise ValueError(f"this nextbell has no {key}, which may come from a newer one")
    return f"{home.module}.{name}"


def class_path(kind: type) -> str:
    """A class's import path."""
    return f"{kind.__module__}.{kind.__qualname__}"


def with_keys(tree: Any) -> Any:
    """A copy of a configuration or of fitted state, with its classes named by their keys."""
    return _renamed(tree, key_of)


def with_paths(tree: Any) -> Any:
    """The reverse of `with_keys`."""
    return _renamed(tree, path_of)


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Every mapping in a tree of mappings and lists, parents first."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for item in tree:
            yield from nodes(item)


def _renamed(tree: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(tree, list):
        return [_renamed(item, rename) for item in tree]
    if not isinstance(tree, dict):
        return tree
    return {
        name: rename(str(value)) if name == TARGET else _renamed(value, rename)
        for name, value in tree.items()
    }


def _home(family: str, name: str) -> _Home | None:
    """The family and the module of the class of this name: in `family`, or the only one."""
    homes = _homes_by_class().get(name, [])
    homes = [home for home in homes if home.family == family] or homes
    return homes[0] if len(homes) == 1 else None


@cache
def _homes_by_class() -> dict[str, list[_Home]]:
    declared = yaml.safe_load(Path(__file__).with_name("classes.yaml").read_bytes())
    homes = defaultdict(list)
    for family, paths in declared.items():
        for path in paths:
            module, _, name = path.rpartition(".")
            homes[name].append(_Home(family, module))
    return dict(homes)
