"""The working folders on Python's import path. `own_code` says why they need care.

This module imports only what Python has loaded at its start, since a file in the current folder
could take the place of any other module, `pathlib` included.
"""

# ruff: noqa: PTH118, PTH120
import os
import site
import sys


def is_working_folder(entry: str) -> bool:
    """Whether an entry of the import path is the current folder, or that of the running script.

    One that libraries or commands are installed in is not, even while the user stands in it.
    """
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "no script"
    try:
        folder = os.path.realpath(entry)
        if folder not in (os.path.realpath("."), os.path.dirname(os.path.realpath(script))):
            return False
    except FileNotFoundError:  # The current folder has been removed.
        return False
    installed = [
        os.path.dirname(os.__file__),
        os.path.dirname(sys.executable or os.__file__),
        os.path.join(os.path.dirname(__file__), "..", ".."),
        site.getusersitepackages(),
        *site.getsitepackages(),
        *filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep)),
    ]
    return folder not in map(os.path.realpath, installed)


def remove_working_folders() -> list[str]:
    """Take them off the import path, and return them."""
    removed = [entry for entry in sys.path if is_working_folder(entry)]
    sys.path[:] = [entry for entry in sys.path if entry not in removed]
    return removed
