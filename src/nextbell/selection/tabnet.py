"""TabLSTM's selector: the factors that a trained TabNet attends to most."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from torch import nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.samples import Samples, Task
from nextbell.selection.base import Ranker
from nextbell.training.autoencoder import loss_curves
from nextbell.training.batching import CHUNK
from nextbell.training.devices import seeded
from nextbell.training.losses import Loss
from nextbell.training.supervised import fit_supervised
from nextbell.training.tabnet import TabNetModule
from nextbell.training.trainer import Trainer, restore


class SelectingTabNet(TabNetModule):
    """A TabNet whose masks have to do the selecting, so that they can be read as a ranking.

    The library's starts with random sparse masks, which pass no gradient to the inputs that they
    leave out. It can also read an input through a mask that is nearly 0, since the next layer
    scales it up again. Among slow factors it then learns the training dates by heart, and may
    never look at a strong signal. Three changes prevent that:

    - Every mask starts even, and moves in steps of the size of an even share.
    - The first layer starts near 0, so that it learns an input's sign before a mask can drop it.
    - In training a step reads `mask * input + noise`, which drowns the inputs that get little.

    Args:
        noise: Its standard deviation. The inputs have 1, and a mask sums to 1.
        sizes: As for `TabNetModule`.
    """

    def __init__(self, noise: float, n_features: int, *sizes: Any) -> None:
        super().__init__(n_features, *sizes)
        encoder = self.net.tabnet.encoder
        encoder.initial_splitter.shared.glu_layers[0].fc.weight.data *= 0.01
        for attention in encoder.att_transformers:
            nn.init.zeros_(attention.bn.bn.weight)
            attention.selector.register_forward_pre_hook(lambda _, x: x[0] * 2 / n_features)
        for step in encoder.feat_transformers:
            step.register_forward_pre_hook(
                lambda step, x: x[0] + noise * torch.randn_like(x[0]) if step.training else None
            )


class TabNetRanker(Ranker):
    """Trains TabNets on the labels, and keeps the inputs that their masks pick most.

    A sample's aggregate mask is `sum_i eta_i M_i` over the steps i, where `M_i` is the step's mask
    and `eta_i` the sum of its decision's outputs (Arik and Pfister, 2021; eq. 6 of TabLSTM's
    paper). An input's score is its share of that over the training rows, averaged over the
    networks. Where the rows are many thousands, evenly spaced ones stand for them.

    Args:
        keep: How many inputs to keep.
        units: As for `TabNetModule`.
        steps: As for `TabNetModule`.
        gamma: As for `TabNetModule`.
        sparsity: As for `TabNetModule`.
        trainer: The optimizer and when to stop; by default Adam, for 8 epochs.
        inputs: The blocks that it replaces, as for `Selector`.
        networks: How many are trained, each from another seed.
        noise: As for `SelectingTabNet`. None trains the library's TabNet as it is.
        standardise: Whether the kept inputs are standardised, as for `Selector`.

    Attributes:
        step_masks_: (steps, inputs), each step's mean mask.
        history_: The last network's losses by epoch.

    Example:
        >>> TabNetRanker(keep=20, steps=5)
    """

    def __init__(
        self,
        keep: int = 10,
        units: int = 8,
        steps: int = 3,
        gamma: float = 1.3,
        sparsity: float = 1e-3,
        trainer: Trainer | None = None,
        inputs: list[str] | None = None,
        networks: int = 4,
        noise: float | None = 0.05,
        standardise: bool = True,
    ) -> None:
        self.keep = keep
        self.units = units
        self.steps = steps
        self.gamma = gamma
        self.sparsity = sparsity
        self.trainer = trainer
        self.inputs = inputs
        self.networks = networks
        self.noise = noise
        self.standardise = standardise

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.networks < 1:
            raise UserError("feature_selector.networks must be at least 1.")

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        sizes = len(train.frame.names), task.outputs, self.units, self.steps
        module = TabNetModule if self.noise is None else partial(SelectingTabNet, self.noise)
        build = partial(module, *sizes, self.gamma, self.sparsity)
        trainer = self.trainer or Trainer("adam", 0.02, batch_size=128, epochs=8, patience=None)
        x = torch.tensor(train.windows(slice(None, None, len(train) // (4 * CHUNK) + 1))).double()
        shares, step_masks = [], []
        for network in range(self.networks):
            own = clone(trainer.without_dates()).set_params(
                seed=trainer.seed * self.networks + network
            )
            weights, self.history_ = fit_supervised(own, build, Loss(), train, valid, task)
            with seeded(0), torch.no_grad():
                aggregate, steps = restore(build, weights).masks(x)
            shares.append(aggregate.sum(dim=0).numpy() / (float(aggregate.sum()) or 1.0))
            step_masks.append(steps.mean(dim=1).numpy())
        self.step_masks_ = np.mean(step_masks, axis=0)
        return np.mean(shares, axis=0)

    def diagnostics(self) -> list[Diagnostic]:
        masks = pd.DataFrame(self.step_masks_.T, index=self.names_)
        masks = masks.rename(columns=lambda step: f"step {step + 1}").assign(aggregate=self.scores_)
        note = f"Mean over the training rows; the top 30 of {len(masks)} factors."
        return [
            *super().diagnostics(),
            Diagnostic("TabNet masks", "heatmap", masks.nlargest(30, "aggregate"), "weight", note),
            loss_curves("TabNet loss", self.history_),
        ]
