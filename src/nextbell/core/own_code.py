"""Which folders code is imported from.

Libraries look for optional modules, as pandas does for `bottleneck`, and run any file of that name
on the import path. The current folder may have come from someone else with a run in it, so it joins
the path only when the user asks for code from it.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import chdir
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path


def find_trusted_code(modules: Iterable[str]) -> None:
    """Put the current folder on the import path, if it holds one of these modules."""
    folder = str(Path.cwd())
    names = {module.partition(".")[0] for module in modules}
    specs = (PathFinder.find_spec(name, [folder]) for name in names if name.isidentifier())
    if folder not in sys.path and any(specs):
        sys.path.append(folder)


def ignore_current_folder() -> None:
    """Keep matplotlib, and the processes that Python starts, from reading the current folder."""
    os.environ["PYTHONSAFEPATH"] = "1"
    if Path("matplotlibrc").exists():  # Its settings can run LaTeX, or Python.
        with chdir(sys.prefix):
            import_module("matplotlib")
