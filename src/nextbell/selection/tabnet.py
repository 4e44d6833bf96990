"""TabLSTM's selector: the factors that a trained TabNet attends to most."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.polynomial.legendre import legvander
from scipy.stats import chi2
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler, scale
from torch import nn

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.frame import Frame, drawn
from nextbell.data.samples import Samples, Task
from nextbell.numerics.training.autoencoder import loss_curves
from nextbell.numerics.training.batching import CHUNK
from nextbell.numerics.training.devices import seeded
from nextbell.numerics.training.supervised import Loss, fit_supervised
from nextbell.numerics.training.tabnet import TabNetModule
from nextbell.numerics.training.trainer import Trainer, restore
from nextbell.selection.base import Ranker

QUANTILES = 100
EVEN_SAMPLES = 2000  # The masks stay even for so many, or for an eighth of the training.
PACE = 4  # How many even shares a mask moves when its logit moves by 1.
FEWEST_SAMPLES = 1000  # Fewer are repeated, since a mask needs some dozens of updates.
MOST_SAMPLES = 50_000  # Whose shapes are held in memory.
SHOWN_SAMPLES = 40  # Whose own masks are kept for a figure.
SHOWN_INPUTS = 30
SLOW = 2.0  # The variance inflation above which an input can stand in for the date.


def fit_shapes(x: np.ndarray, degree: int) -> Pipeline:
    """What gives each input's first `degree` Legendre polynomials: a slope, a U, an N and so on.

    They are taken of its rank among the rows of `x`, (samples, inputs), and standardised.

    Returns:
        A transformer to (samples, degree * inputs), with all the slopes first, then all the Us.
    """
    ranks = QuantileTransformer(n_quantiles=min(QUANTILES, len(x)), subsample=None)
    polynomials = FunctionTransformer(partial(_polynomials, degree=degree))
    return make_pipeline(ranks, polynomials, StandardScaler()).fit(x)


def smooth_test(x: np.ndarray, y: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each input's shapes are correlated with the label (Neyman, 1937).

    A slow input can match labels that overlap by chance alone. A correlation's variance is
    therefore its mean square over all circular shifts of the labels in time.

    Args:
        x: (samples, inputs), in time order.
        y: (samples,).
        degree: As for `fit_shapes`.

    Returns:
        Each input's p-value, and its variance inflation: how many samples count as one.
    """
    count = len(y)
    shapes = fit_shapes(x, degree).transform(x).astype(float)
    spectrum = np.fft.rfft(shapes, axis=0) * np.fft.rfft(scale(y)).conj()[:, None]
    by_shift = np.fft.irfft(spectrum, count, axis=0) / count
    correlations = by_shift[0].reshape(degree, -1)
    variances = np.mean(by_shift**2, axis=0).reshape(degree, -1).clip(min=1e-12)
    statistics = np.sum(correlations**2 / variances, axis=0)
    return chi2.sf(statistics, degree), count * variances.mean(axis=0)


def _polynomials(ranks: np.ndarray, degree: int) -> np.ndarray:
    by_degree = np.moveaxis(legvander(2 * ranks - 1, degree), -1, 0)
    return np.hstack(list(by_degree[1:]), dtype=np.float32)


class SelectingTabNet(TabNetModule):
    """A TabNet whose masks have to do the selecting, so that they can be read as a ranking.

    The library's starts with random sparse masks, which pass no gradient to the inputs that they
    leave out. It can also read an input through a mask that is nearly 0, since the next layer
    scales it up again. Among slow factors it then learns the training dates by heart, and may
    never look at a strong signal. Three changes prevent that:

    - Every mask starts even, and moves in steps of the size of an even share.
    - The first layer starts near 0, and learns each input's sign before a mask may move.
    - In training a step reads `mask * input + noise`, which drowns the inputs that get little.

    Args:
        noise: Its standard deviation. The inputs have 1, and a mask sums to 1.
        even_samples: How many samples it trains on before a mask may move.
        sizes: All the arguments of `TabNetModule`.
    """

    def __init__(self, noise: float, even_samples: int, *sizes: Any) -> None:
        super().__init__(*sizes)
        self.even_samples = even_samples
        self.samples_seen = 0
        encoder = self.net.tabnet.encoder
        if encoder.input_dim > self.n_features:
            # Shapes come standardised, and a learned gain would outgrow the noise.
            encoder.initial_bn = nn.Identity()
        encoder.initial_splitter.shared.glu_layers[0].fc.weight.data *= 0.01
        for attention in encoder.att_transformers:
            nn.init.zeros_(attention.bn.bn.weight)
            attention.selector.register_forward_pre_hook(lambda _, x: x[0] * self._pace())
        for step in encoder.feat_transformers:
            step.register_forward_pre_hook(
                lambda step, x: x[0] + noise * torch.randn_like(x[0]) if step.training else None
            )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.training:
            self.samples_seen += len(x)
        return super().forward(x)

    def _pace(self) -> float:
        """What the masks' logits are multiplied by."""
        if self.training and self.samples_seen <= self.even_samples:
            return 0.0
        return PACE / self.n_features


@dataclass(eq=False, repr=False)
class TabNetRanker(Ranker):
    """Trains TabNets on the labels, and keeps the inputs that their masks pick most.

    A sample's aggregate mask is `sum_i eta_i M_i` over the steps i, where `M_i` is the step's mask
    and `eta_i` the sum of its decision's outputs (Arik and Pfister, 2021; eq. 6 of TabLSTM's
    paper). An input's score is its share of that over the training rows, averaged over the
    networks. Where the rows are many thousands, evenly spaced ones stand for them.

    A short training finds only what is correlated with the label, so each input is given as several
    shapes. Slow inputs also get high shares for telling the training dates apart, and beside a
    real signal they cost a model much of it. So if `smooth_test` shows that one of the best `keep`
    is a signal, the slow ones for which it does not show that are dropped.

    Args:
        keep: The most inputs to keep.
        units: As for `TabNetModule`.
        steps: As for `TabNetModule`.
        gamma: As for `TabNetModule`.
        sparsity: As for `TabNetModule`.
        trainer: The optimizer and when to stop; by default Adam, for 8 epochs.
        inputs: The blocks that it replaces, as for `Selector`.
        networks: How many are trained, each from another seed.
        noise: As for `SelectingTabNet`. None trains the library's network.
        degree: How many shapes an input has, as for `fit_shapes`. None gives it as it is.
        significance: That test's level, over all the inputs together. None drops no input.
        standardise: Whether the kept inputs are standardised, as for `Selector`.

    Attributes:
        step_masks_: (steps, inputs), each step's mean mask.
        sample_masks_: (steps + 1, samples, inputs), the last network's masks for some evenly spaced
            training samples: each step's, and then the aggregate.
        history_: The last network's losses by epoch.
    """

    keep: int = 10
    units: int = 8
    steps: int = 3
    gamma: float = 1.3
    sparsity: float = 1e-3
    trainer: Trainer | None = None
    inputs: list[str] | None = None
    networks: int = 3
    noise: float | None = 0.1
    degree: int | None = 3
    significance: float | None = 0.05
    standardise: bool = True

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.networks < 1:
            raise UserError("feature_selector.networks must be at least 1.")
        if self.degree is not None and self.degree < 1:
            raise UserError("feature_selector.degree must be at least 1, or null.")
        if self.significance is not None and not 0 < self.significance < 1:
            raise UserError("feature_selector.significance must be between 0 and 1, or null.")

    def learn(self, train: Samples, valid: Samples, task: Task) -> None:
        super().learn(train, valid, task)
        if self.significance is None:
            return
        candidates = train.last()[:, self.columns_]
        p_values, inflation = smooth_test(candidates, train.labels[:, -1], self.degree or 1)
        signals = p_values < self.significance / len(self.scores_)
        if signals.any():
            self.columns_ = self.columns_[signals | (inflation <= SLOW)]

    def score(self, train: Samples, valid: Samples, task: Task) -> np.ndarray:
        sizes = [len(train.frame.names), task.outputs, self.units, self.steps]
        if self.degree:
            train, valid = _as_shapes(train, valid, self.degree)
        trainer = self.trainer or Trainer("adam", 0.02, batch_size=128, epochs=8, patience=None)
        module: Callable[..., TabNetModule] = TabNetModule
        if self.noise is not None:
            even_samples = min(EVEN_SAMPLES, len(train) * trainer.epochs // 8)
            module = partial(SelectingTabNet, self.noise, even_samples)
        build = partial(module, *sizes, self.gamma, self.sparsity, self.degree or 1)
        evenly_spaced = slice(None, None, len(train) // (4 * CHUNK) + 1)
        x = torch.tensor(train.windows(evenly_spaced)).double()
        shares = []
        step_masks = []
        for network in range(self.networks):
            seed = trainer.seed * self.networks + network
            own = clone(trainer.without_dates()).set_params(seed=seed)
            weights, self.history_ = fit_supervised(own, build, Loss(), train, valid, task)
            with seeded(0), torch.no_grad():
                aggregate, steps = restore(build, weights).masks(x)
            shares.append(aggregate.sum(dim=0).numpy() / (float(aggregate.sum()) or 1.0))
            step_masks.append(steps.mean(dim=1).numpy())
        self.step_masks_ = np.mean(step_masks, axis=0)
        shown = np.linspace(0, len(x) - 1, min(SHOWN_SAMPLES, len(x))).round().astype(int)
        by_sample = torch.cat([steps, nn.functional.normalize(aggregate, p=1)[None]])
        self.sample_masks_ = by_sample.float().numpy()[:, shown]
        return np.mean(shares, axis=0)

    def diagnostics(self) -> list[Diagnostic]:
        titles = [*(f"step {step + 1}" for step in range(self.steps)), "aggregate"]
        top = np.argsort(-self.scores_, kind="stable")[:SHOWN_INPUTS]
        names = np.array(self.names_)[top]
        means = pd.DataFrame(np.vstack([self.step_masks_, self.scores_]).T[top], names, titles)
        note = f"Mean over the training rows; the top {len(top)} of {len(self.names_)} factors."
        figures = [Diagnostic("TabNet masks", "heatmap", means, "weight", note)]
        note = "One network's mask for training samples in time order, and the same factors."
        for title, masks in zip(titles, self.sample_masks_, strict=False):
            table = pd.DataFrame(
                masks.T[top], names, pd.RangeIndex(1, len(masks) + 1, name="sample")
            )
            figures.append(
                Diagnostic(f"Masks by sample: {title}", "heatmap", table, "weight", note)
            )
        return [*super().diagnostics(), *figures, loss_curves("TabNet loss", self.history_)]


def _as_shapes(train: Samples, valid: Samples, degree: int) -> tuple[Samples, Samples]:
    """Both parts with `degree` columns an input, and with neither too few nor too many rows."""
    train = train.take(drawn(len(train), min(len(train), MOST_SAMPLES)))
    valid = valid.take(drawn(len(valid), min(len(valid), MOST_SAMPLES)))
    shapes = fit_shapes(train.last(), degree)
    train = train.take(np.arange(len(train)).repeat(math.ceil(FEWEST_SAMPLES / len(train))))
    blocks = tuple(train.frame.blocks) * degree
    names = tuple(train.frame.names) * degree

    def shaped(part: Samples) -> Samples:
        return Samples.of(Frame(shapes.transform(part.last()), blocks, names), part.labels)

    return shaped(train), shaped(valid)
