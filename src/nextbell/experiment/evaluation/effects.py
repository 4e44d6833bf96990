"""Differences in loss between configurations, which allow for the luck of dates and of seeds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.numerics.stats.comparison import holm
from nextbell.numerics.stats.seeds import Difference, SeededLoss

CHANGE = ["change", "low", "high"]


def against_reference(losses: Mapping[str, SeededLoss], reference: str, lags: int) -> pd.DataFrame:
    """Each other configuration's `change` in mean loss, its interval, and two-sided `p_holm`.

    The interval and the p-value are NaN where either side is one seed of a method that is random.
    """
    base = losses[reference]
    tests = {k: Difference.between(v, base, lags) for k, v in losses.items() if k != reference}
    table = pd.DataFrame(map(_change, tests.values()), list(tests), CHANGE, float)
    told = [name for name in tests if base.measured and losses[name].measured]
    p_values = holm(np.array([tests[name].p_value for name in told]))
    return table.assign(p_holm=pd.Series(p_values, told, float))


def factor_effects(
    losses: Mapping[str, SeededLoss],
    settings: pd.DataFrame,
    reference: Mapping[str, str],
    lags: int,
) -> pd.DataFrame:
    """The `change` in mean loss from moving a `factor` from its `base` to another `level`.

    `settings` has a row a configuration and a column a factor. A change is the mean over the
    `pairs` of configurations that differ in nothing else. The base is the reference's level; in a
    grid with holes, a level that never meets it is paired with the first level that it does meet.
    """
    rows = []
    for factor in settings:
        rest = settings.drop(columns=factor)
        cells: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for name, level in settings[factor].items():
            cells.setdefault(level, {}).setdefault(tuple(rest.loc[name]), []).append(name)
        levels = sorted(cells, key=lambda name: (name != reference.get(factor), *_natural(name)))
        for i, level in enumerate(levels):
            base = next((other for other in levels[:i] if cells[other].keys() & cells[level]), None)
            if base is None:
                continue
            pairs = [key for key in cells[level] if key in cells[base]]
            ours, theirs = (
                SeededLoss.mean(
                    [SeededLoss.mean([losses[n] for n in side[key]], lags) for key in pairs], lags
                )
                for side in (cells[level], cells[base])
            )
            change = _change(Difference.between(ours, theirs, lags))
            rows.append((factor, level, base, len(pairs), *change))
    return pd.DataFrame(rows, columns=["factor", "level", "base", "pairs", *CHANGE])


def _change(test: Difference) -> tuple[float, float, float]:
    return test.change, *test.interval


def _natural(level: str) -> tuple[bool, float, str]:
    """`none` first, then numbers by size, then words."""
    try:
        return True, float(level), level
    except ValueError:
        return level != "none", np.inf, level
