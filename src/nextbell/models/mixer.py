"""The BERT-BiLSTM mixer: a price token and a text token, mixed by MLP blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nextbell.core.errors import UserError, choose
from nextbell.models.recurrent import Encoder

TEXT = "text"
INPUTS = {"prices": (True, False), "text": (False, True), "both": (True, True)}


def _mlp(width: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class MixerBlock(nn.Module):
    """One block of the mixer: an MLP across the tokens, then an MLP within each token.

    Each MLP reads a normalised copy of its input, and its output is added to that input.

    Args:
        tokens: How many tokens are mixed: 2 with prices and text, and otherwise 1.
        units: The width of a token.
    """

    def __init__(self, tokens: int, units: int) -> None:
        super().__init__()
        self.feature_norm = nn.LayerNorm(units)
        self.feature_mixing = _mlp(tokens, 4 * tokens)
        self.interaction = nn.Sequential(nn.LayerNorm(units), _mlp(units, units))

    def forward(self, x: Tensor) -> Tensor:
        """(batch, tokens, units) -> the same shape."""
        x = x + self.feature_mixing(self.feature_norm(x).transpose(1, 2)).transpose(1, 2)  # Eq. 6.
        return x + self.interaction(x)  # Eq. 7.


class Mixer(nn.Module):
    """The network of the BERT-BiLSTM paper, whose equations the comments number.

    A recurrent encoder sums up the window's prices in one token. A linear layer makes another from
    the last bar's text embedding. The two are mixed, averaged and passed to a linear output.

    Args:
        blocks: The block of each input column. Those of `text` make the text token, and all
            others the price token.
        n_outputs: The numbers that it gives for a sample.
        units: The width of a token; a multiple of 4.
        depth: How many mixer blocks or transformer layers there are.
        encoder: What reads the prices: `bilstm`, `lstm` or `gru`.
        fusion: What mixes the tokens: `mixer`, or the paper's rivals `bilstm` and `transformer`.
        inputs: `prices`, `text` or `both`. Without a text block, `both` means the prices alone.

    Example:
        >>> from functools import partial
        >>> model = nextbell.Network(partial(Mixer, units=64, depth=4))
    """

    def __init__(
        self,
        blocks: list[str],
        n_outputs: int,
        units: int = 32,
        depth: int = 2,
        encoder: str = "bilstm",
        fusion: str = "mixer",
        inputs: str = "both",
    ) -> None:
        super().__init__()
        use_prices, use_text = choose(INPUTS, inputs, "model.network.inputs")
        self.prices = [i for i, block in enumerate(blocks) if block != TEXT and use_prices]
        self.text = [i for i, block in enumerate(blocks) if block == TEXT and use_text]
        tokens = bool(self.prices) + bool(self.text)
        if not tokens:
            raise UserError(
                f"model.network.inputs={inputs} reads nothing. Add it to features=[...]."
            )
        if units % 4:
            raise UserError("The mixer's model.network.units must be a multiple of 4.")
        if self.prices:
            self.price_encoder = Encoder(encoder, len(self.prices), units)  # Eq. 2.
        if self.text:
            self.text_encoder = nn.Linear(len(self.text), units)
        fusions: dict[str, Callable[[], nn.Module]] = {
            "mixer": lambda: nn.Sequential(*(MixerBlock(tokens, units) for _ in range(depth))),
            "bilstm": lambda: Encoder("bilstm", units, units),
            "transformer": lambda: nn.Sequential(
                *(
                    nn.TransformerEncoderLayer(units, 4, units, batch_first=True)
                    for _ in range(depth)
                )
            ),
        }
        self.fusion = choose(fusions, fusion, "model.network.fusion")()
        self.norm = nn.LayerNorm(units)
        self.output = nn.Linear(units, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, window, features) -> (batch, outputs)."""
        tokens = []
        if self.prices:
            tokens.append(self.price_encoder.summary(x[:, :, self.prices]))
        if self.text:
            tokens.append(self.text_encoder(x[:, -1, self.text]))
        mixed = self.fusion(torch.stack(tokens, dim=1))  # Eq. 5.
        return self.output(self.norm(mixed).mean(dim=1))  # Eq. 8-10.
