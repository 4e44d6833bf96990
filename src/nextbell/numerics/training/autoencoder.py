"""Training a network to rebuild its own input, and the figure of any training's losses."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.numerics.training.batching import CHUNK, Examples
from nextbell.numerics.training.trainer import Trainer, Weights


def fit_autoencoder(
    trainer: Trainer | None,
    build: Callable[[], nn.Module],
    loss: Callable[[nn.Module, Tensor], Tensor],
    x: np.ndarray,
) -> tuple[Weights, dict[str, list[float]]]:
    """Train a module without labels. The latest tenth of the samples, up to `CHUNK`, validates.

    Args:
        trainer: The optimizer and when to stop; None for the defaults.
        build: Makes a new module.
        loss: The mean loss of a module on a batch of samples.
        x: (samples, ...), oldest first.

    Returns:
        The trained weights by name, and the training and validation losses by epoch.
    """
    count = len(x) - min(max(1, len(x) // 10), CHUNK)
    held_out = torch.tensor(x[count:], dtype=torch.float32)

    def validate(module: nn.Module) -> dict[str, float]:
        device = next(module.parameters()).device
        return {"validation loss": loss(module, held_out.to(device)).item()}

    data = Examples(x.__getitem__, np.empty((count, 0)), np.arange(count))
    trainer = (trainer or Trainer()).without_dates()
    return trainer.train(build, lambda m, batch, _: loss(m, batch), data, validate)


def loss_curves(title: str, history: dict[str, list[float]], measure: str = "loss") -> Diagnostic:
    """A figure of how a training went, by epoch.

    Args:
        title: The caption.
        history: The trainer's curves by name, such as `validation loss`.
        measure: The curves whose name holds this word are drawn.
    """
    curves = pd.DataFrame({name: curve for name, curve in history.items() if measure in name})
    curves = curves.set_axis(curves.index + 1).rename_axis("epoch")
    # A curve that moves by a thousandth should look flat.
    middle = float(np.median(curves))
    return Diagnostic(title, "lines", curves, measure, at_least=(0.95 * middle, 1.05 * middle))
