"""The naive styles of stocks, and how far a ranking is made of them, of sectors and of size."""

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.numerics.stats.neutral import residuals
from nextbell.targets.tables import by_day, rank_scores

WEEK, MONTH, QUARTER, YEAR = 5, 21, 60, 252  # In bars.
SECTORS_SHOWN = 6  # At each end.


def styles(rows: Rows) -> pd.DataFrame:
    """Minus the last week's return, the last year's less its last month, and minus volatility."""
    tables = rows.universe.once("styles", lambda: _styles(rows.universe))
    return pd.DataFrame({name: rows.pick(table) for name, table in tables.items()})


def leanings(rows: Rows, scores: np.ndarray, outcomes: np.ndarray) -> list[Diagnostic]:
    """The scores' daily rank correlation with each style, and their rank IC without them."""
    days, exposures = pd.factorize(rows.days)[0], styles(rows)
    size, sector = (rows.universe.attribute(name) for name in ("float_value", "sector"))
    if size is not None and size.to_numpy().dtype != object:
        exposures["size"] = rows.pick(size)
    exposures = exposures.fillna(exposures.groupby(days).transform("median")).fillna(0)
    exposures = exposures.apply(lambda column: rank_scores(column.to_numpy(), days))
    ours, truth = rank_scores(scores, days), rank_scores(outcomes, days)
    leaning = exposures.apply(lambda column: by_day(column * ours, days).mean())
    table = leaning.rename(lambda name: name.replace("_", " ")).to_frame("leaning")
    note = "The mean daily rank correlation of the scores with each."
    figures = [Diagnostic("Leaning to styles", "bars", table, "rank correlation", note)]

    numbers = exposures.to_numpy()
    removed = {"the styles above": (numbers, np.zeros(len(days)))}
    if sector is not None:
        names = pd.Series(rows.pick(sector)).fillna("unknown").astype(str)
        codes = pd.factorize(names)[0]
        removed |= {"sectors": (numbers[:, :0], codes), "both": (numbers, codes)}
        figures.append(_by_sector(ours, names))
    places = np.split(np.arange(len(days)), np.flatnonzero(np.diff(days)) + 1)
    left = {"nothing": ours} | {
        name: np.concatenate([residuals(ours[at, None], x[at], [groups[at]]) for at in places])[
            :, 0
        ]
        for name, (x, groups) in removed.items()
    }
    table = pd.DataFrame(
        {
            "rank IC": [
                by_day(rank_scores(one, days) * truth, days).mean() for one in left.values()
            ],
            "share of the scores' variance left": [
                one.var() / (ours.var() or 1) for one in left.values()
            ],
        },
        pd.Index(list(left), name="removed"),
    )
    note = "Of the residuals of each day's regression of the scores' ranks on what is removed."
    return [*figures, Diagnostic("Rank IC without the leanings", "table", table, note=note)]


def _styles(universe: Universe) -> dict[str, pd.DataFrame]:
    logs = np.log(universe.table("close"))
    level = logs.ffill()
    return {
        "short_reversal": -level.diff(WEEK),
        "momentum": level.diff(YEAR - MONTH).shift(MONTH),
        "low_volatility": -logs.diff().rolling(QUARTER, min_periods=MONTH).std(),
    }


def _by_sector(scores: np.ndarray, sectors: pd.Series) -> Diagnostic:
    means = pd.Series(scores).groupby(sectors).mean().sort_values(ascending=False)
    note = "A sector's mean score, where a day's ranks have mean 0 and variance 1."
    if len(means) > 2 * SECTORS_SHOWN:
        note += f" The {SECTORS_SHOWN} highest and lowest of {len(means)}."
        means = pd.concat([means.head(SECTORS_SHOWN), means.tail(SECTORS_SHOWN)])
    table = means.rename_axis("sector").to_frame("leaning")
    return Diagnostic("Leaning to sectors", "bars", table, "mean score", note)
