"""Fitted state as data: a JSON tree, arrays, and a skops file for whatever those cannot hold.

Importing skops loads all of scikit-learn and torch, so it is left to the states that need it, such
as a random forest's.
"""

import io
import json
import warnings
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import partial
from importlib import import_module
from inspect import Parameter, signature
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from nextbell.core.class_names import TARGET, class_path, with_keys
from nextbell.core.source_code import is_users
from nextbell.core.storable import Storable

KIND = "$"
# The boosters' classes whose whole state is plain values, with the trees as a text or as bytes.
BOOSTER_CLASSES = (
    "catboost.core.CatBoostClassifier", "catboost.core.CatBoostRegressor",
    "lightgbm.basic.Booster", "lightgbm.sklearn.LGBMClassifier", "lightgbm.sklearn.LGBMRegressor",
    "xgboost.core.Booster", "xgboost.sklearn.XGBClassifier", "xgboost.sklearn.XGBRegressor",
)  # fmt: skip


@dataclass
class State:
    """A value in its stored form.

    Attributes:
        tree: Plain JSON values stand for themselves. A mapping with the key `$` is of that kind:
            a `tuple` of `items`; an `array`, `scalar` or `foreign` value `at` a position; or the
            `class`, a `partial` of the class, or an `object` of the class that `_target_` names.
            Its other keys are the partial's keywords, or the object's attributes. A `booster` has
            its class's `name` and its `state`, in which a `mapping` has pairs as its `items`, and
            `bytes` and a `bytearray` are `at` a position among the arrays.
        arrays: The arrays and numpy scalars.
        foreign: A list of all other values, in skops' format. Empty if there are none.
    """

    tree: Any = None
    arrays: list[np.ndarray] = field(default_factory=list)
    foreign: bytes = b""

    @classmethod
    def of(cls, value: Any) -> Self:
        """The stored form of `value`, with classes named by their import paths."""
        state = cls()
        others: list[Any] = []
        state.tree = state._encoded(value, others)
        if others:
            from skops.io import dumps

            state.foreign = dumps(others, compression=ZIP_DEFLATED, compresslevel=1)
        return state

    def value(self) -> Any:
        """The value again. This imports every class that it names, so `trust` must come first.

        Raises:
            InconsistentVersionWarning: If another version of scikit-learn fitted it.
        """
        with warnings.catch_warnings():
            warnings.simplefilter("error", InconsistentVersionWarning)
            if not self.foreign:
                return self._decoded(self.tree, [])
            from skops.io import get_untrusted_types, loads

            others = loads(self.foreign, trusted=get_untrusted_types(data=self.foreign))
            return self._decoded(self.tree, others)

    def to_bytes(self) -> bytes:
        """An npz file, with classes named by their keys."""
        parts = {"tree": json.dumps(with_keys(self.tree)).encode(), "foreign": self.foreign}
        named: dict[str, Any] = {k: np.frombuffer(part, np.uint8) for k, part in parts.items()}
        file = io.BytesIO()
        np.savez_compressed(file, *self.arrays, **named)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """The reverse of `to_bytes`, but that classes are still named by their keys."""
        with np.load(io.BytesIO(content), allow_pickle=False) as saved:
            arrays = [saved[f"arr_{i}"] for i in range(len(saved) - 2)]
            return cls(json.loads(saved["tree"].tobytes()), arrays, saved["foreign"].tobytes())

    def add_array(self, array: np.ndarray, kind: str = "array") -> dict[str, Any]:
        """Keep `array`, and return the node that stands for it in `tree`."""
        self.arrays.append(array)
        return {KIND: kind, "at": len(self.arrays) - 1}

    def _encoded(self, value: Any, others: list[Any]) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return [self._encoded(item, others) for item in value]
        if kind is tuple:
            return {KIND: "tuple", "items": [self._encoded(item, others) for item in value]}
        if kind is np.ndarray and not value.dtype.hasobject:
            return self.add_array(value)
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return self.add_array(np.asarray(value), "scalar")
        if class_path(kind) in BOOSTER_CLASSES:
            state = self._of_booster(value.__getstate__(), others)
            return {KIND: "booster", "name": class_path(kind), "state": state}
        head, members = _head_and_members(value)
        if type(members) is dict and all(is_plain_key(key) for key in members):
            return head | {key: self._encoded(item, others) for key, item in members.items()}
        others.append(value)
        return {KIND: "foreign", "at": len(others) - 1}

    def _of_booster(self, value: Any, others: list[Any]) -> Any:
        """A part of a booster's state. Its keys need not be text, and are no stage's settings."""
        if isinstance(value, bytes | bytearray):
            return self.add_array(np.frombuffer(value, np.uint8), type(value).__name__)
        if not isinstance(value, Mapping):
            return self._encoded(value, others)
        pairs = [[self._of_booster(part, others) for part in pair] for pair in value.items()]
        return {KIND: "mapping", "items": pairs}

    def _decoded(self, node: Any, others: list[Any]) -> Any:
        if isinstance(node, list):
            return [self._decoded(item, others) for item in node]
        if not isinstance(node, dict):
            return node
        members = {k: self._decoded(item, others) for k, item in node.items() if is_plain_key(k)}
        match node.get(KIND):
            case None:
                return members
            case "tuple":
                return tuple(members["items"])
            case "array":
                return self.arrays[node["at"]]
            case "scalar":
                return self.arrays[node["at"]][()]
            case "mapping":
                return dict(members["items"])
            case "bytes":
                return self.arrays[node["at"]].tobytes()
            case "bytearray":
                return bytearray(self.arrays[node["at"]].tobytes())
            case "booster" if node["name"] in BOOSTER_CLASSES:
                return _restored_booster(_class(node["name"]), members["state"])
            case "foreign":
                return others[node["at"]]
            case "class":
                return _class(node[TARGET])
            case "partial":
                return partial(_class(node[TARGET]), **members)
            case "object":
                return restored_object(_class(node[TARGET]), members)
        raise ValueError(f"{node[KIND]} is not a kind of stored value")


def is_plain_key(key: Any) -> bool:
    """Whether a mapping's key can stand in `State.tree` as it is."""
    return type(key) is str and key not in (KIND, TARGET)


def _head_and_members(value: Any) -> tuple[dict[str, str], Any]:
    """What `value` is, and what it holds: a dictionary, if the tree can hold it."""
    if isinstance(value, type):
        return {KIND: "class", TARGET: class_path(value)}, {}
    if isinstance(value, partial) and isinstance(value.func, type) and not value.args:
        return {KIND: "partial", TARGET: class_path(value.func)}, value.keywords
    module = type(value).__module__
    plain = isinstance(value, BaseEstimator) and (module.startswith("sklearn.") or is_users(module))
    if plain or isinstance(value, Storable):
        return {KIND: "object", TARGET: class_path(type(value))}, value.__getstate__() or {}
    return {}, value


def _class(path: str) -> type:
    module, _, name = path.rpartition(".")
    kind = getattr(import_module(module), name)
    if not isinstance(kind, type):
        raise TypeError(f"{path} is not a class")
    return kind


def _restored_booster(kind: type, state: dict[str, Any]) -> Any:
    """Made without its constructor, which may read a file."""
    booster: Any = object.__new__(kind)
    booster.__setstate__(state)
    return booster


def restored_object(kind: type, attributes: dict[str, Any]) -> Any:
    """An object with these attributes, made without its constructor.

    A parameter that a stage has gained since they were stored takes its default.
    """
    instance: Any = object.__new__(kind)
    if issubclass(kind, Storable):
        attributes = _defaults(kind) | attributes
    if issubclass(kind, BaseEstimator):
        instance.__setstate__(attributes)
    else:
        vars(instance).update(attributes)
    return instance


def _defaults(kind: type) -> dict[str, Any]:
    parameters = signature(kind).parameters.values()
    defaults = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not Parameter.empty
    }
    for declared in fields(kind) if is_dataclass(kind) else ():
        if declared.default_factory is not MISSING:
            defaults[declared.name] = declared.default_factory()
    return defaults
