"""The circular block bootstrap."""

from collections.abc import Iterator

import numpy as np


def block_length(rows: int, horizon: int) -> int:
    """The usual cube root, and long enough to hold overlapping labels together."""
    return max(1, min(max(round(rows ** (1 / 3)), 2 * horizon), rows // 3))


def resamples(rows: int, horizon: int) -> Iterator[np.ndarray]:
    """Seeded row positions, 500 times; for very long series, at least 100."""
    rng = np.random.default_rng(0)
    block = block_length(rows, horizon)
    for _ in range(int(np.clip(5e6 // rows, 100, 500))):
        starts = rng.integers(rows, size=-(-rows // block))
        yield ((starts[:, None] + np.arange(block)) % rows).ravel()[:rows]


def interval(draws: np.ndarray | list[float]) -> tuple[float, float]:
    """The central 95% of the draws for which the statistic is defined."""
    values = np.asarray(draws, dtype=float)
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
    return float(low), float(high)
