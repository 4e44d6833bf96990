"""Reading format 1's forecaster.skops, whose classes may no longer be where it says."""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np

from nextbell.core.class_names import TARGET, nodes, with_keys
from nextbell.runs.store.state import KIND, State, is_plain_key
from nextbell.runs.store.trust import SCHEMA


def from_skops(content: bytes) -> State:
    """The same state in today's form. Nothing that it names is imported."""
    archive = ZipFile(io.BytesIO(content))
    schema = json.loads(archive.read(SCHEMA))
    converter = _Converter(archive)
    state = converter.state
    state.tree = with_keys(converter.converted(schema))
    if converter.foreign:
        state.foreign = _skops_list(converter.foreign, schema, archive)
    return state


class _Converter:
    """Turns the nodes of skops' schema into those of `State.tree`.

    Attributes:
        archive: The skops file.
        state: Takes the arrays.
        foreign: The nodes that the tree cannot hold, which stay in skops' format.
    """

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.state = State()
        self.foreign: list[dict[str, Any]] = []

    def converted(self, node: dict[str, Any]) -> Any:
        name = _name(node)
        loader = node["__loader__"]
        content: Any = node.get("content")
        if loader == "JsonNode":
            return json.loads(content)
        if name == "builtins.list":
            return [self.converted(item) for item in content]
        if name == "builtins.tuple":
            return {KIND: "tuple", "items": [self.converted(item) for item in content]}
        if loader == "NdArrayNode" and node["type"] == "numpy":
            array = np.load(io.BytesIO(self.archive.read(node["file"])), allow_pickle=False)
            return self.state.add_array(array, "array" if name == "numpy.ndarray" else "scalar")
        if _is_plain_dict(node):
            return self._members(node)
        if loader == "TypeNode" and name.startswith("nextbell."):
            return {KIND: "class", TARGET: name}
        if loader == "PartialNode" and _is_class_with_keywords(content):
            head = {KIND: "partial", TARGET: _name(content["func"])}
            return head | self._members(content["kwds"])
        if loader == "ObjectNode" and content and _is_plain_dict(content) and _is_stage(node):
            return {KIND: "object", TARGET: name} | self._members(content)
        self.foreign.append(node)
        return {KIND: "foreign", "at": len(self.foreign) - 1}

    def _members(self, node: dict[str, Any]) -> dict[str, Any]:
        return {key: self.converted(item) for key, item in node["content"].items()}


def _skops_list(items: list[dict[str, Any]], schema: dict[str, Any], archive: ZipFile) -> bytes:
    """A skops file of a list of these nodes, with the files of `archive` that they name."""
    head = {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode"}
    file = io.BytesIO()
    with ZipFile(file, "w") as new:
        new.writestr(SCHEMA, json.dumps(schema | head | {"content": items, "key_types": 0}))
        for member in {node["file"] for node in _values(items) if "file" in node}:
            new.writestr(member, archive.read(member))
    return file.getvalue()


def _is_class_with_keywords(partial: dict[str, Any]) -> bool:
    return not partial["args"]["content"] and partial["func"]["__loader__"] == "TypeNode"


def _name(node: dict[str, Any]) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _values(tree: Any) -> list[dict[str, Any]]:
    return [node for node in nodes(tree) if "__loader__" in node]


def _is_plain_dict(node: dict[str, Any]) -> bool:
    if _name(node) != "builtins.dict":
        return False
    kinds = {_name(kind) for kind in node["key_types"]["content"]}
    return kinds <= {"builtins.str"} and all(is_plain_key(key) for key in node["content"])


def _is_stage(node: dict[str, Any]) -> bool:
    """One of nextbell's, an estimator of scikit-learn's, or a user's that holds one of ours."""
    own = any(_name(inner).startswith("nextbell.") for inner in _values(node))
    return own or "_sklearn_version" in node["content"]["content"]
