"""The one way to form batches, for training, validation and forecasting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextbell.data.samples import Samples

CHUNK = 2048  # Samples at a time outside training.


@dataclass(frozen=True)
class Examples:
    """The samples that a trainer draws its batches from.

    Attributes:
        inputs: Gives the inputs of the samples at these positions, so that only a batch is copied.
        targets: (samples, labels).
        days: Each sample's position on the clock.
    """

    inputs: Callable[[Any], np.ndarray]
    targets: np.ndarray
    days: np.ndarray


def joined(parts: Sequence[Examples]) -> Examples:
    """The examples of all `parts`, one after another. Each part still gives its own inputs."""
    starts = np.cumsum([0, *(len(part.days) for part in parts)])

    def inputs(batch: np.ndarray) -> np.ndarray:
        owners = starts.searchsorted(batch, "right") - 1
        pieces = [parts[i].inputs(batch[owners == i] - starts[i]) for i in np.unique(owners)]
        places = np.argsort(owners, kind="stable").argsort()
        return np.asarray(np.concatenate(pieces)[places])

    targets = np.concatenate([part.targets for part in parts])
    return Examples(inputs, targets, np.concatenate([part.days for part in parts]))


def inputs_of(module: object, samples: Samples) -> Callable[[Any], np.ndarray]:
    """What gives `module` a batch of `samples`: their windows, unless it gathers its own inputs."""
    gather = getattr(module, "gather_inputs", None)
    return gather(samples) if gather else samples.windows


def in_order(days: np.ndarray, by_date: bool) -> list[np.ndarray]:
    """Each sample's position once: a batch a date, oldest first, or else `CHUNK` at a time."""
    if not by_date:
        return np.split(np.arange(len(days)), range(CHUNK, len(days), CHUNK))
    order = np.argsort(days, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(days[order])) + 1)


def epoch(
    days: np.ndarray, by_date: bool, size: int, half_life: float | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """The batches of one pass in random order, each as the positions of its samples.

    Args:
        days: (samples,): each sample's position on the clock.
        by_date: Whether a batch is one date's samples.
        size: About how many samples a batch has otherwise.
        half_life: A sample is drawn half as often as one so many dates later. None draws each once.
        rng: The source of the order.
    """
    if by_date:
        dates = in_order(days, by_date)
        return [dates[i] for i in _drawn(np.unique(days), half_life, rng)]
    # Even batches: batch normalisation cannot take a last batch of one.
    return np.array_split(_drawn(days, half_life, rng), max(1, round(len(days) / size)))


def _drawn(days: np.ndarray, half_life: float | None, rng: np.random.Generator) -> np.ndarray:
    """As many positions as there are, shuffled, each drawn in proportion to 2^(-age / half_life).

    Drawing, and not weighting, serves any loss. The draw is systematic (Madow, 1949): a position
    comes as often as its weight asks for, rounded up or down.
    """
    order = rng.permutation(len(days))
    if not half_life:
        return order
    edges = np.cumsum(0.5 ** ((days.max() - days) / half_life))
    points = (order + rng.random()) * edges[-1] / len(days)
    return edges.searchsorted(points).clip(max=len(days) - 1)
