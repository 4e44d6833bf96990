"""An LSTM layer whose gates see the cell state through full matrices (PLSTM-TAL, eq. 4-9)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nextbell.core.errors import UserError
from nextbell.models import compiled_cells
from nextbell.numerics.kernels import peephole as kernel

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "linear": torch.positive,
    "sigmoid": torch.sigmoid,
}


class PeepholeLstm(nn.Module):
    """An LSTM layer with peepholes: its gates read the cell state too, through full matrices.

    At each bar, from the input x, the last hidden state h and the last cell state c:

        f = sigmoid(x W_f + h U_f + c P_f + b_f)      the forget gate, eq. 4
        i = sigmoid(x W_i + h U_i + c P_i + b_i)      the input gate, eq. 5
        c = f * c + i * g(x W_c + h U_c + b_c)        the new cell state, eq. 6 and 7
        o = sigmoid(x W_o + h U_o + c P_o + b_o)      the output gate, from the new c, eq. 8
        h = o * g(c)                                  the new hidden state, eq. 9

    float32 on the CPU runs a compiled kernel, which has no second derivatives. Anything else runs
    the same equations in torch.

    Args:
        n_features: The inputs at each bar.
        units: The width of h and c.
        activation: The function g: `relu`, `tanh`, `linear` or `sigmoid`.

    Attributes:
        input_weight: W, (4, features, units), in the order forget, input, output, candidate.
        hidden_weight: U, (4, units, units), in the same order.
        peephole_weight: P, (3, units, units). The candidate has no peephole.
        bias: b, (4, units).

    Example:
        >>> PeepholeLstm(n_features=5, units=16)(torch.zeros(8, 20, 5)).shape
        torch.Size([8, 20, 16])
    """

    def __init__(self, n_features: int, units: int, activation: str = "tanh") -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise UserError(
                f"Unknown activation {activation!r}. Use one of: {', '.join(ACTIVATIONS)}."
            )
        self.n_features = n_features
        self.units = units
        self.activation = activation
        self.input_weight = nn.Parameter(torch.empty(4, n_features, units))
        self.hidden_weight = nn.Parameter(torch.empty(4, units, units))
        self.peephole_weight = nn.Parameter(torch.empty(3, units, units))
        self.bias = nn.Parameter(torch.empty(4, units))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new W and U. P and b start at 0, but for the forget gate's bias, which is 1."""
        bound = self.units**-0.5
        nn.init.uniform_(self.input_weight, -bound, bound)
        nn.init.uniform_(self.hidden_weight, -bound, bound)
        # The cell state is unbounded, so random peepholes could saturate the gates from the start.
        nn.init.zeros_(self.peephole_weight)
        nn.init.zeros_(self.bias)
        nn.init.ones_(self.bias[kernel.FORGET])

    def forward(self, x: Tensor) -> Tensor:
        """(batch, steps, features) -> the hidden states (batch, steps, units), from h = c = 0."""
        if x.ndim != 3 or x.shape[1] == 0 or x.shape[2] != self.n_features:
            raise ValueError(f"Expected (batch, steps, {self.n_features}), got {tuple(x.shape)}.")
        weights = self.input_weight, self.hidden_weight, self.peephole_weight, self.bias
        if compiled_cells.takes(x, *weights):
            return compiled_cells.hidden_states(x, self.activation, *weights)
        return self._step_by_step(x)

    def _step_by_step(self, x: Tensor) -> Tensor:
        activate = ACTIVATIONS[self.activation]
        from_x, from_h = (torch.cat(w.unbind(), 1) for w in (self.input_weight, self.hidden_weight))
        peep_f, peep_i, peep_o = self.peephole_weight
        h = c = x.new_zeros(len(x), self.units)
        states = []
        for drive in (x @ from_x + self.bias.flatten()).unbind(1):
            f, i, o, candidate = torch.addmm(drive, h, from_h).chunk(4, dim=1)
            f = torch.addmm(f, c, peep_f).sigmoid()  # eq. 4
            i = torch.addmm(i, c, peep_i).sigmoid()  # eq. 5
            c = f * c + i * activate(candidate)  # eq. 6, 7
            o = torch.addmm(o, c, peep_o).sigmoid()  # eq. 8
            h = o * activate(c)  # eq. 9
            states.append(h)
        return torch.stack(states, dim=1)
