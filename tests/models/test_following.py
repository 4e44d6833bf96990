"""An ensemble whose weights follow its members' record."""

import numpy as np
import pytest

from nextbell.core.frame import Frame
from nextbell.data.samples import STANDARD_SCORE, Samples, Task
from nextbell.models.following import Following
from nextbell.models.passthrough import Passthrough

TASK, STOCKS = Task(unit=STANDARD_SCORE), 200


def dated(rng, dates, effects):
    """Two correlated blocks, each of which moves the labels by its effect."""
    values = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], dates * STOCKS)
    labels = values @ effects + rng.normal(size=len(values))
    frame = Frame(values, ("first", "second"), ("x", "y"))

    class Dated(Samples):
        days = np.arange(len(values)) // STOCKS

    return Dated.of(frame, labels[:, None])


@pytest.mark.parametrize("seed", range(3))
def test_a_reserve_takes_over_when_the_member_before_it_turns_bad(seed):
    rng = np.random.default_rng(seed)
    members = {name: Passthrough(reads=[name]) for name in ("first", "second")}
    model = Following(members, reserves=["second"], half_life=40, prior=5)
    model.fit(*[dated(rng, 5, [0.1, 0])] * 2, TASK)
    assert model.weights_[1] == 0
    for effects, expected in ([0.2, 0], [0.2, 0]), ([-0.1, 0.24], [0, 0.2]):
        for _ in range(15):
            model.update(dated(rng, 20, effects), TASK)
        assert model.weights_ == pytest.approx(expected, abs=0.03)
