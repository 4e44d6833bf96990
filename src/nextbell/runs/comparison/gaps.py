"""The members that another tool's file leaves without a forecast, which may be no accident."""

import numpy as np
import pandas as pd

from nextbell.data.rows import Rows
from nextbell.targets.base import Target

CHANCE = 2.5  # Standard errors.
WITHHELD = "the stocks without a forecast seem to be chosen by their outcomes"


def gaps(rows: Rows, target: Target, name: str) -> tuple[list[str], str]:
    """A warning if members with a bar lack a forecast on the dates of `rows`, from the file `name`.

    Returns:
        That warning; and `WITHHELD` if those members then did better or worse than chance allows.
    """
    universe, days = rows.universe, np.unique(rows.days)
    closes = universe.table("close")
    expected = universe.members[days] & closes.notna().to_numpy()[days]
    lacking = expected.copy()
    lacking[days.searchsorted(rows.days), rows.instruments] = False
    if not lacking.any():
        return [], ""
    warning = (
        f"{lacking.sum():,} of {expected.sum():,} member-days on the dates of {name} lack a "
        "forecast. If they were dropped for what happened next, the result is flattered."
    )
    closes = closes.ffill()
    for first, last in {(0, 1), (target.delay, target.reach)}:
        returns = (closes.shift(-last) / closes.shift(-first)).iloc[days].where(expected)
        if abs(_standing(returns, lacking)) > CHANCE * np.sqrt(last - first):
            return [
                f"{warning} They did not fare as the others did, so nothing is traded."
            ], WITHHELD
    return [warning], ""


def _standing(returns: pd.DataFrame, chosen: np.ndarray) -> float:
    """How far the `chosen` rank from the middle of their days, in standard errors."""
    ranks = returns.rank(axis="columns", pct=True)
    daily = ranks.sub(ranks.mean(axis="columns"), axis="index").where(chosen).mean(axis="columns")
    return float(daily.sum() / (np.sqrt((daily**2).sum()) or 1))
