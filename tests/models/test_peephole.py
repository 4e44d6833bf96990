import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nextbell.core.errors import UserError
from nextbell.models.peephole import PeepholeLstm
from nextbell.models.recurrent import Encoder

FUNCTIONS = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "linear": lambda z: z,
    "sigmoid": torch.sigmoid,
}
TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-12}


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def random_layer(features, units, activation="tanh"):
    layer = PeepholeLstm(features, units, activation)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5 / max(features, units) ** 0.5)
    return layer


def equations(layer, x):
    act = FUNCTIONS[layer.activation]
    w, u, p, b = layer.input_weight, layer.hidden_weight, layer.peephole_weight, layer.bias

    def gate(k, c, h, x_t):
        return torch.sigmoid(torch.cat([c, h, x_t], 1) @ torch.cat([p[k], u[k], w[k]]) + b[k])

    h = c = x.new_zeros(len(x), layer.units)
    states = []
    for x_t in x.unbind(1):
        f = gate(0, c, h, x_t)  # eq. 4
        i = gate(1, c, h, x_t)  # eq. 5
        candidate = act(x_t @ w[3] + h @ u[3] + b[3])  # eq. 6
        c = f * c + i * candidate  # eq. 7
        o = gate(2, c, h, x_t)  # eq. 8
        h = o * act(c)  # eq. 9
        states.append(h)
    return torch.stack(states, 1)


def outputs_and_gradients(run, layer, x, upstream):
    x = x.clone().requires_grad_()
    states = run(layer, x)
    return states, *torch.autograd.grad(states, [x, *layer.parameters()], upstream)


def assert_follows_the_equations(layer, batch, steps, dtype):
    x, upstream = (
        torch.randn(batch, steps, layer.n_features),
        torch.randn(batch, steps, layer.units),
    )
    exact = copy.deepcopy(layer).double()
    expected = outputs_and_gradients(equations, exact, x.double(), upstream.double())
    actual = outputs_and_gradients(
        PeepholeLstm.forward, layer.to(dtype), x.to(dtype), upstream.to(dtype)
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.dtype == dtype
        assert_close(
            ours.double(), theirs, rtol=0, atol=TOLERANCE[dtype] * theirs.abs().max().item()
        )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("activation", FUNCTIONS)
def test_outputs_and_gradients_follow_the_equations(activation, dtype):
    assert_follows_the_equations(random_layer(17, 64, activation), 9, 20, dtype)


@pytest.mark.parametrize(
    ("batch", "steps", "features", "units"),
    [(1, 1, 1, 1), (3, 4, 2, 3), (7, 3, 5, 13), (13, 5, 70, 50), (5, 2, 16, 150), (300, 3, 4, 16)],
)
def test_any_size_follows_the_equations(batch, steps, features, units):
    assert_follows_the_equations(random_layer(features, units), batch, steps, torch.float32)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_zero_peepholes_give_torchs_lstm(dtype):
    lstm, layer = nn.LSTM(5, 24, batch_first=True, dtype=dtype), PeepholeLstm(5, 24).to(dtype)
    order = [1, 0, 3, 2]  # torch stacks input, forget, candidate, output
    layer.load_state_dict(
        {
            "input_weight": lstm.weight_ih_l0.view(4, 24, 5)[order].mT,
            "hidden_weight": lstm.weight_hh_l0.view(4, 24, 24)[order].mT,
            "peephole_weight": torch.zeros(3, 24, 24),
            "bias": (lstm.bias_ih_l0 + lstm.bias_hh_l0).view(4, 24)[order],
        }
    )
    x = torch.randn(6, 20, 5, dtype=dtype)
    assert_close(layer(x), lstm(x)[0])


def test_a_row_depends_on_neither_its_batch_nor_grad_mode():
    layer, x = random_layer(5, 50), torch.randn(200, 6, 5)
    together = layer(x)
    with torch.no_grad():
        assert torch.equal(torch.cat([layer(rows) for rows in x.split(7)]), together)
        assert layer(x[:0]).shape == (0, 6, 50)


def test_gradients_repeat_exactly_when_the_input_needs_none():
    layer, x = random_layer(5, 32), torch.randn(10, 6, 5)
    first = torch.autograd.grad(layer(x).sum(), list(layer.parameters()))
    second = torch.autograd.grad(layer(x.requires_grad_()).sum(), list(layer.parameters()))
    assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_nan_reaches_the_later_states_of_its_row_only(activation):
    x = torch.randn(2, 4, 3)
    x[0, 2, 1] = torch.nan
    states = random_layer(3, 16, activation)(x)
    assert states.isnan().any(2).tolist() == [[False, False, True, True], [False] * 4]


def test_huge_inputs_saturate_the_gates():
    layer, x = random_layer(1, 16), 1e30 * torch.randn(4, 5, 1)
    assert_close(layer(x), equations(layer, x))


def test_other_devices_need_no_kernel():
    states = PeepholeLstm(3, 8).to("meta")(torch.empty(2, 5, 3, device="meta"))
    assert (states.shape, states.device.type) == ((2, 5, 8), "meta")


def test_the_forget_gate_starts_open():
    assert PeepholeLstm(3, 2).bias.tolist() == [[1, 1], [0, 0], [0, 0], [0, 0]]


def test_bad_arguments_are_refused():
    with pytest.raises(UserError, match="relu, tanh, linear, sigmoid"):
        PeepholeLstm(3, 8, "gelu")
    with pytest.raises(ValueError, match=r"\(batch, steps, 3\)"):
        PeepholeLstm(3, 8)(torch.zeros(2, 5, 4))


@pytest.mark.parametrize(("batch", "features", "units"), [(3, 2, 5), (130, 17, 32)])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_plain_cell_on_its_kernel_has_torchs_states_and_gradients(cell, batch, features, units):
    encoder = Encoder(cell, features, units)
    x = torch.randn(batch, 7, features, requires_grad=True)
    inputs, pull = (x, *encoder.parameters()), torch.randn(batch, 7, units)
    ours, theirs = encoder(x), encoder.rnn(x)[0]
    assert encoder.compiled
    assert_close(ours, theirs)
    gradients = [torch.autograd.grad(states, inputs, pull) for states in (ours, theirs)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)
