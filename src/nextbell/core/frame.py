"""A model's inputs: a table with a row for each sample, whose columns belong to named blocks.

A `Frame` holds the numbers of some rows. A `LazyFrame` computes any rows when they are asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

# The blocks that no feature set gives: the bars, the filtered close, and a selector's output.
RAW = "raw"
DENOISED = "denoised"
SELECTED = "selected"
CHUNK_CELLS = 2**21  # Numbers worked on at a time, so that temporary copies stay small.


def chunks(count: int, width: int) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` numbers, `CHUNK_CELLS` numbers at a time."""
    step = max(1, CHUNK_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, count, step))


def drawn(count: int, kept: int) -> np.ndarray:
    """The positions of `kept` of `count` rows, in order. The draw is the same each time."""
    return np.sort(np.random.default_rng(0).choice(count, kept, replace=False))


@dataclass(frozen=True)
class Frame:
    """A table of inputs whose columns belong to named blocks.

    Attributes:
        values: (samples, columns), in float32. For a single market, a row is a bar.
        blocks: Each column's block, such as `denoised` or the name of a feature set.
        names: Each column's name.
    """

    values: np.ndarray
    blocks: tuple[str, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, blocks: dict[str, pd.DataFrame], length: int) -> Self:
        """The tables of `blocks` side by side. Each has `length` rows."""
        parts = [block.to_numpy(dtype=np.float32) for block in blocks.values()]
        return cls(
            np.hstack([np.empty((length, 0), np.float32), *parts]),
            tuple(key for key, block in blocks.items() for _ in block.columns),
            tuple(str(name) for block in blocks.values() for name in block.columns),
        )

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column's block and name."""
        return list(zip(self.blocks, self.names, strict=True))

    def rows(self, rows: np.ndarray | slice) -> Self:
        """The same columns, for these rows only."""
        return type(self)(self.values[rows], self.blocks, self.names)

    def take(self, columns: np.ndarray) -> Self:
        """The columns at these positions, or where this mask is true."""
        positions = np.arange(len(self.names))[columns]
        return type(self)(
            self.values.take(positions, axis=1),
            tuple(self.blocks[i] for i in positions),
            tuple(self.names[i] for i in positions),
        )

    def within(self, blocks: Sequence[str]) -> np.ndarray:
        """A mask of the columns that belong to one of `blocks`."""
        return np.array([block in blocks for block in self.blocks], dtype=bool)

    def join(self, other: Self) -> Self:
        """This frame's columns, and then those of `other`."""
        if not self.names:
            return other
        if not other.names:
            return self
        values = np.hstack([self.values, other.values])
        return type(self)(values, self.blocks + other.blocks, self.names + other.names)


@dataclass(frozen=True)
class LazyFrame:
    """A frame whose rows are computed when they are asked for, by their samples' numbers.

    The unscaled features are one, and so are the scaled inputs that a model gets. A scaled copy of
    a large universe's features would double the memory of a run, and a model that reads only each
    window's last bar never needs it.

    Attributes:
        compute: Gives the `Frame` of the samples with these numbers.
        span: The numbers that can be asked for.
    """

    compute: Callable[[np.ndarray], Frame]
    span: range

    @classmethod
    def of(cls, frame: Frame) -> Self:
        """A frame that is already computed, with its rows numbered from 0."""
        return cls(frame.rows, range(len(frame.values)))

    @property
    def blocks(self) -> tuple[str, ...]:
        """Each column's block."""
        return self._first.blocks

    @property
    def names(self) -> tuple[str, ...]:
        """Each column's name."""
        return self._first.names

    def rows(self, rows: np.ndarray) -> Frame:
        """The frame of the samples with these numbers.

        Raises:
            IndexError: If one lies outside `span`, as a sample from after a fold's cutoff does.
        """
        if len(rows) and not (self.span.start <= rows.min() and rows.max() < self.span.stop):
            raise IndexError(f"These inputs were computed only for the samples in {self.span}.")
        return self.compute(rows)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) in float32, computed in chunks and for this call alone."""
        values = np.empty((len(rows), len(self.names)), dtype=np.float32)
        for part in chunks(*values.shape):
            values[part] = self.compute(rows[part]).values
        return values

    def gather(self, rows: np.ndarray) -> np.ndarray:
        """`rows.shape + (columns,)`, from a copy of the span that is kept. Row -1 is zeros."""
        positions = np.where(rows < 0, -1, rows - self.span.start)
        return self._whole.take(positions, axis=0)

    def map(self, change: Callable[[Frame], Frame]) -> Self:
        """The same samples, with `change` applied to whichever rows are asked for."""
        return type(self)(lambda rows: change(self.compute(rows)), self.span)

    def join(self, other: Self) -> Self:
        """This frame's columns, and then those of `other`, for this frame's span."""
        return type(self)(lambda rows: self.compute(rows).join(other.compute(rows)), self.span)

    def only(self, blocks: Sequence[str]) -> Self:
        """The columns of `blocks`."""
        wanted = self._first.within(blocks)
        return self.map(lambda frame: frame.take(wanted))

    def apart(self, columns: Sequence[int]) -> Self:
        """These columns, cut from the kept copy, so that gathering them touches no others."""
        header = self._first.take(np.array(columns, dtype=int))
        whole = self._whole.take(columns, axis=1)
        start = self.span.start
        part = type(self)(lambda rows: replace(header, values=whole[rows - start]), self.span)
        vars(part)["_whole"] = whole
        return part

    @cached_property
    def _first(self) -> Frame:
        return self.compute(np.array([self.span.start]))

    @cached_property
    def _whole(self) -> np.ndarray:
        """(span + 1, columns): every row, and then one of zeros."""
        values = self.at(np.r_[self.span.start : self.span.stop, self.span.start])
        values[-1] = 0
        return values
