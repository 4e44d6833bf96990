"""The naive styles of stocks, and a ranking's exposure to them, to sectors and to size."""

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.rows import Rows
from nextbell.data.sector_names import ENGLISH
from nextbell.data.universe import Universe
from nextbell.numerics.stats.cross_section import residuals
from nextbell.targets.tables import by_day, rank_scores

# In bars.
WEEK = 5
MONTH = 21
QUARTER = 60
YEAR = 252

SECTORS_SHOWN = 6  # At each end.


def styles(rows: Rows) -> pd.DataFrame:
    """Minus the last week's return, the last year's less its last month, and minus volatility."""
    tables = rows.universe.once("styles", lambda: _styles(rows.universe))
    return pd.DataFrame({name: rows.pick(table) for name, table in tables.items()})


def exposure_figures(rows: Rows, scores: np.ndarray, outcomes: np.ndarray) -> list[Diagnostic]:
    """A ranking's exposure to each style and sector, and its rank IC without those.

    Args:
        rows: The samples that were scored, in order of date.
        scores: (rows,): the model's forecasts.
        outcomes: (rows,): the returns that came.
    """
    days = pd.factorize(rows.days)[0]
    ranks = rank_scores(scores, days)
    style_ranks = _style_ranks(rows, days)
    figures = [_by_style(ranks, style_ranks, days)]

    # What can be regressed out of the ranks: numbers, and groups that each have their own mean.
    numbers = style_ranks.to_numpy()
    removed = {"the styles above": (numbers, np.zeros(len(days)))}
    sector = rows.universe.attribute("sector")
    if sector is not None:
        sectors = pd.Series(rows.pick(sector)).fillna("unknown").astype(str)
        codes = pd.factorize(sectors)[0]
        removed["sectors"] = numbers[:, :0], codes
        removed["both"] = numbers, codes
        figures.append(_by_sector(ranks, _sector_names(rows, sectors)))
    return [*figures, _without(removed, ranks, rank_scores(outcomes, days), days)]


def _style_ranks(rows: Rows, days: np.ndarray) -> pd.DataFrame:
    """The `styles` and the size, as `rank_scores`. An unknown one is its day's median."""
    table = styles(rows)
    size = rows.universe.attribute("float_value")
    if size is not None and size.to_numpy().dtype != object:
        table["size"] = rows.pick(size)
    table = table.fillna(table.groupby(days).transform("median")).fillna(0)
    return table.apply(lambda column: rank_scores(column.to_numpy(), days))


def _by_style(ranks: np.ndarray, style_ranks: pd.DataFrame, days: np.ndarray) -> Diagnostic:
    exposures = style_ranks.apply(lambda column: by_day(column * ranks, days).mean())
    table = exposures.rename(lambda name: name.replace("_", " ")).to_frame("exposure")
    note = "The mean daily rank correlation of the scores with each."
    return Diagnostic("Exposure to styles", "bars", table, "rank correlation", note)


def _without(
    removed: dict[str, tuple[np.ndarray, np.ndarray]],
    ranks: np.ndarray,
    outcome_ranks: np.ndarray,
    days: np.ndarray,
) -> Diagnostic:
    """What is left of the ranks once each of `removed` is regressed out of them, day by day."""
    dates = np.split(np.arange(len(days)), np.flatnonzero(np.diff(days)) + 1)
    left = {"nothing": ranks}
    for name, (numbers, groups) in removed.items():
        daily = [residuals(ranks[at, None], numbers[at], [groups[at]]) for at in dates]
        left[name] = np.concatenate(daily)[:, 0]
    rank_ics = [
        by_day(rank_scores(one, days) * outcome_ranks, days).mean() for one in left.values()
    ]
    shares = [one.var() / (ranks.var() or 1) for one in left.values()]
    columns = {"rank IC": rank_ics, "share of the scores' variance left": shares}
    table = pd.DataFrame(columns, pd.Index(list(left), name="removed"))
    note = "Of the residuals of each day's regression of the scores' ranks on what is removed."
    return Diagnostic("Rank IC without the exposures", "table", table, note=note)


def _styles(universe: Universe) -> dict[str, pd.DataFrame]:
    logs = np.log(universe.table("close"))
    level = logs.ffill()
    return {
        "short_reversal": -level.diff(WEEK),
        "momentum": level.diff(YEAR - MONTH).shift(MONTH),
        "low_volatility": -logs.diff().rolling(QUARTER, min_periods=MONTH).std(),
    }


def _sector_names(rows: Rows, sectors: pd.Series) -> pd.Series:
    """Each sample's sector by its latest `sector_name`; by its code where the data has no name."""
    shown = {code: f"sector {code}" if code.isdecimal() else code for code in sectors.unique()}
    names = rows.universe.attribute("sector_name")
    if names is not None:
        shown |= pd.Series(rows.pick(names)).groupby(sectors).last().dropna().astype(str).to_dict()
    return sectors.map({code: ENGLISH.get(name, name) for code, name in shown.items()})


def _by_sector(scores: np.ndarray, sectors: pd.Series) -> Diagnostic:
    means = pd.Series(scores).groupby(sectors).mean().sort_values(ascending=False)
    note = "A sector's mean score, where a day's ranks have mean 0 and variance 1."
    if len(means) > 2 * SECTORS_SHOWN:
        note += f" The {SECTORS_SHOWN} highest and lowest of {len(means)}."
        means = pd.concat([means.head(SECTORS_SHOWN), means.tail(SECTORS_SHOWN)])
    table = means.rename_axis("sector").to_frame("exposure")
    return Diagnostic("Exposure to sectors", "bars", table, "mean score", note)
