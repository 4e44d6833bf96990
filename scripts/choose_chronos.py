"""Compare the Chronos models on years before any test span, to choose the default.

Each forecasts the deciles of the next five closes from every 20th bar of four markets, up to 2016.
The score is its pinball loss over that of a random walk with the last 60 bars' volatility.
"""

import time

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nextbell.core.paths import LEVELS, Paths
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.models.chronos import Chronos

MARKETS = "sp500", "ftse", "sse", "nifty"
MODELS = "amazon/chronos-bolt-tiny", "amazon/chronos-bolt-small", "amazon/chronos-2"
HISTORIES, STEPS = (64, 512), 5


def windows(market: str) -> np.ndarray:
    """(origins, bars): the longest history, and then the closes to forecast."""
    setup = build_setup(settle(compose([f"dataset={market}", "dataset.end=2016-12-30"])))
    closes = setup.universe.market.bars["close"].to_numpy()
    return sliding_window_view(closes, max(HISTORIES) + STEPS)[::20]


def main() -> None:
    closes = np.concatenate([windows(market) for market in MARKETS])
    past, outcome = closes[:, :-STEPS], np.log(closes[:, -STEPS:] / closes[:, [-STEPS - 1]])
    volatility = np.diff(np.log(past[:, -61:])).std(axis=1, keepdims=True)

    def loss(paths: Paths) -> float:
        miss = (outcome[..., None] - paths.quantiles) / volatility[..., None]
        return float(np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean())

    walk = loss(Paths.normal(0 * outcome, volatility * np.sqrt(np.arange(1, STEPS + 1))))
    print(f"{len(past)} origins")
    for name in MODELS:
        model = Chronos(name)
        model.paths(past[:1], STEPS)  # Loads it.
        for history in HISTORIES:
            start = time.process_time()
            ratio = loss(model.paths(past[:, -history:], STEPS)) / walk
            each = 1000 * (time.process_time() - start) / len(past)
            print(f"| `{name}` | {history} | {ratio:.3f} | {each:.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
