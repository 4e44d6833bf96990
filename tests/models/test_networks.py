import numpy as np
import pytest
import torch

from nextbell import PlstmTal, UserError
from nextbell.experiment.config.compose import compose
from nextbell.experiment.run import evaluate
from nextbell.models.mixer import Mixer
from nextbell.models.mlp import widths

SPACE = compose(["model=plstm_tal"]).model.space
CHOICES = "model.network.activation", "model.trainer.optimizer", "model.loss"


def test_the_output_reads_the_attended_context_and_the_last_state():
    torch.manual_seed(0)
    network, x = PlstmTal(3, 1, window=6, units=4, shortcut=False).eval(), torch.randn(5, 6, 3)
    h, first, _, second = network.cell(x), *network.align
    scores = (torch.tanh(h @ first.weight.T + first.bias) @ second.weight[0]).exp()
    weights = scores / scores.sum(dim=1, keepdim=True)
    context = torch.einsum("bt,btu->bu", weights, h)
    torch.testing.assert_close(network.attention(x), weights)
    torch.testing.assert_close(network(x), network.output(torch.cat([context, h[:, -1]], dim=1)))


@pytest.mark.parametrize("key", CHOICES)
def test_each_of_the_papers_choices_trains_another_model(key, setup_of):
    runs = [evaluate(setup_of("model=plstm_tal", f"{key}={value}")) for value in SPACE[key]]
    assert len({run.predictions["probability"].sum() for run in runs}) == len(SPACE[key])


def test_a_brick_keeps_its_width_and_a_funnel_narrows():
    assert widths(10, 2, "brick") == [10, 10, 10]
    assert widths(10, 2, "funnel") == [10, 7, 4]


@pytest.mark.parametrize(
    ("inputs", "read"), [("prices", [1, 0]), ("text", [0, 1]), ("both", [1, 1])]
)
def test_the_mixer_reads_only_the_inputs_asked_for(inputs, read):
    x = torch.randn(4, 5, 2, requires_grad=True)
    Mixer(["ohlcv", "text"], 1, inputs=inputs)(x).sum().backward()
    assert (x.grad.abs().sum(dim=(0, 1)) > 0).tolist() == read


def test_early_stopping_ends_after_the_patience_and_keeps_the_best_epoch(setup_of):
    fitted = evaluate(setup_of("model=mlp", "budget=full")).fitted
    losses = fitted.model_.history_["validation loss"]
    assert len(losses) == np.argmin(losses) + 1 + 3
    y = fitted.target.labels(setup_of().universe.market)[fitted.valid_rows_]
    likelihood = np.where(y == 1, fitted.valid_outputs_, 1 - fitted.valid_outputs_)
    assert -np.log(likelihood).mean() == pytest.approx(min(losses), rel=1e-5)


def test_a_loss_that_stops_being_a_number_gets_a_message(setup_of):
    wild = "model.trainer.optimizer=sgd", "model.trainer.lr=1e12", "model.trainer.clip=null"
    with pytest.raises(UserError, match="stopped being a number"):
        evaluate(setup_of("model=mlp", "target=price", *wild))
