"""The compiled LSTM kernel, with or without peepholes, as a function that torch can train."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nextbell.kernels import peephole_kernel as kernel
from nextbell.kernels.simd import REVISION

_BLOCK = 128
"""Rows given to the kernel at once, so that a large batch still works within the CPU's cache."""
_GATES_IN_TORCH = [1, 0, 3, 2]  # Where `nn.LSTM` keeps the forget, input, output and candidate.


def takes(*tensors: Tensor) -> bool:
    """Whether the kernel can work on these: float32 on the CPU."""
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def hidden_states(x: Tensor, activation: str, *weights: Tensor) -> Tensor:
    """(batch, steps, features) -> (batch, steps, units), with the weights of a `PeepholeLstm`."""
    code = kernel.ACTIVATIONS.index(activation)
    blocks = [_Compiled.apply(code, rows.transpose(0, 1), *weights) for rows in x.split(_BLOCK)]
    return (blocks[0] if len(blocks) == 1 else torch.cat(blocks, dim=1)).transpose(0, 1)


def hidden_states_of(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """What `lstm`, of one layer and one direction, gives for (batch, steps, features)."""
    units = lstm.hidden_size
    from_x, from_h, bias_x, bias_h = lstm.parameters()

    def by_gate(weight: Tensor) -> Tensor:
        return weight.unflatten(0, (4, units))[_GATES_IN_TORCH]

    matrices = by_gate(from_x).mT, by_gate(from_h).mT, x.new_empty(0, units, units)
    return hidden_states(x, "tanh", *matrices, by_gate(bias_x + bias_h))


class _Compiled(torch.autograd.Function):
    """The kernel as one autograd node, from (steps, batch, features) to (steps, batch, units).

    torch allocates every buffer, because it aligns them to cache lines and numpy does not.
    """

    @staticmethod
    def forward(ctx: Any, activation: int, x: Tensor, *weights: Tensor) -> Tensor:
        x = x.contiguous()
        steps, batch, units = len(x), x.shape[1], weights[0].shape[2]
        gates = x.new_empty(steps, 4, batch, units)
        cells = x.new_empty(steps + 1, batch, units)
        hidden = x.new_empty(steps, batch, units)
        kernel.forward(activation, _arrays(x, gates, cells, hidden), _arrays(*weights), REVISION)
        ctx.activation = activation
        ctx.save_for_backward(x, gates, cells, hidden, *weights)
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        x, gates, cells, hidden, *weights = ctx.saved_tensors
        d_weights = [w.new_zeros(w.shape) for w in weights]
        wants_x = ctx.needs_input_grad[1]
        d_x = torch.zeros_like(x if wants_x else x[:0])
        kernel.backward(
            ctx.activation,
            _arrays(x, gates, cells, hidden),
            _arrays(*(w.mT for w in weights[:3])),
            _arrays(d_x, *d_weights),
            d_hidden.contiguous().numpy(),
            x.new_zeros(kernel.SCRATCH, *hidden.shape[1:]).numpy(),
            REVISION,
        )
        return None, d_x if wants_x else None, *d_weights


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)
