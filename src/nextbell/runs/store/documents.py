"""The JSON files of a run's folder, and the format number that they carry."""

import json
import math
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from nextbell.core.errors import UserError
from nextbell.core.files import write_text

FORMAT = 4
T = TypeVar("T")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """Write `value` to `path`, whole or not at all. NaN becomes null, and other objects text."""
    text = json.dumps(finite(value), indent=indent, ensure_ascii=False, default=str)
    write_text(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file. One of a newer format than this nextbell's is refused."""
    content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if content.get("format", FORMAT) > FORMAT:
        raise UserError(
            f"{path} has format {content['format']}, from a newer nextbell. Upgrade it."
        )
    return content


def finite(value: Any) -> Any:
    """`value` with null for each undefined number, since JSON has no NaN."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def from_fields(kind: Callable[..., T], values: Mapping[str, Any]) -> T:
    """A dataclass from those of `values` that are its fields.

    A field that was added after the values were stored takes its default.
    """
    known = {}
    for name, parameter in signature(kind).parameters.items():
        if name not in values:
            continue
        known[name] = values[name]
        if isinstance(values[name], list) and "tuple[" in str(parameter.annotation):
            known[name] = tuple(values[name])  # JSON has only lists.
    return kind(**known)
