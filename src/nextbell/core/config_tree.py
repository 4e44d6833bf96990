"""A configuration as nested dicts ("tables"), addressed by dotted keys such as `model.units`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

_ABSENT = object()


def leaves(
    tree: Mapping[Any, Any], is_leaf: Callable[[Mapping[Any, Any]], bool] | None = None
) -> Iterator[tuple[str, Any]]:
    """Each value that holds no further keys, under its dotted key. A list is one value.

    Args:
        tree: Tables within tables.
        is_leaf: Picks the tables that count as one value.

    Example:
        >>> dict(leaves({"model": {"units": [8, 4], "space": {}}, "seed": 0}))
        {'model.units': [8, 4], 'model.space': {}, 'seed': 0}
    """
    for name, value in tree.items():
        if isinstance(value, Mapping) and value and not (is_leaf and is_leaf(value)):
            yield from ((f"{name}.{key}", leaf) for key, leaf in leaves(value, is_leaf))
        else:
            yield str(name), value


def scalars(tree: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """`leaves`, with the items of a list given one by one under the list's key."""
    for key, value in leaves(tree):
        if isinstance(value, list):
            for item in value:
                yield from scalars({key: item})
        else:
            yield key, value


def value_at(tree: Any, key: str, default: Any = None) -> Any:
    """The value or the table at a dotted key, or `default` if there is none. "" is the whole tree.

    Example:
        >>> value_at({"model": {"units": 8}}, "model.units")
        8
    """
    for name in key.split(".") if key else ():
        if not isinstance(tree, Mapping) or name not in tree:
            return default
        tree = tree[name]
    return tree


def has_key(tree: Any, key: str) -> bool:
    """Whether the dotted key is there, even if its value is null."""
    return value_at(tree, key, _ABSENT) is not _ABSENT
