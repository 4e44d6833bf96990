"""Digests of data, parameters and code, for cache keys and job identities."""

import copyreg
import dis
import hashlib
import pickle
import re
import uuid
from collections.abc import Iterator, Mapping, Set
from functools import cached_property, singledispatchmethod
from types import CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.source_code import is_users, library_versions, source_digest

__all__ = [
    "code_fingerprint", "code_parts", "fingerprint", "library_versions", "repeatable",
    "source_digest", "value_fingerprint",
]  # fmt: skip

UNIQUE = "unique-"
Scalar = bool | int | float | complex | str | bytes | EllipsisType | np.generic | None
# Code that uses one of these depends on something that no digest of it can see.
OUTSIDE_BUILTINS = {"open", "input", "eval", "exec", "globals", "__import__"}
OUTSIDE_NAMES = re.compile(
    r"read_\w+|load(txt)?|genfromtxt|fromfile|from_pretrained|environ|getenv|import_module"
)


def fingerprint(*things: Any) -> str:
    """A digest of values and arrays and, for an object, of its state and its code.

    A user's code counts with the functions, classes and globals that it uses, as they are now. If
    any of that has no digest, as an open connection or code that reads a file has none, every call
    gives a new value, which `repeatable` tells apart.
    """
    walk = _Walk(things)
    if walk.opaque:
        return UNIQUE + uuid.uuid4().hex
    return _digest([*walk.values, *walk.code, repr(library_versions()).encode()])


def repeatable(digest: str) -> bool:
    """Whether the same things would give this `fingerprint` again."""
    return not digest.startswith(UNIQUE)


def value_fingerprint(*things: Any) -> str:
    """A digest of plain values, arrays and tables alone, without code or libraries' versions."""
    return _digest(_Walk(things).values)


def code_fingerprint(*things: Any) -> str:
    """A digest of the code of `things` and the libraries' versions, without parameters or data."""
    return _digest([*sorted(set(_Walk(things).code)), repr(library_versions()).encode()])


def code_parts(*things: Any) -> dict[str, str]:
    """A digest of each piece of the code of `things`, by its name.

    A piece is a library, a module of nextbell's, a top-level module of the user's, or a class or a
    function of a notebook or a script.
    """
    parts = dict(library_versions())
    for thing in _Walk(things).code_met:
        module = thing if isinstance(thing, str) else getattr(thing, "__module__", None)
        if module == "__main__" and not isinstance(thing, str):
            parts[thing.__qualname__] = code_fingerprint(thing)
        elif isinstance(thing, str) and module != "__main__" and (digest := source_digest(thing)):
            name = thing if thing.startswith("nextbell.") else thing.partition(".")[0]
            parts[name] = digest[:12]
    return dict(sorted(parts.items()))


class _Walk:
    """Everything that can be reached from a value, as parts to digest.

    Attributes:
        values: Data and parameters, in the order in which they were met.
        code: Sources, compiled code, and the constants that a user's code reads.
        code_met: The classes, the functions, and the modules' names behind `code`.
        opaque: Whether something was met that has no digest.
    """

    def __init__(self, thing: Any) -> None:
        self.values: list[bytes] = []
        self.code: list[bytes] = []
        self.opaque = False
        self._enclosing: list[int] = []
        self.code_met: set[Any] = set()
        self.visit(thing)

    def visit(self, thing: Any) -> None:
        if id(thing) in self._enclosing:
            self._note("cycle", self._enclosing.index(id(thing)))
            return
        self._enclosing.append(id(thing))
        try:
            self._add(thing)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
            self.opaque = True
        self._enclosing.pop()

    @singledispatchmethod
    def _add(self, thing: Any) -> None:
        """Any other object stands by what pickle would store of it."""
        kind = type(thing)
        if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
            self.visit(thing.__wrapped__)  # Such as a function under lru_cache or numba.
            return
        reducer = copyreg.dispatch_table.get(kind)
        reduced: Any = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(reduced, str):
            self._note(getattr(thing, "__module__", None), reduced)
            return
        for part in reduced:
            if isinstance(part, dict):
                # What a cached property has worked out depends on who asked before.
                part = {
                    key: value
                    for key, value in part.items()
                    if not isinstance(getattr(kind, str(key), None), cached_property)
                }
            self.visit(list(part) if isinstance(part, Iterator) else part)

    @_add.register
    def _scalar(self, thing: Scalar | pd.Timestamp | pd.Timedelta) -> None:
        self._note(thing)

    @_add.register
    def _table(self, thing: pd.DataFrame) -> None:
        self._note(thing.columns.tolist())
        self._column(thing.index)
        kinds = set(thing.dtypes.tolist())
        if len(kinds) == 1 and isinstance(kinds.pop(), np.dtype):
            self._cells(thing.to_numpy().T)
        else:
            for _, column in thing.items():
                self._column(column)

    @_add.register
    def _series(self, thing: pd.Series) -> None:
        self._column(thing.index)
        self._column(thing)

    @_add.register(pd.Index)
    def _column(self, thing: pd.Index | pd.Series) -> None:
        """Its values alone. Numbers and times are digested as they lie in memory."""
        if isinstance(thing.dtype, pd.DatetimeTZDtype):
            self._array(pd.DatetimeIndex(thing).tz_convert(None).to_numpy())
        elif thing.dtype.kind in "fiubMm" and isinstance(thing.values, np.ndarray):
            self._array(thing.values)
        else:
            self._array(pd.util.hash_pandas_object(thing, index=False).to_numpy())

    def _cells(self, cells: np.ndarray) -> None:
        if cells.dtype.hasobject:
            cells = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
        self._array(cells)

    @_add.register
    def _array(self, thing: np.ndarray) -> None:
        self._note(str(thing.dtype), thing.shape)
        if thing.dtype.hasobject:
            self.visit(thing.tolist())
        else:
            content = np.ascontiguousarray(thing).reshape(-1).view(np.uint8)
            self.values.append(hashlib.sha256(content.data).digest())

    @_add.register
    def _sequence(self, thing: list | tuple) -> None:
        self._note("items", len(thing))
        for item in thing:
            self.visit(item)

    @_add.register
    def _mapping(self, thing: Mapping) -> None:
        self.visit(list(thing.items()))

    @_add.register
    def _set(self, thing: Set) -> None:
        self.visit(sorted(thing, key=repr))

    @_add.register
    def _method(self, thing: staticmethod | classmethod) -> None:
        self.visit(thing.__func__)

    @_add.register
    def _property(self, thing: property | cached_property) -> None:
        self.visit(thing.fget if isinstance(thing, property) else thing.func)

    @_add.register
    def _module(self, thing: ModuleType) -> None:
        self._is_new(thing, thing.__name__, "")

    @_add.register
    def _class(self, thing: type) -> None:
        if not self._is_new(thing, thing.__module__, thing.__qualname__):
            return
        self.visit(thing.__bases__)
        if is_users(thing.__module__) or "<locals>" in thing.__qualname__:
            for name, member in list(vars(thing).items()):
                housekeeping = name.startswith(("__", "_abc_"))
                if not housekeeping or isinstance(member, FunctionType):
                    self._named(name, member)

    @_add.register
    def _function(self, thing: FunctionType) -> None:
        module = str(thing.__globals__.get("__name__"))
        code = thing.__code__
        if not self._is_new(thing, module, code.co_qualname):
            return
        if not is_users(module) and "__wrapped__" in vars(thing):
            self.visit(vars(thing)["__wrapped__"])
            return
        if is_users(module) or "<locals>" in code.co_qualname:
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            self.visit((thing.__defaults__, thing.__kwdefaults__, cells))
        if is_users(module):
            steps = list(self._compiled(code))
            loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
            names = {step.argval for step in steps if step.opcode in dis.hasname}
            self.opaque |= bool(OUTSIDE_BUILTINS & loaded - set(thing.__globals__))
            self.opaque |= any(OUTSIDE_NAMES.fullmatch(name) for name in names)
            for name in sorted(loaded & set(thing.__globals__)):
                self._global(name, thing.__globals__[name], names, set())

    def _compiled(self, code: CodeType) -> Iterator[dis.Instruction]:
        """Note the code and what it imports, and yield its steps. Its place does not count."""
        constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
        self.code.append(code.co_code + value_fingerprint(code.co_names, constants).encode())
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" and step.argval:
                self.code.append(source_digest(step.argval).encode())
            yield step
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from self._compiled(inner)

    def _global(self, name: str, value: Any, attributes: set[str], entered: set[str]) -> None:
        """Visit a global and, in a module of the user's, the `attributes` that it has."""
        self._named(name, value)
        if isinstance(value, ModuleType) and is_users(value.__name__):
            for attribute in sorted(attributes & set(vars(value))):
                path = f"{value.__name__}.{attribute}"
                if path not in entered:
                    entered.add(path)
                    self._global(attribute, vars(value)[attribute], attributes, entered)

    def _named(self, name: str, value: Any) -> None:
        self._note(name)
        self.visit(value)
        if isinstance(value, Scalar):
            self.code.append(repr((name, value)).encode())

    def _is_new(self, thing: Any, module: str, name: str) -> bool:
        """Note a module, class or function by its name and, the first time, by its source."""
        self._note(module, name)
        if thing in self.code_met:
            return False
        self.code_met.add(thing)
        if module not in self.code_met:
            self.code_met.add(module)
            self.code.append(source_digest(module).encode())
        return True

    def _note(self, *plain: Any) -> None:
        self.values.append(repr(plain).encode())


def _digest(parts: list[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()[:32]
