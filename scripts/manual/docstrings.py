"""How the manual reads the source's docstrings."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).resolve().parents[2]


class Examples(griffe.Extension):
    """Has an `Example:` section read as code. Griffe does that only under the plural."""

    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)


@cache
def package() -> griffe.Module:
    """nextbell's source, parsed and not imported, so that no heavy library is loaded."""
    return griffe.load("nextbell", search_paths=[ROOT / "src"], docstring_parser="google")


def own_class(target: str) -> griffe.Class | None:
    """The class that a `_target_` names, or None if it is another library's."""
    library, _, path = target.partition(".")
    if library != "nextbell":
        return None
    named = package()[path]
    return named.final_target if named.is_alias else named


def description(stage: griffe.Class) -> str:
    """The text of a class's docstring, up to its first section."""
    return stage.docstring.parsed[0].value if stage.docstring else ""


def meanings(stage: griffe.Class) -> dict[str, str]:
    """What the docstrings of a class and of its bases say of each parameter and attribute.

    A docstring that says "those of `nextbell.module.Class`" takes that class's too.
    """
    kinds = griffe.DocstringSectionKind.parameters, griffe.DocstringSectionKind.attributes
    lenders = re.findall(r"those of\s+`nextbell\.([\w.]+)`", getattr(stage.docstring, "value", ""))
    borrowed = {key: text for path in lenders for key, text in meanings(package()[path]).items()}
    return borrowed | {
        name.strip(): " ".join(entry.description.split())
        for owner in reversed([stage, *stage.mro()])
        if owner.docstring
        for section in owner.docstring.parse(warnings=False)
        if section.kind in kinds
        for entry in section.value
        for name in entry.name.split(",")
    }


def defaults(stage: griffe.Class) -> dict[str, str]:
    """The constructor's optional parameters, each with its default as the source spells it."""
    return {
        parameter.name: str(parameter.default)
        for parameter in stage.parameters
        if parameter.default is not None and not parameter.name.startswith("_")
    }
