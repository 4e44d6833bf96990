"""The peephole LSTM's forward and backward passes, compiled for float32 on one CPU thread.

Arrays are contiguous and step-major. `gates` is (steps, 4, batch, units), after activation.
`cells` is (steps + 1, batch, units): step t reads `cells[t]` and writes `cells[t + 1]`.
Peephole weights of length 0 give the plain LSTM.
"""

import numpy as np
from numba import float32, njit

from nextbell.numerics.kernels.simd import (
    add_product,
    add_rows,
    clear,
    fill_rows,
    inner,
    sigmoid,
    tanh,
)

FORGET, INPUT, OUTPUT, CANDIDATE = range(4)
ACTIVATIONS = ("relu", "tanh", "sigmoid", "linear")
_RELU, _TANH, _SIGMOID, _LINEAR = range(4)

# The backward pass's scratch is (SCRATCH, batch, units). It starts with the four gates' gradients.
_D_HIDDEN, _D_CELL, _CELL_OUTPUT, SCRATCH = range(4, 8)

_ZERO, _ONE = float32(0), float32(1)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def forward(
    activation: int,
    saved: tuple[np.ndarray, ...],
    weights: tuple[np.ndarray, ...],
    _revision: np.ndarray,
) -> None:
    """Fill `gates`, `cells` and `hidden` from `x` (steps, batch, features)."""
    x, gates, cells, hidden = saved
    input_weight, hidden_weight, peephole_weight, bias = weights
    peeps = len(peephole_weight) > 0
    clear(cells[0])
    for t in range(len(x)):
        for gate in range(4):
            drive = gates[t, gate]
            fill_rows(drive, bias[gate])
            add_product(drive, x[t], input_weight[gate], False)
            if t > 0:
                add_product(drive, hidden[t - 1], hidden_weight[gate], False)
                if peeps and gate < OUTPUT:
                    add_product(drive, cells[t], peephole_weight[gate], False)

        f, i, o, g = gates[t, FORGET], gates[t, INPUT], gates[t, OUTPUT], gates[t, CANDIDATE]
        _activate(f, _SIGMOID)  # eq. 4
        _activate(i, _SIGMOID)  # eq. 5
        _activate(g, activation)  # eq. 6
        before, c, h = cells[t], cells[t + 1], hidden[t]
        for k in range(h.size):
            c.flat[k] = h.flat[k] = f.flat[k] * before.flat[k] + i.flat[k] * g.flat[k]  # eq. 7
        if peeps:
            add_product(o, c, peephole_weight[OUTPUT], False)
        _activate(o, _SIGMOID)  # eq. 8
        _activate(h, activation)
        for k in range(h.size):
            h.flat[k] *= o.flat[k]  # eq. 9


@njit(cache=True, nogil=True, error_model="numpy")
def backward(
    activation: int,
    saved: tuple[np.ndarray, ...],
    transposed: tuple[np.ndarray, ...],
    gradients: tuple[np.ndarray, ...],
    d_states: np.ndarray,
    scratch: np.ndarray,
    _revision: np.ndarray,
) -> None:
    """Add to `gradients` what follows from `d_states`, the gradient of the hidden states.

    `scratch` starts as zeros. An empty `d_x` is skipped. Each step adds its share of the weights'
    gradients at once, while its own gradients are still in the CPU's cache.
    """
    x, gates, cells, hidden = saved
    to_x, to_hidden, to_cell = transposed
    d_x, d_input_weight, d_hidden_weight, d_peephole_weight, d_bias = gradients
    d_h, d_c = scratch[_D_HIDDEN], scratch[_D_CELL]
    peeps = len(to_cell) > 0
    for t in range(len(x) - 1, -1, -1):
        _back_through_output(activation, gates[t, OUTPUT], cells[t + 1], d_states[t], scratch)
        if peeps:
            add_product(d_c, scratch[OUTPUT], to_cell[OUTPUT], False)
            add_product(d_peephole_weight[OUTPUT], cells[t + 1], scratch[OUTPUT], True)
        _back_through_cell(activation, gates[t], cells[t], scratch)

        clear(d_h)
        for gate in range(4):
            d_drive = scratch[gate]
            add_rows(d_bias[gate], d_drive)
            add_product(d_input_weight[gate], x[t], d_drive, True)
            if len(d_x):
                add_product(d_x[t], d_drive, to_x[gate], False)
            if t > 0:
                add_product(d_hidden_weight[gate], hidden[t - 1], d_drive, True)
                add_product(d_h, d_drive, to_hidden[gate], False)
                if peeps and gate < OUTPUT:
                    add_product(d_peephole_weight[gate], cells[t], d_drive, True)
                    add_product(d_c, d_drive, to_cell[gate], False)


@inner
def _back_through_output(
    activation: int, o: np.ndarray, c: np.ndarray, d_state: np.ndarray, scratch: np.ndarray
) -> None:
    """Eq. 9 and 8: from the hidden state to the output gate's drive and the cell."""
    d_h, d_c, d_o = scratch[_D_HIDDEN], scratch[_D_CELL], scratch[OUTPUT]
    output = scratch[_CELL_OUTPUT]
    for k in range(c.size):
        output.flat[k] = c.flat[k]
    _activate(output, activation)
    for k in range(c.size):
        gate, value = o.flat[k], output.flat[k]
        passed = (d_h.flat[k] + d_state.flat[k]) * gate
        d_o.flat[k] = passed * value * (_ONE - gate)
        d_c.flat[k] += passed * _slope(value, activation)


@inner
def _back_through_cell(
    activation: int, gates: np.ndarray, before: np.ndarray, scratch: np.ndarray
) -> None:
    """Eq. 7 to 4: from the cell to the other three drives and the cell before."""
    f, i, g = gates[FORGET], gates[INPUT], gates[CANDIDATE]
    d_f, d_i, d_g, d_c = scratch[FORGET], scratch[INPUT], scratch[CANDIDATE], scratch[_D_CELL]
    for k in range(before.size):
        admitted = d_c.flat[k] * i.flat[k]
        d_i.flat[k] = admitted * g.flat[k] * (_ONE - i.flat[k])
        d_g.flat[k] = admitted * _slope(g.flat[k], activation)
    for k in range(before.size):
        kept = d_c.flat[k] * f.flat[k]
        d_f.flat[k] = kept * before.flat[k] * (_ONE - f.flat[k])
        d_c.flat[k] = kept


@inner
def _activate(values: np.ndarray, activation: int) -> None:
    if activation == _SIGMOID:
        for k in range(values.size):
            values.flat[k] = sigmoid(values.flat[k])
    elif activation == _TANH:
        for k in range(values.size):
            values.flat[k] = tanh(values.flat[k])
    elif activation == _RELU:
        for k in range(values.size):
            values.flat[k] = _ZERO if values.flat[k] < _ZERO else values.flat[k]


@inner
def _slope(output: np.float32, activation: int) -> np.float32:
    """The activation's derivative, from its output."""
    if activation == _SIGMOID:
        return output * (_ONE - output)
    if activation == _TANH:
        return _ONE - output * output
    return _ONE if activation == _LINEAR or output > _ZERO else _ZERO
