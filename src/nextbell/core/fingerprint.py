"""Digests of data, parameters and code, for cache keys and job identities."""

import ast
import hashlib
import marshal
import sys
import uuid
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

LIBRARIES = (
    "numpy", "pandas", "scipy", "scikit-learn", "torch", "numba", "TA-Lib", "EMD-signal", "antropy",
    "PyWavelets", "pytorch-tabnet", "statsmodels", "optuna", "transformers", "lightgbm", "xgboost",
    "xgboost-cpu", "catboost", "skops", "exchange-calendars",
)  # fmt: skip
_TOKENS: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


def fingerprint(*things: Any) -> str:
    """A digest of values and arrays and, for an object, of its state and its class's source."""
    digest = hashlib.sha256()
    for part in _parts((things, library_versions())):
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()[:32]


def _parts(thing: Any) -> Iterator[bytes]:
    if isinstance(thing, pd.DataFrame | pd.Series | pd.Index):
        yield repr(list(getattr(thing, "columns", []))).encode()
        yield pd.util.hash_pandas_object(thing).to_numpy().tobytes()
    elif isinstance(thing, np.ndarray) and thing.dtype != object:
        yield f"{thing.dtype}{thing.shape}".encode()
        yield thing.tobytes()
    elif isinstance(thing, Mapping):
        yield from _parts(list(thing.items()))
    elif isinstance(thing, list | tuple | np.ndarray):
        yield f"[{len(thing)}".encode()
        for item in thing:
            yield from _parts(item)
    elif isinstance(thing, partial):
        yield from _parts((thing.func, thing.args, thing.keywords))
    elif hasattr(thing, "__qualname__"):
        yield f"{thing.__module__}.{thing.__qualname__}".encode()
        for owner in getattr(thing, "__mro__", [thing]):
            yield source_digest(owner.__module__).encode() or _notebook_code(owner)
            if "<locals>" in owner.__qualname__:  # It may close over anything.
                yield _TOKENS.setdefault(owner, uuid.uuid4().bytes)
    elif hasattr(thing, "__dict__") and not isinstance(thing, pd.Timestamp | pd.Timedelta):
        yield from _parts((type(thing), thing.__getstate__()))
    else:
        yield repr(thing).encode()


def _notebook_code(owner: Any) -> bytes:
    """What a notebook defines has no file, so its compiled code stands for it."""
    if owner.__module__ != "__main__":
        return b""
    members = vars(owner).values() if isinstance(owner, type) else [owner]
    codes = [getattr(getattr(one, "fget", one), "__code__", None) for one in members]
    return marshal.dumps([code for code in codes if code], 2)


@cache
def source_digest(module: str) -> str:
    """A digest of a module's file and of the files of its own project that it imports.

    A library in `LIBRARIES` stands by its version instead. `nextbell.core` does no arithmetic on
    results, so a change there keeps the cache.
    """
    file = getattr(sys.modules.get(module), "__file__", None)
    package = module.partition(".")[0]
    if not file or not file.endswith(".py") or package in ("sklearn", "torch", "numpy", "pandas"):
        return ""
    path = Path(file)
    root = path.parents[module.count(".") + (path.name == "__init__.py")]
    installed = (
        root.name in ("site-packages", "dist-packages") or package in sys.stdlib_module_names
    )
    found, waiting = {}, [path]
    while waiting:
        path = waiting.pop()
        if path not in found and path.is_file():
            found[path] = path.read_bytes()
            waiting += [
                root.joinpath(*name.split(".")).with_suffix(".py")
                for name in _imports(found[path], path.relative_to(root).parent.parts)
                if not name.startswith("nextbell.core")
                and (not installed or name.startswith(f"{package}."))
            ]
    return hashlib.sha256(b"".join(found[path] for path in sorted(found))).hexdigest()


@cache
def _imports(source: bytes, package: tuple[str, ...]) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = list(package[: len(package) + 1 - node.level]) if node.level else []
            base += [node.module] if node.module else []
            names += [".".join(base), *(".".join([*base, alias.name]) for alias in node.names)]
    return [name for name in names if name]
