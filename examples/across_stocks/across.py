"""A network that attends across a date's stocks, and a loss of its own."""

from torch import nn


class Across(nn.Module):
    def __init__(self, n_features, n_outputs, units=16):
        super().__init__()
        self.embed = nn.Linear(n_features, units)
        self.attend = nn.MultiheadAttention(units, num_heads=2)
        self.head = nn.Linear(units, n_outputs)

    def forward(self, x):  # (stocks, window, features), all of one date.
        own = self.embed(x[:, -1])
        return self.head(own + self.attend(own, own, own)[0])


def top_heavy(outputs, labels):  # Errors count more on the stocks that did well.
    return ((outputs - labels) ** 2 * labels.sigmoid()).mean()
