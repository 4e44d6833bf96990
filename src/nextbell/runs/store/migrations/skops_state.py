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
    archive, state, others = ZipFile(io.BytesIO(content)), State(), []

    def members(node: dict[str, Any]) -> dict[str, Any]:
        return {key: converted(item) for key, item in node["content"].items()}

    def converted(node: dict[str, Any]) -> Any:
        name, loader, inner = _name(node), node["__loader__"], node.get("content")
        if loader == "JsonNode":
            return json.loads(node["content"])
        if name in ("builtins.list", "builtins.tuple"):
            items = [converted(item) for item in node["content"]]
            return items if name == "builtins.list" else {KIND: "tuple", "items": items}
        if loader == "NdArrayNode" and node["type"] == "numpy":
            array = np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
            return state.add_array(array, "array" if name == "numpy.ndarray" else "scalar")
        if _is_plain_dict(node):
            return members(node)
        if loader == "TypeNode" and name.startswith("nextbell."):
            return {KIND: "class", TARGET: name}
        if loader == "PartialNode" and not node["content"]["args"]["content"]:
            function = node["content"]["func"]
            if function["__loader__"] == "TypeNode":
                return {KIND: "partial", TARGET: _name(function)} | members(node["content"]["kwds"])
        if loader == "ObjectNode" and inner and _is_plain_dict(inner) and _is_stage(node):
            return {KIND: "object", TARGET: name} | members(inner)
        others.append(node)
        return {KIND: "foreign", "at": len(others) - 1}

    schema = json.loads(archive.read(SCHEMA))
    state.tree = with_keys(converted(schema))
    if others:
        listed = {"__class__": "list", "__module__": "builtins", "__loader__": "ListNode"}
        file = io.BytesIO()
        with ZipFile(file, "w") as rest:
            rest.writestr(SCHEMA, json.dumps(schema | listed | {"content": others, "key_types": 0}))
            for member in {node["file"] for node in _values(others) if "file" in node}:
                rest.writestr(member, archive.read(member))
        state.foreign = file.getvalue()
    return state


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
