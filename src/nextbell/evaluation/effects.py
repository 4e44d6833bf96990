"""Paired differences in loss. Losses have a row a date and a column a configuration."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.stats.bootstrap import interval, resamples
from nextbell.stats.comparison import diebold_mariano, holm


def against_reference(losses: pd.DataFrame, reference: str, lags: int) -> pd.DataFrame:
    """Each other column's `change` in mean loss, its interval, and Holm's two-sided `p_holm`."""
    others, base = losses.drop(columns=reference), losses[reference].to_numpy()
    alone = [
        min(1.0, 2 * diebold_mariano(loss, base, lags), 2 * diebold_mariano(base, loss, lags))
        for loss in others.to_numpy().T
    ]
    table = _mean_changes(others.sub(base, axis=0), lags)
    return table.assign(p_holm=holm(np.array(alone)))


def factor_effects(
    losses: pd.DataFrame, settings: pd.DataFrame, reference: Mapping[str, str], lags: int
) -> pd.DataFrame:
    """The `change` in mean loss from moving a `factor` from its `base` to another `level`.

    `settings` has a row a configuration and a column a factor. A change is the mean over the
    `pairs` of configurations that differ in nothing else. The base is the reference's level; in a
    grid with holes, a level that never meets it is paired with the first level that it does meet.
    """
    rows, changes = [], []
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
            pairs = [
                losses[names].to_numpy().mean(axis=1) - losses[twins].to_numpy().mean(axis=1)
                for key, names in cells[level].items()
                if (twins := cells[base].get(key))
            ]
            rows.append((factor, level, base, len(pairs)))
            changes.append(np.mean(pairs, axis=0))
    table = pd.DataFrame(rows, columns=["factor", "level", "base", "pairs"])
    return table.join(_mean_changes(pd.DataFrame(dict(enumerate(changes))), lags))


def _mean_changes(changes: pd.DataFrame, lags: int) -> pd.DataFrame:
    values, n = changes.to_numpy(float), len(changes)
    table = pd.DataFrame({"change": changes.mean(skipna=False), "low": np.nan, "high": np.nan})
    if values.size and n > 2 * lags:
        draws = np.array([values[rows].mean(axis=0) for rows in resamples(n, lags)])
        table[["low", "high"]] = [interval(column) for column in draws.T]
    return table


def _natural(level: str) -> tuple[bool, float, str]:
    """`none` first, then numbers by size, then words."""
    try:
        return True, float(level), level
    except ValueError:
        return level != "none", np.inf, level
