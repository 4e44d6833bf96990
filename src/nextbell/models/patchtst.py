"""PatchTST (Nie et al., 2023), with the encoder of `transformers`."""

from torch import Tensor, nn
from transformers import PatchTSTConfig, PatchTSTModel


class PatchTst(nn.Module):
    """One Transformer encodes each feature on its own, as patches, and a linear head reads all.

    A patch p becomes the token `p W + position`, and tokens attend to each other as in
    `Transformer` (Nie et al., 2023).

    The paper forecasts each input series from itself, and restores each window's mean and spread
    to that forecast. Here the label is not one of the inputs, so the head joins the features, and
    windows keep the scaler's units instead of being normalised.

    Args:
        n_features: The columns of the input, which is (batch, window, features).
        n_outputs: The columns of the output, which is (batch, outputs).
        window: The bars in a window. Its first bar is repeated to fill at least two whole patches.
        patch: The bars in a patch.
        stride: The bars from one patch to the next.
        units: The width of a token, a multiple of `heads`. Feed-forward layers are twice as wide.
        heads: The attention heads of a layer.
        layers: The encoder layers.
        dropout: The share of activations dropped in each layer, and before the head.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        window: int,
        patch: int = 8,
        stride: int = 4,
        units: int = 16,
        heads: int = 2,
        layers: int = 1,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if not 1 <= stride <= patch or heads < 1 or units % heads:
            raise ValueError("stride must be from 1 to patch, and units a multiple of heads")
        starts = range(0, max(window - patch, 1) + stride, stride)
        length = starts[-1] + patch
        self.pad = nn.ReplicationPad1d((length - window, 0))
        config = PatchTSTConfig(
            num_input_channels=n_features,
            context_length=length,
            patch_length=patch,
            patch_stride=stride,
            d_model=units,
            ffn_dim=2 * units,
            num_attention_heads=heads,
            num_hidden_layers=layers,
            path_dropout=dropout,
            ff_dropout=dropout,
            scaling=None,
        )
        self.encoder = PatchTSTModel(config)
        self.encoder.set_attn_implementation("eager")  # For so few tokens, it is the quicker.
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(n_features * len(starts) * units, n_outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        padded = self.pad(x.transpose(1, 2)).transpose(1, 2)
        return self.head(self.encoder(padded).last_hidden_state)
