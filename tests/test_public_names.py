"""The source documents its public names. It is parsed, and never imported."""

import ast
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "nextbell"


@cache
def parsed(path):
    return ast.parse(path.read_text("utf-8"))


def public_definitions(path):
    return [
        node
        for node in parsed(path).body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
    ]


def test_every_module_and_every_public_class_and_function_has_a_docstring():
    undocumented = [
        f"{path.relative_to(SOURCE)}: {getattr(node, 'name', 'the module')}"
        for path in sorted(SOURCE.rglob("*.py"))
        for node in [parsed(path), *public_definitions(path)]
        if not ast.get_docstring(node)
    ]
    assert undocumented == []
