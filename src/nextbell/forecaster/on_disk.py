"""Tables that are too large for memory, and so lie in a temporary file."""

import mmap
import tempfile

import numpy as np

from nextbell.core.errors import UserError
from nextbell.core.frame import chunks

IN_MEMORY = 2**27  # Numbers of one table.


def blank(rows: int, columns: int) -> np.ndarray:
    """A table of NaN in single precision, in a file if it is large."""
    if rows * columns <= IN_MEMORY:
        return np.full((rows, columns), np.nan, np.float32)
    try:
        with tempfile.TemporaryFile() as file:
            # Written before it is mapped: a full disk under a mapped page kills the process.
            for part in chunks(rows, columns):
                file.write(np.full((len(range(rows)[part]), columns), np.nan, np.float32).data)
            file.flush()
            return np.ndarray((rows, columns), np.float32, mmap.mmap(file.fileno(), 0))
    except OSError as error:
        raise UserError(
            f"The features need a temporary file of {4e-9 * rows * columns:,.1f} GB, which cannot "
            f"be written in {tempfile.tempdir or 'any temporary folder'} ({error.strerror}). Make "
            "room there, or set TMPDIR to a folder that has it."
        ) from error


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, without keeping a file's pages in memory."""
    if _file_of(values) is None:
        return values[rows]
    taken = np.empty((len(rows), values.shape[1]), values.dtype)
    for part in chunks(*taken.shape):
        taken[part] = values[rows[part]]
        let_go(values)
    return taken


def let_go(values: np.ndarray) -> None:
    """Hand a file's pages back to the system. They are read again when they are needed."""
    if (file := _file_of(values)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        file.madvise(mmap.MADV_DONTNEED)


def _file_of(values: np.ndarray) -> mmap.mmap | None:
    owner: object = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, mmap.mmap) else None
