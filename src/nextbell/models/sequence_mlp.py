"""A network for many stocks: it reads a few inputs over the window, and the rest at its end."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nextbell.data.samples import Samples
from nextbell.models.recurrent import Encoder


class SequenceMlp(nn.Module):
    """A feed-forward network on a summary of the window, joined with the last bar's other inputs.

    Slow features, such as a year's momentum, barely change within a window. Reading them once keeps
    the recurrent layer small, and so fast enough for a million samples on one core.

    Args:
        n_outputs: The numbers that it gives for a sample.
        window: The bars in a window.
        blocks: Each input's block.
        sequence: The blocks that are read over the window; by default, all.
        cell: `lstm` or `gru` summarises them. `flat` puts their last `bars` bars side by side.
        units: The width of the cell's state.
        bars: For `flat`; by default, the whole window.
        hidden: The widths of the feed-forward layers.
        dropout: The share of the first of those that is dropped in training.
    """

    def __init__(
        self,
        n_outputs: int,
        window: int,
        blocks: list[str],
        sequence: list[str] | None = None,
        cell: str = "lstm",
        units: int = 32,
        bars: int | None = None,
        hidden: tuple[int, ...] | list[int] = (64,),
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.fast = [i for i, block in enumerate(blocks) if sequence is None or block in sequence]
        if not self.fast:
            raise ValueError("no input is in its `sequence`. Add those to features=[...]")
        self.slow = [i for i in range(len(blocks)) if i not in self.fast]
        self.bars = min(bars or window, window)
        self.encoder = None if cell == "flat" else Encoder(cell, len(self.fast), units)
        summary_width = self.encoder.units if self.encoder else self.bars * len(self.fast)
        width = len(self.slow) + summary_width
        self.layers = nn.Sequential()
        for size in hidden:
            self.layers.extend([nn.Linear(width, size), nn.SiLU()])
            width = size
        self.layers.insert(min(2, len(self.layers)), nn.Dropout(dropout))
        self.layers.append(nn.Linear(width, n_outputs))

    def gather_inputs(self, samples: Samples) -> Callable[[Any], np.ndarray]:
        """What makes a batch: only the cells that are read, side by side."""
        recent = replace(samples, frame=samples.frame.apart(self.fast), window=self.bars)

        def batch(which: Any) -> np.ndarray:
            last = samples.frame.gather(samples.rows[which]).take(self.slow, axis=1)
            return np.hstack([recent.windows(which).reshape(len(last), -1), last])

        return batch

    def forward(self, x: Tensor) -> Tensor:
        """A batch from `gather_inputs` -> (batch, outputs)."""
        if not self.encoder:
            return self.layers(x)
        recent, last = x.tensor_split([self.bars * len(self.fast)], dim=1)
        summary = self.encoder.summary(recent.unflatten(1, (self.bars, -1)))
        return self.layers(torch.cat([summary, last], dim=1))
