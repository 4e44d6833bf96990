"""The mean of several models."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nextbell.core.errors import UserError
from nextbell.data.samples import Samples, Task
from nextbell.models.base import Model
from nextbell.models.tabular import Tabular


def as_model(model: Any) -> Model:
    """A model as it is, a scikit-learn estimator as `Tabular`, a module's factory as `Network`."""
    if isinstance(model, Model):
        return model
    if hasattr(model, "fit") and not isinstance(model, type):
        return Tabular(model)
    if isinstance(model, type) and hasattr(model, "fit"):
        raise UserError(f"Give an instance of the model, as in {model.__name__}(), not its class.")
    if isinstance(model, type) or (callable(model) and not hasattr(model, "state_dict")):
        from nextbell.models.network import Network

        return Network(model)
    raise UserError(
        f"A {type(model).__name__} cannot be a model. Give a scikit-learn estimator, or an "
        "nn.Module's class rather than an instance (in YAML, with `_partial_: true`)."
    )


@dataclass(eq=False, repr=False)
class Ensemble(Model):
    """The mean of several models' outputs.

    Args:
        members: The models by name. One that is None is left out.

    Attributes:
        fitted_: The fitted members, in that order.
    """

    members: dict[str, Any]

    fitted_: Sequence[Model] = field(init=False, default=())

    @property
    def warmup(self) -> int:
        return max(member.warmup for member in self._members())

    @property
    def memory(self) -> int:
        return max(member.memory for member in self._members())

    @property
    def can_update(self) -> bool:
        return any(member.can_update for member in self._members())

    @property
    def reads_window(self) -> bool:
        return any(member.reads_window for member in self._members())

    def wants(self, block: str) -> bool:
        return any(member.wants(block) for member in self._members())

    def cannot_learn(self, task: Task) -> str:
        for member in self._members():
            reason = member.cannot_learn(task)
            if reason:
                return f"of one of its members, {reason}"
        return ""

    def warnings(self, test_start: pd.Timestamp) -> list[str]:
        return [text for member in self._members() for text in member.warnings(test_start)]

    def check(self, blocks: list[str], window: int, task: Task) -> None:
        for member in self._members():
            member.check_parameters()
            member.check(blocks, window, task)

    def start_up(self, train: Samples) -> None:
        for member in self._members():
            member.start_up(train)

    def fit(self, train: Samples, valid: Samples, task: Task) -> Self:
        task = replace(task, on_epoch=None)
        self.fitted_ = [clone(member) for member in self._members()]
        for member in self.fitted_:
            member.fit(train, valid, task)
        return self

    def refitted(self, everything: Samples, new: Samples, task: Task, always: bool) -> Self:
        later = copy(self)
        later.fitted_ = [member.refitted(everything, new, task, always) for member in self.fitted_]
        return self if later.fitted_ == self.fitted_ else later

    def update(self, new: Samples, task: Task) -> None:
        for member in self._updating():
            member.update(new, task)

    def unmoved(self, later: Self, samples: Samples) -> list[str]:
        pairs = zip(self._updating(), later._updating(), strict=True)
        return [name for before, after in pairs for name in before.unmoved(after, samples)]

    def predict(self, samples: Samples) -> np.ndarray:
        outputs = [np.reshape(one.predict(samples), (len(samples), -1)) for one in self.fitted_]
        return np.mean(outputs, axis=0)

    def size(self) -> int | None:
        sizes = [member.size() for member in self.fitted_]
        return None if None in sizes else sum(filter(None, sizes))

    def _updating(self) -> list[Model]:
        """The fitted members that take part in an update."""
        return [member for member in self.fitted_ if member.can_update]

    def _members(self) -> list[Model]:
        members = [as_model(member) for member in self.members.values() if member is not None]
        if not members:
            raise UserError("model.members is empty. An ensemble needs at least one model.")
        return members
