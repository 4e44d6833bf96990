"""A GRU's forward and backward passes, compiled for float32 on one CPU thread.

    r = sigmoid(x W_r + h U_r + b_r);  z = sigmoid(x W_z + h U_z + b_z)
    m = h U_n + b_m;  n = tanh(x W_n + b_n + r m);  h = n + z (h - n)

The arrays are laid out as in `peephole`. `gates` holds r, z, n and m, and `states` is
(steps + 1, batch, units): step t reads `states[t]` and writes `states[t + 1]`.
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

RESET, UPDATE, CANDIDATE, RECALLED = range(4)
# The backward pass's scratch starts with the gradients of those four, before their activations.
_D_STATE, SCRATCH = range(4, 6)
_ONE = float32(1)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def forward(
    saved: tuple[np.ndarray, ...], weights: tuple[np.ndarray, ...], _revision: np.ndarray
) -> None:
    """Fill `gates`, `states` and `hidden` from `x` (steps, batch, features)."""
    x, gates, states, hidden = saved
    input_weight, hidden_weight, bias = weights
    clear(states[0])
    for t in range(len(x)):
        for gate in range(4):
            fill_rows(gates[t, gate], bias[gate])
        for gate in range(3):
            add_product(gates[t, gate], x[t], input_weight[gate], False)
            if t > 0:
                add_product(gates[t, _fed_by_state(gate)], states[t], hidden_weight[gate], False)
        for gate in (RESET, UPDATE):
            drive = gates[t, gate]
            for k in range(drive.size):
                drive.flat[k] = sigmoid(drive.flat[k])
        r, z, n, m = gates[t, RESET], gates[t, UPDATE], gates[t, CANDIDATE], gates[t, RECALLED]
        for k in range(n.size):
            n.flat[k] = tanh(n.flat[k] + r.flat[k] * m.flat[k])
        before, after, h = states[t], states[t + 1], hidden[t]
        for k in range(n.size):
            after.flat[k] = h.flat[k] = n.flat[k] + z.flat[k] * (before.flat[k] - n.flat[k])


@njit(cache=True, nogil=True, error_model="numpy")
def backward(
    saved: tuple[np.ndarray, ...],
    transposed: tuple[np.ndarray, ...],
    gradients: tuple[np.ndarray, ...],
    d_hidden: np.ndarray,
    scratch: np.ndarray,
    _revision: np.ndarray,
) -> None:
    """Add to `gradients` what follows from `d_hidden`, the gradient of the hidden states.

    `scratch` starts as zeros. An empty `d_x` is skipped.
    """
    x, gates, states, _ = saved
    to_x, to_state = transposed
    d_x, d_input_weight, d_hidden_weight, d_bias = gradients
    for t in range(len(x) - 1, -1, -1):
        _back_through_gates(gates[t], states[t], d_hidden[t], scratch)
        for gate in range(4):
            add_rows(d_bias[gate], scratch[gate])
        for gate in range(3):
            add_product(d_input_weight[gate], x[t], scratch[gate], True)
            if len(d_x):
                add_product(d_x[t], scratch[gate], to_x[gate], False)
            if t > 0:
                d_drive = scratch[_fed_by_state(gate)]
                add_product(d_hidden_weight[gate], states[t], d_drive, True)
                add_product(scratch[_D_STATE], d_drive, to_state[gate], False)


@inner
def _fed_by_state(gate: int) -> int:
    return RECALLED if gate == CANDIDATE else gate


@inner
def _back_through_gates(
    gates: np.ndarray, before: np.ndarray, d_hidden: np.ndarray, scratch: np.ndarray
) -> None:
    """From the new state to the four drives, and to the state before by its direct path."""
    r, z, n, m = gates[RESET], gates[UPDATE], gates[CANDIDATE], gates[RECALLED]
    d_r, d_z, d_n, d_m = scratch[RESET], scratch[UPDATE], scratch[CANDIDATE], scratch[RECALLED]
    d_h = scratch[_D_STATE]
    for k in range(before.size):
        whole, kept = d_h.flat[k] + d_hidden.flat[k], z.flat[k]
        d_h.flat[k] = whole * kept
        d_n.flat[k] = whole * (_ONE - kept)
    for k in range(before.size):
        d_z.flat[k] = d_n.flat[k] * z.flat[k] * (before.flat[k] - n.flat[k])
    for k in range(before.size):
        d_n.flat[k] *= _ONE - n.flat[k] * n.flat[k]
        d_m.flat[k] = d_n.flat[k] * r.flat[k]
    for k in range(before.size):
        d_r.flat[k] = d_m.flat[k] * m.flat[k] * (_ONE - r.flat[k])
