"""The compiled LSTM and GRU kernels, as functions that torch can train."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nextbell.numerics.kernels import gru, peephole
from nextbell.numerics.kernels.simd import REVISION

_BLOCK = 128
"""Rows given to the kernel at once, so that a large batch still works within the CPU's cache."""
_GATES_IN_TORCH = [1, 0, 3, 2]  # Where `nn.LSTM` keeps the forget, input, output and candidate.


Arrays = Sequence[np.ndarray]


class _Cell:
    """A pair of kernels, and how they want a module's weights: by default, as it stores them.

    The weights are rearranged outside autograd, whose bookkeeping would cost a small network more
    than its kernels do.

    Attributes:
        scratch: How many arrays of (batch, units) the backward pass works in.
    """

    forward: Callable[..., None]
    backward: Callable[..., None]
    scratch: int

    def for_kernel(self, weights: Arrays) -> Arrays:
        """Matrices of (gates, inputs, units), and last the biases, (gates, units)."""
        return weights

    def for_torch(self, gradients: Arrays) -> Arrays:
        """From the gradients of what `for_kernel` gave, those of what it was given."""
        return gradients


class _Peephole(_Cell):
    def __init__(self, activation: str) -> None:
        code = peephole.ACTIVATIONS.index(activation)
        self.forward = partial(peephole.forward, code)
        self.backward = partial(peephole.backward, code)
        self.scratch = peephole.SCRATCH


class _Lstm(_Peephole):
    """The weights of `nn.LSTM`, for the same kernels without peepholes."""

    def for_kernel(self, weights: Arrays) -> Arrays:
        from_x, from_h, bias_x, bias_h = _by_gate(weights, 4)
        from_x, from_h, bias = (one[_GATES_IN_TORCH] for one in (from_x, from_h, bias_x + bias_h))
        return from_x.swapaxes(1, 2), from_h.swapaxes(1, 2), from_h[:0], bias

    def for_torch(self, gradients: Arrays) -> Arrays:
        from_x, from_h, _, bias = gradients
        from_x, from_h, bias = (one[_GATES_IN_TORCH] for one in (from_x, from_h, bias))
        return _stacked(from_x), _stacked(from_h), bias.flatten(), bias.flatten()


class _Gru(_Cell):
    """The weights of `nn.GRU`. Only its candidate keeps its two biases apart."""

    def __init__(self) -> None:
        self.forward = gru.forward
        self.backward = gru.backward
        self.scratch = gru.SCRATCH

    def for_kernel(self, weights: Arrays) -> Arrays:
        from_x, from_h, bias_x, bias_h = _by_gate(weights, 3)
        bias = np.concatenate([bias_x[:2] + bias_h[:2], bias_x[2:], bias_h[2:]])
        return from_x.swapaxes(1, 2), from_h.swapaxes(1, 2), bias

    def for_torch(self, gradients: Arrays) -> Arrays:
        from_x, from_h, bias = gradients
        return _stacked(from_x), _stacked(from_h), bias[:3].flatten(), bias[[0, 1, 3]].flatten()


def _by_gate(weights: Arrays, gates: int) -> Arrays:
    """torch's (gates * units, ...) as (gates, units, ...)."""
    return [one.reshape(gates, -1, *one.shape[1:]) for one in weights]


def _stacked(matrices: np.ndarray) -> np.ndarray:
    """(gates, inputs, units) as torch's (gates * units, inputs)."""
    return matrices.swapaxes(1, 2).reshape(-1, matrices.shape[1])


def takes(*tensors: Tensor) -> bool:
    """Whether the kernels can work on these: float32 on the CPU."""
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def hidden_states(x: Tensor, activation: str, *weights: Tensor) -> Tensor:
    """(batch, steps, features) -> (batch, steps, units), with the weights of a `PeepholeLstm`."""
    return _in_blocks(_Peephole(activation), x, *weights)


def hidden_states_of(rnn: nn.RNNBase, x: Tensor) -> Tensor:
    """What an LSTM or a GRU, of one layer and one direction, gives for (batch, steps, features)."""
    cell = _Gru() if isinstance(rnn, nn.GRU) else _Lstm("tanh")
    return _in_blocks(cell, x, *rnn.all_weights[0])


def _in_blocks(cell: _Cell, x: Tensor, *weights: Tensor) -> Tensor:
    if len(x) <= _BLOCK:
        return _Compiled.apply(cell, x, *weights).transpose(0, 1)
    blocks = [_Compiled.apply(cell, rows, *weights) for rows in x.split(_BLOCK)]
    return torch.cat(blocks, dim=1).transpose(0, 1)


class _Compiled(torch.autograd.Function):
    """A kernel as one autograd node, from (batch, steps, features) to (steps, batch, units).

    torch allocates every buffer, because it aligns them to cache lines and numpy does not.
    """

    @staticmethod
    def forward(ctx: Any, cell: _Cell, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.cell = cell
        ctx.weights = _aligned(cell.for_kernel(_arrays(*weights)))
        x = x.transpose(0, 1).contiguous()
        steps, batch, _ = x.shape
        units = ctx.weights[0].shape[2]
        gates = x.new_empty(steps, 4, batch, units)
        cells = x.new_empty(steps + 1, batch, units)
        hidden = x.new_empty(steps, batch, units)
        cell.forward(_arrays(x, gates, cells, hidden), ctx.weights, REVISION)
        ctx.save_for_backward(x, gates, cells, hidden)
        return hidden

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        x, gates, cells, hidden = ctx.saved_tensors
        d_weights = [x.new_zeros(one.shape).numpy() for one in ctx.weights]
        wants_x = ctx.needs_input_grad[1]
        d_x = x.new_zeros(len(x) * wants_x, *x.shape[1:])
        ctx.cell.backward(
            _arrays(x, gates, cells, hidden),
            _aligned([one.swapaxes(1, 2) for one in ctx.weights[:-1]]),
            (d_x.numpy(), *d_weights),
            d_hidden.contiguous().numpy(),
            x.new_zeros(ctx.cell.scratch, *hidden.shape[1:]).numpy(),
            REVISION,
        )
        gradients = map(torch.from_numpy, ctx.cell.for_torch(d_weights))
        return None, d_x.transpose(0, 1) if wants_x else None, *gradients


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    """They share the tensors' memory. Autograd is off in both passes, so none need be detached."""
    return tuple(tensor.numpy() for tensor in tensors)


def _aligned(arrays: Arrays) -> tuple[np.ndarray, ...]:
    """Contiguous copies, in memory of torch's."""
    copies = tuple(torch.empty(one.shape, dtype=torch.float32).numpy() for one in arrays)
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array
    return copies
