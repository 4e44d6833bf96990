from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import pearsonr
from torch import nn

from nextbell.core import progress
from nextbell.core.errors import UserError
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.run import evaluate
from nextbell.models.network import Network
from nextbell.numerics.training import batching
from nextbell.numerics.training.batching import Examples
from nextbell.numerics.training.optimizers import OPTIMIZERS
from nextbell.numerics.training.supervised import correlation, pairwise
from nextbell.numerics.training.trainer import Trainer

from ..laws.test_no_lookahead import holds

EXAMPLE = Path(__file__).parents[2] / "examples" / "across_stocks"
STOCKS = "dataset=planted_universe", "dataset.stocks=30", "dataset.rows=250", "split=holdout"
STRONG = *STOCKS, "dataset.coefficient=0.4", "window=1"


class One(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(1))


def descended(batches=1, **settings):
    """The weight after each epoch, and the one that is kept, on a loss whose gradient is 1."""
    trainer = Trainer(**{"optimizer": "sgd", "lr": 0.1, "patience": None} | settings, batch_size=1)
    data = Examples(np.ones((batches, 1)).__getitem__, np.ones((batches, 1)), np.arange(batches))

    def validate(module):
        return {"validation loss": 1.0, "weight": module.weight.item()}

    weights, history = trainer.train(One, lambda module, *_: module.weight.sum(), data, validate)
    return np.array(history["weight"]), weights["weight"].item()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_named_optimizer_is_torchs_class(name):
    (kind,) = (kind for key, kind in vars(torch.optim).items() if key.lower() == name)
    weight = torch.ones(1, requires_grad=True)
    reference = kind([weight], lr=0.1, weight_decay=0.2)
    for _ in range(5):
        weight.grad = torch.ones(1)
        reference.step()
    for optimizer in (name, kind):
        kept = descended(optimizer=optimizer, epochs=5, weight_decay=0.2)[1]
        assert kept == pytest.approx(weight.item(), abs=1e-6)


def test_the_cosine_schedule_falls_over_all_batches():
    rates = 0.1 * (1 + np.cos(np.pi * np.arange(12) / 12)) / 2
    weights, _ = descended(batches=3, epochs=4, schedule="cosine")
    np.testing.assert_allclose(weights, 1 - rates.cumsum()[2::3], atol=1e-6)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (partial(torch.optim.lr_scheduler.StepLR, step_size=2, gamma=0.5), [0.1, 0.1, 0.05]),
        (partial(torch.optim.lr_scheduler.ReduceLROnPlateau, patience=0), [0.1, 0.1, 0.01]),
    ],
)
def test_torchs_schedules_step_once_an_epoch(schedule, rates):
    weights, _ = descended(batches=2, epochs=3, schedule=schedule)
    np.testing.assert_allclose(weights, 1 - 2 * np.cumsum(rates), atol=1e-6)


def test_the_average_of_the_weights_is_validated_and_kept_but_not_trained_on():
    mean, means = 1.0, []
    for steps in range(1, 7):
        mean += (1 - 0.1 * steps - mean) / 4
        means.append(mean)
    weights, kept = descended(batches=2, epochs=3, average=4)
    np.testing.assert_allclose([*weights, kept], [*means[1::2], mean], atol=1e-6)


@pytest.mark.parametrize("by_date", [False, True])
def test_a_date_one_half_life_older_is_drawn_half_as_often(by_date):
    days, rng = np.repeat([0, 10, 20], 4), np.random.default_rng(0)
    drawn = np.concatenate(
        [b for _ in range(500) for b in batching.epoch(days, by_date, 4, 10, rng)]
    )
    shares = np.bincount(days[drawn] // 10) / len(drawn)
    np.testing.assert_allclose(shares, np.array([1, 2, 4]) / 7, atol=0.02)


def test_by_date_a_batch_is_all_of_one_date():
    days = np.array([7, 7, 3, 3, 3, 9, 7])
    dates = [[2, 3, 4], [0, 1, 6], [5]]
    assert [list(batch) for batch in batching.in_order(days, True)] == dates
    training = batching.epoch(days, True, 2, None, np.random.default_rng(0))
    assert sorted(list(batch) for batch in training) == sorted(dates)


def test_the_ranking_losses_against_their_definitions():
    outputs, labels = torch.tensor([[0.3], [-1.0], [2.0]]), torch.tensor([[1.0], [0.0], [0.0]])
    assert correlation(outputs, labels) == pytest.approx(1 - pearsonr(outputs, labels)[0][0])
    assert pairwise(outputs, labels) == pytest.approx(np.log1p(np.exp([-1.3, 1.7])).mean())
    for loss in (correlation, pairwise):  # A date with one stock teaches nothing.
        lone = torch.ones(1, 1, requires_grad=True)
        loss(lone, labels[:1]).backward()
        assert lone.grad == 0


@pytest.mark.parametrize(
    "settings",
    [
        "model.loss=correlation model.trainer.batches=by_date",
        "model.loss=pairwise model.trainer.batches=by_date model.trainer.half_life=200",
        "model.loss={_target_:torch.nn.SmoothL1Loss}"
        " model.trainer.optimizer={_target_:torch.optim.NAdam}"
        " model.trainer.schedule={_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:0.01}",
    ],
)
def test_each_loss_forecasts_returns_in_their_own_unit(settings, setup_of):
    setup = setup_of(*STRONG, "model=mlp", "target=return", *settings.split())
    assert evaluate(setup).scores.model["r2_oos"] > 0.01


def test_the_example_attends_across_stocks_and_keeps_the_laws(setup_of, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    files = [EXAMPLE / "across.py", EXAMPLE / "model" / "across.yaml"]
    assert sum(len(file.read_text("utf-8").splitlines()) for file in files) < 30
    setup = setup_of(*STRONG, "model=across", "target=rank", config_dir=EXAMPLE)
    result = evaluate(setup)
    assert result.scores.skill
    assert holds(setup_of(*STRONG, "model=across", "++model.trainer.epochs=1", config_dir=EXAMPLE))

    fitted, universe = result.fitted, setup.universe
    together = fitted.usable(universe, np.array([240, 241]))
    first = together[together.days == 240]
    alone = fitted.outputs(first)
    np.testing.assert_allclose(fitted.outputs(together)[: len(first)], alone, atol=1e-12)
    assert not np.allclose(fitted.outputs(first[:5]), alone[:5])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=cross_stock", "this data has one"),
        ("model=mlp model.trainer.batches=dates", "by_date"),
        ("model=mlp model.trainer.schedule=linear", "cosine"),
        ("model=mlp model.loss=correlation", "no loss for classes.*binary_crossentropy"),
        ("model=mlp model.loss=hinge target=price", "hinge is no loss for numbers.*huber"),
        ("model=mlp model.loss=binary_crossentropy target=price", "no loss for numbers"),
        ("model=mlp model.loss={_target_:torch.sub}", "one number for a batch"),
        ("model=mlp model.trainer.optimizer={_target_:torch.optim.SGD,speed:1}", "speed"),
        ("feature_selector=cae feature_selector.trainer.half_life=50", "Only the model's"),
        ("split.update_every=5", "cannot be updated"),
    ],
)
def test_what_cannot_work_is_refused_by_name(overrides, message, setup_of):
    with pytest.raises(UserError, match=message):
        evaluate(setup_of(*overrides.split()))


@pytest.mark.parametrize(
    ("target", "losses"),
    [("direction", "binary_crossentropy hinge"), ("price", "squared_error absolute")],
)
def test_the_default_loss_and_the_searched_ones_follow_the_target(target, losses, setup_of, cheap):
    chain = "model=plstm_tal", f"target={target}"
    searched = settle(compose(cheap(*chain)))["model"]["space"]["model.loss"]
    assert searched[:2] == losses.split()
    default, usual, other = (
        evaluate(setup_of("model=mlp", chain[1], f"model.loss={loss}")).validation_loss
        for loss in ("auto", *losses.split())
    )
    assert default == usual != other


def test_a_learning_curve_shows_one_measure_on_both_kinds_of_rows(setup_of):
    def hundredfold(outputs, labels):
        return 100 * torch.nn.functional.binary_cross_entropy_with_logits(outputs, labels)

    setup = setup_of("model=mlp", "split=holdout")
    setup.forecaster.model.loss = hundredfold
    figures = {one.title: one.table for one in evaluate(setup).stages}
    own, entropy = (figures[f"Model {name} by epoch"] for name in ("loss", "cross-entropy"))
    assert list(own) == ["training loss", "validation loss"]
    for rows in ("training", "validation"):
        expected = 100 * entropy[f"{rows} cross-entropy"]
        np.testing.assert_allclose(own[f"{rows} loss"], expected, rtol=0.01)


def test_training_time_leaves_out_what_a_model_needs_to_start_up(setup_of, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(Network, "start_up", lambda *_: clock.insert(0, clock[0] + 9.5))
    assert evaluate(setup_of("model=mlp", "split=holdout")).seconds["model"] == 0 < clock[0]


@pytest.mark.parametrize(
    ("samples", "epochs", "steps"), [(3_200, 4, 50), (25_600, 3, 200), (102_400, 2, 200)]
)
def test_patience_and_batch_size_follow_the_number_of_samples(samples, epochs, steps):
    sizes = []

    def loss(module, x, y):
        sizes.append(len(x))
        return module(x).sum()

    data = Examples(lambda at: np.ones((len(at), 1)), np.ones((samples, 1)), np.arange(samples))
    build, never_better = partial(torch.nn.Linear, 1, 1), lambda _: {"validation loss": 1.0}
    Trainer("sgd", patience="auto").train(build, loss, data, never_better)
    assert sizes == [samples // steps] * (epochs * steps)
