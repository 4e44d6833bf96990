"""Whose code a module is, and a digest of the files that it runs."""

import ast
import hashlib
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

# Each library that stands by its version: the name that installs it, and the one that imports it.
LIBRARIES = {
    "numpy": "numpy", "pandas": "pandas", "scipy": "scipy", "scikit-learn": "sklearn",
    "torch": "torch", "numba": "numba", "TA-Lib": "talib", "EMD-signal": "PyEMD",
    "antropy": "antropy", "PyWavelets": "pywt", "pytorch-tabnet": "pytorch_tabnet",
    "statsmodels": "statsmodels", "arch": "arch", "optuna": "optuna",
    "transformers": "transformers", "chronos-forecasting": "chronos", "lightgbm": "lightgbm",
    "xgboost": "xgboost", "xgboost-cpu": "xgboost", "catboost": "catboost", "skops": "skops",
    "exchange-calendars": "exchange_calendars",
}  # fmt: skip
PACKAGE = Path(__file__).parents[1]
# nextbell imports its own modules in this one form, which is found far faster than by parsing.
OWN_IMPORT = re.compile(r"from (nextbell\.[\w.]+) import (\([^)]*\)|.*)")


@cache
def library_versions() -> dict[str, str]:
    """The version of each of `LIBRARIES` that is installed."""
    versions = {}
    for name in LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


def is_users(module: str) -> bool:
    """Whether a module is the user's to edit: a notebook, a script, or any file not installed."""
    package = module.partition(".")[0]
    return package != "nextbell" and not _versioned(package) and not _installed(module)


def source_digest(module: str) -> str:
    """A digest of the files that a module runs, without importing it.

    A user's module stands by its whole top-level package, and those of the user's that it imports.
    One of nextbell's stands by its file and those that it imports. Any other installed package
    stands by its files' sizes and times, but for `LIBRARIES`, which give an empty digest.
    """
    package = module.partition(".")[0]
    if package == "nextbell":
        return _own_digest(module)
    if _versioned(package):
        return ""
    if _installed(module):
        return _installed_digest(package)
    contents = []
    for name in _closure(package, _imported_by_users):
        if is_users(name):
            contents += [path.read_bytes() for path in _files(name)]
        elif _files(name):
            contents.append(source_digest(name).encode())
    return _digest(contents)


def users_files(package: str) -> dict[str, Path]:
    """The files of a user's top-level module, and of those that it imports, by import path."""
    names = _closure(package, _imported_by_users) if is_users(package) else []
    return {
        path.relative_to(place.parent).as_posix(): path
        for name in filter(is_users, names)
        for place in _places(name)
        for path in _files(name)
        if path.is_relative_to(place)
    }


def _versioned(package: str) -> bool:
    return package in LIBRARIES.values() or package in sys.stdlib_module_names


def _installed(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    places = [Path(file)] if file and module != "__main__" else _places(module.partition(".")[0])
    return any({"site-packages", "dist-packages"} & set(path.parts) for path in places)


def _places(package: str) -> list[Path]:
    """The file or the folders of a top-level module. Empty for a notebook or a script."""
    try:
        spec = None if package == "__main__" else find_spec(package)
    except ValueError:  # A module that was made in memory.
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place) for place in places]


def _files(package: str) -> list[Path]:
    return [
        path
        for place in _places(package)
        for path in (sorted(place.rglob("*.py")) if place.is_dir() else [place])
        if path.is_file()
    ]


@cache
def _installed_digest(package: str) -> str:
    stats = [path.stat() for path in _files(package)]
    return _digest(f"{stat.st_size} {stat.st_mtime_ns}".encode() for stat in stats)


def _imported_by_users(package: str) -> list[str]:
    files = _files(package) if is_users(package) else []
    names = {name for path in files for name in _imported_packages(path.read_bytes())}
    return [name for name in names if name != "nextbell" and not _versioned(name)]


@cache
def _imported_packages(source: bytes) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # A file that cannot run imports nothing.
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [str(n.module) for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return [name.partition(".")[0] for name in names]


@cache
def _own_digest(module: str) -> str:
    return _digest(_own_source(name) for name in _closure(module, _imported_by_own))


@cache
def _own_source(module: str) -> bytes:
    """Empty for a name that is not a module."""
    path = PACKAGE.joinpath(*module.split(".")[1:])
    files = (path / "__init__.py", path.with_suffix(".py"))
    return next((file.read_bytes() for file in files if file.is_file()), b"")


@cache
def _imported_by_own(module: str) -> list[str]:
    return [
        name
        for origin, names in OWN_IMPORT.findall(_own_source(module).decode())
        for name in (origin, *(f"{origin}.{word}" for word in re.findall(r"\b[a-z]\w*", names)))
        if _own_source(name)
    ]


def _closure(first: str, following: Callable[[str], list[str]]) -> list[str]:
    """`first` and every module that it leads to, at any depth, in alphabetical order."""
    reached = set()
    waiting = [first]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += following(name)
    return sorted(reached)


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()
