"""Who may import code from the folder that the user works in.

Libraries look for optional modules, as pandas does for `bottleneck`, and run any file of that name
on the import path. The current folder may have come from someone else, and nothing in it can prove
that it has not. So in every working folder, a module is found only if the user asked for it: by
their own code, or by its name in a `_target_` or after `--trust`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib import import_module, machinery
from pathlib import Path
from types import FrameType, ModuleType

from nextbell.core.import_path import is_working_folder

# The modules that import what a user has named, or what the user's code has pickled.
IMPORT_BY_NAME = (
    "hydra._internal.utils", "pydoc", "logging.config", "nextbell.core.cache",
    "nextbell.core.source_code", "nextbell.core.workers", "nextbell.runs.store.state",
)  # fmt: skip
# Optional libraries that nextbell's options name, and that any bundle may name without trust.
BOOSTERS = ("catboost", "lightgbm", "xgboost")


class GuardedFolder(machinery.FileFinder):
    """Finds the modules of one folder, but only those that the user asked for."""

    def __init__(self, path: str) -> None:
        super().__init__(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        in_a_package = "." in fullname
        if spec and not in_a_package and (fullname in BOOSTERS or not _user_asks(sys._getframe())):
            return None
        return spec


def guard_working_folders(entries: list[str]) -> None:
    """Guard each working folder from now on, also one that the user changes to later.

    Args:
        entries: Those that were taken off the import path. They return at its end, so that nothing
            in them hides a library.
    """

    def hook(entry: str) -> GuardedFolder:
        if not is_working_folder(entry):
            raise ImportError  # The next hook is asked.
        return GuardedFolder(entry)

    sys.path_hooks.insert(0, hook)
    for entry in [entry for entry in sys.path_importer_cache if is_working_folder(entry)]:
        del sys.path_importer_cache[entry]
    sys.path.extend(entries)


def find_own_code(*folders: Path | None) -> None:
    """Let a `_target_` name a file in `folders`: beside the user, or beside their own options."""
    for entry in (str(folder.resolve()) for folder in folders if folder):
        if entry not in sys.path:
            sys.path_importer_cache[entry] = GuardedFolder(entry)
            sys.path.append(entry)


def ignore_current_folder() -> None:
    """Keep matplotlib, and the processes that Python starts, from reading the current folder."""
    os.environ["PYTHONSAFEPATH"] = "1"
    ignore_matplotlibrc()


def ignore_matplotlibrc() -> None:
    """Keep matplotlib from reading the current folder's settings, unless it already has."""
    if Path("matplotlibrc").exists():  # They can run LaTeX, or Python.
        with chdir(sys.prefix):
            import_module("matplotlib")


@contextmanager
def safe_start() -> Iterator[None]:
    """Keep the current folder off the import path of each Python that the block starts."""
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop("PYTHONSAFEPATH", None)


def _user_asks(frame: FrameType | None) -> bool:
    """Whether the import that `frame` serves comes from the user.

    It does if their code made it, directly or by calling a library. It does not if nextbell made
    that call, or if a library makes it while it is being imported itself.
    """
    is_first = True
    while frame and (frame := frame.f_back):
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if module == "__main__":
            return True
        if package == "importlib" or "__file__" not in frame.f_globals:
            continue
        if package != "nextbell" and not _is_library(package, str(frame.f_globals["__file__"])):
            return True
        if frame.f_code.co_name == "<module>":
            return False
        if is_first and module in IMPORT_BY_NAME:
            return True
        if package == "nextbell":
            return False
        is_first = False
    return False


def _is_library(package: str, file: str) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return installed or package in sys.stdlib_module_names
