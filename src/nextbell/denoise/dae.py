"""The stacked LSTM denoising autoencoder of DAE-LSTM."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.denoise.base import Denoiser
from nextbell.numerics.training.autoencoder import fit_autoencoder, loss_curves
from nextbell.numerics.training.batching import in_order
from nextbell.numerics.training.trainer import Trainer, outputs, restore


class LstmAutoencoder(nn.Module):
    """Two stacks of LSTMs that rebuild (batch, steps) from one code a sequence.

    Args:
        units: The width of each layer, and of the code.
        layers: How many layers each stack has.
    """

    def __init__(self, units: int, layers: int) -> None:
        super().__init__()
        self.encoder = nn.LSTM(1, units, layers, batch_first=True)
        self.norm = nn.BatchNorm1d(units)
        self.decoder = nn.LSTM(units, units, layers, batch_first=True)
        self.output = nn.Linear(units, 1)

    def forward(self, x: Tensor) -> Tensor:
        code = self.norm(self.encoder(x[..., None])[0][:, -1])
        return self.output(self.decoder(code[:, None].expand(-1, x.shape[1], -1))[0])[..., 0]


@dataclass(eq=False, repr=False)
class Dae(Denoiser):
    """A denoising autoencoder: each bar takes the last point of its rebuilt trailing sequence.

    It minimises `mean((g(f(x + noise)) - x)^2)` over sequences x (Vincent et al., 2008), with the
    encoder f and the decoder g of `LstmAutoencoder`.

    Args:
        sequence: The bars in a sequence.
        units: The width of each LSTM, and of the code.
        layers: The LSTM layers of the encoder, and of the decoder.
        noise: The training noise's standard deviation, as a share of that of one bar's move.
        levels: Use min-max scaled prices, instead of log prices about each sequence's own mean.
            The filtered close then cannot rise above its training range.
        trainer: Trains the autoencoder.
    """

    sequence: int = 5
    units: int = 16
    layers: int = 2
    noise: float = 0.5
    levels: bool = False
    trainer: Trainer | None = None

    @property
    def warmup(self) -> int:
        return self.sequence - 1

    def fit(self, close: pd.Series) -> Self:
        self.require_window(close)
        self.lowest_ = float(close.min())
        if self.levels:
            self.scale_ = float(np.ptp(close)) or 1.0
        else:
            self.scale_ = float(np.log(close).diff().std()) or 1.0
        x, _ = self._sequences(close)
        width = self.noise * float(np.diff(x).std())

        def loss(module: nn.Module, clean: Tensor) -> Tensor:
            return nn.functional.mse_loss(module(clean + width * torch.randn_like(clean)), clean)

        self.weights_, self.history_ = fit_autoencoder(self.trainer, self._build, loss, x)
        return self

    def transform(self, close: pd.Series) -> pd.Series:
        if len(close) <= self.warmup:
            return pd.Series(np.nan, index=close.index)
        x, origin = self._sequences(close)
        batches = in_order(np.arange(len(x)), by_date=False)
        rebuilt = outputs(restore(self._build, self.weights_), x.__getitem__, batches)[:, -1]
        values = rebuilt * self.scale_ + origin[:, 0]
        filtered = values if self.levels else np.exp(values)
        return pd.Series(np.r_[np.full(self.warmup, np.nan), filtered], index=close.index)

    def diagnostics(self) -> list[Diagnostic]:
        return [loss_curves("Denoising autoencoder loss", self.history_)]

    def _build(self) -> nn.Module:
        return LstmAutoencoder(self.units, self.layers)

    def _sequences(self, close: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The scaled sequences, (sequences, bars), and what was taken from each, (sequences, 1)."""
        values = close.to_numpy(dtype=float)
        if self.levels:
            windows = sliding_window_view(values, self.sequence)
            origin = np.full((len(windows), 1), self.lowest_)
        else:
            windows = sliding_window_view(np.log(values), self.sequence)
            origin = windows.mean(axis=1, keepdims=True)
        return (windows - origin) / self.scale_, origin
