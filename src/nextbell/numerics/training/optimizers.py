"""torch's optimizers and schedules, by name or as the user builds them."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

from torch import optim
from torch.optim import lr_scheduler

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": optim.SGD,
    "adam": partial(optim.Adam, fused=True),
    "adamw": partial(optim.AdamW, fused=True),
    "adamax": optim.Adamax,
    "rmsprop": optim.RMSprop,
    "adagrad": optim.Adagrad,
    "adadelta": optim.Adadelta,
}


def cosine(optimizer: optim.Optimizer, total_steps: int) -> lr_scheduler.LRScheduler:
    """lr (1 + cos(pi step / total_steps)) / 2, as in Loshchilov and Hutter (2017)."""
    return lr_scheduler.CosineAnnealingLR(optimizer, total_steps)


SCHEDULES = {"cosine": cosine}


def sets_own_rate(schedule: Callable[..., Any] | None) -> bool:
    """Whether a schedule discards the optimizer's learning rate, where most only scale it."""
    factory = schedule.func if isinstance(schedule, partial) else schedule
    return factory in (lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)


def built(factory: Callable[..., Any], first: Any, **offered: Any) -> Any:
    """`factory(first)`, with those of `offered` that it names and has not been given already."""
    given = factory.keywords if isinstance(factory, partial) else {}
    wanted = signature(factory).parameters.keys() - given.keys()
    return factory(first, **{name: value for name, value in offered.items() if name in wanted})


class Schedule:
    """Steps a scheduler: after each batch if it takes `total_steps`, and else after each epoch.

    Args:
        factory: Makes the scheduler from the optimizer. None keeps the learning rate as it is.
        optimizer: Whose learning rate it sets.
        total_steps: The most batches that training can take.
    """

    def __init__(
        self, factory: Callable[..., Any] | None, optimizer: optim.Optimizer, total_steps: int
    ) -> None:
        self.scheduler = None
        self.by_batch = False
        if factory is not None:
            self.scheduler = built(factory, optimizer, total_steps=total_steps)
            self.by_batch = "total_steps" in signature(factory).parameters

    def after_batch(self) -> None:
        """Call it once the optimizer has stepped."""
        if self.scheduler and self.by_batch:
            self.scheduler.step()

    def after_epoch(self, validation_loss: float) -> None:
        """Call it once the epoch has been validated."""
        if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
            self.scheduler.step(validation_loss)
        elif self.scheduler and not self.by_batch:
            self.scheduler.step()
