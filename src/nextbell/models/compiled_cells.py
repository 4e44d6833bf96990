"""The compiled LSTM and GRU kernels, as functions that torch can train."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nextbell.numerics.kernels import gru, peephole
from nextbell.numerics.kernels.simd import REVISION

_BLOCK = 128
"""Rows given to the kernel at once, so that a large batch still works within the CPU's cache."""
_GATES_IN_TORCH = [1, 0, 3, 2]  # Where `nn.LSTM` keeps the forget, input, output and candidate.


class _Passes(NamedTuple):
    forward: Callable[..., None]
    backward: Callable[..., None]
    scratch: int  # Arrays of (batch, units) that the backward pass works in.


def takes(*tensors: Tensor) -> bool:
    """Whether the kernels can work on these: float32 on the CPU."""
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def hidden_states(x: Tensor, activation: str, *weights: Tensor) -> Tensor:
    """(batch, steps, features) -> (batch, steps, units), with the weights of a `PeepholeLstm`."""
    code = peephole.ACTIVATIONS.index(activation)
    forward = partial(peephole.forward, code)
    backward = partial(peephole.backward, code)
    return _in_blocks(_Passes(forward, backward, peephole.SCRATCH), x, *weights)


def hidden_states_of(rnn: nn.RNNBase, x: Tensor) -> Tensor:
    """What an LSTM or a GRU, of one layer and one direction, gives for (batch, steps, features)."""
    units = rnn.hidden_size
    from_x, from_h, bias_x, bias_h = (one.unflatten(0, (-1, units)) for one in rnn.parameters())
    if isinstance(rnn, nn.GRU):
        bias = torch.cat([bias_x[:2] + bias_h[:2], bias_x[2:], bias_h[2:]])
        passes = _Passes(gru.forward, gru.backward, gru.SCRATCH)
        return _in_blocks(passes, x, from_x.mT, from_h.mT, bias)
    from_x, from_h, bias = (one[_GATES_IN_TORCH] for one in (from_x, from_h, bias_x + bias_h))
    return hidden_states(x, "tanh", from_x.mT, from_h.mT, x.new_empty(0, units, units), bias)


def _in_blocks(passes: _Passes, x: Tensor, *weights: Tensor) -> Tensor:
    weights = tuple(one.contiguous() for one in weights)
    blocks = [_Compiled.apply(passes, rows.transpose(0, 1), *weights) for rows in x.split(_BLOCK)]
    return (blocks[0] if len(blocks) == 1 else torch.cat(blocks, dim=1)).transpose(0, 1)


class _Compiled(torch.autograd.Function):
    """A kernel as one autograd node, from (steps, batch, features) to (steps, batch, units).

    torch allocates every buffer, because it aligns them to cache lines and numpy does not.
    """

    @staticmethod
    def forward(ctx: Any, passes: _Passes, x: Tensor, *weights: Tensor) -> Tensor:
        x = x.contiguous()
        steps, batch, _ = x.shape
        units = weights[0].shape[2]
        gates = x.new_empty(steps, 4, batch, units)
        cells = x.new_empty(steps + 1, batch, units)
        hidden = x.new_empty(steps, batch, units)
        passes.forward(_arrays(x, gates, cells, hidden), _arrays(*weights), REVISION)
        ctx.passes = passes
        ctx.save_for_backward(x, gates, cells, hidden, *weights)
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        x, gates, cells, hidden, *weights = ctx.saved_tensors
        d_weights = [w.new_zeros(w.shape) for w in weights]
        wants_x = ctx.needs_input_grad[1]
        d_x = torch.zeros_like(x if wants_x else x[:0])
        ctx.passes.backward(
            _arrays(x, gates, cells, hidden),
            _arrays(*(w.mT for w in weights[:-1])),
            _arrays(d_x, *d_weights),
            d_hidden.contiguous().numpy(),
            x.new_zeros(ctx.passes.scratch, *hidden.shape[1:]).numpy(),
            REVISION,
        )
        return None, d_x if wants_x else None, *d_weights


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)
