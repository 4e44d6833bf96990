"""The table that goes into a paper: configurations by market and horizon, as numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.runs.comparison.arms import distinct
from nextbell.runs.comparison.leaderboard import Standing

SKILL, WORSE, BETTER, FEWER_SEEDS = "*", "†", "‡", "§"
WITHHELD = " (no verdict)"


@dataclass(frozen=True)
class TableOptions:
    """What the paper's table shows.

    Attributes:
        metrics: By their names in leaderboard.csv. By default, the target's leading metric.
        names: Display names for settings' values, datasets, baselines and metrics, such as
            `{"lstm": "LSTM", "sp500": "S&P 500"}`. Rows and columns follow their order.
        label: For LaTeX's `\\label`.
        caption: Replaces the caption's first sentence.
        decimals: By default, enough for three digits.
    """

    metrics: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    label: str = "tab:results"
    caption: str = ""
    decimals: int | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9:._/-]+", self.label):
            raise UserError(f"The label {self.label} may hold only letters, digits and : . _ / -.")
        if self.decimals is not None and not 0 <= self.decimals <= 12:
            raise UserError(f"The decimals must be between 0 and 12, not {self.decimals}.")


@dataclass(frozen=True)
class Block:
    """One metric's part of a table.

    The frames have a row for each configuration and then each baseline, and a column a panel.

    Attributes:
        title: The metric's display name.
        better: `higher`, `lower`, or None where a set value is best.
        means: Over seeds; NaN where a configuration was not run.
        spreads: Standard deviations over seeds; NaN for a single seed or a baseline.
        best: True for the best of each column, and for all that tie with it. A random method with
            fewer seeds than the others is never the best, since a lost seed is often a bad one.
        marks: For fewer seeds, and in the first block those of the tests, which are of the loss.
        mean_rank: Over the columns, among the rows that have all of them.
    """

    title: str
    better: str | None
    means: pd.DataFrame
    spreads: pd.DataFrame
    best: pd.DataFrame
    marks: pd.DataFrame
    mean_rank: pd.Series


@dataclass(frozen=True)
class PaperTable:
    """The panels of one kind of target, side by side.

    Attributes:
        standings: The panels, in the order of the columns.
        target: The kind of target, such as `direction`.
        heading: What the rows' names are the values of.
        columns: Each column's market and horizon, in words.
        baselines: How many of the last rows are baselines.
        blocks: One for each metric.
        reference: The row that the marks compare with.
    """

    standings: list[Standing]
    target: str
    heading: str
    columns: list[tuple[str, str]]
    baselines: int
    blocks: list[Block]
    reference: str


def paper_tables(standings: Sequence[Standing], options: TableOptions) -> list[PaperTable]:
    """One table for each kind of target, and others for runs with look-ahead."""
    known = list(dict.fromkeys(key for standing in standings for key in standing.shown))
    if unknown := [key for key in options.metrics if known and key not in known]:
        raise UserError(f"These runs have no metric {unknown[0]}. They have {', '.join(known)}.")
    groups: dict[tuple[str, tuple[str, ...]], list[Standing]] = {}
    for standing in standings:
        run = standing.panel.first
        groups.setdefault((run.target.title.split(",")[0], run.lookahead), []).append(standing)
    return [_table(group, target, options) for (target, _), group in groups.items()]


def unused_names(standings: Sequence[Standing], options: TableOptions) -> list[str]:
    """The keys of `options.names` that match nothing in the tables."""
    used: set[str] = set()
    for standing in standings:
        used |= {standing.panel.first.dataset, *standing.shown, *standing.baselines.index}
        for arm in standing.panel.arms.values():
            used |= {*arm.settings.values(), arm.name([]).removesuffix(arm.tag)}
            used.add(arm.name(standing.panel.factors).removesuffix(arm.tag))
    return [key for key in options.names if key not in used]


def _table(standings: list[Standing], target: str, options: TableOptions) -> PaperTable:
    names, place = options.names, _place_in(options.names)
    standings = sorted(standings, key=lambda standing: place([standing.panel.first.dataset]))
    factors = sorted({key for standing in standings for key in standing.panel.factors})
    rows, places = zip(*(_rows(standing, factors, names) for standing in standings), strict=True)
    references = [row[standing.reference] for row, standing in zip(rows, standings, strict=True)]
    chosen = [row for row, s in zip(references, standings, strict=True) if not s.stand_in]
    reference = Counter(chosen or references).most_common(1)[0][0]
    order = {row: position for panel in places for row, position in panel.items()}
    # Papers end on the proposed model, so the reference comes last unless the names place it.
    models = sorted(order, key=lambda row: (order[row], row == reference, row))

    keys = list(dict.fromkeys(key for standing in standings for key in standing.baselines.index))
    shown = [names.get(key, key.replace("_", " ")) for key in keys]
    baselines = {
        key: f"{name} (baseline)" if name in models else name
        for key, name in zip(keys, distinct(shown, " #"), strict=True)
    }
    index = [*models, *baselines.values()]
    scores = [
        pd.concat([s.table.rename(index=row), s.baselines.rename(index=baselines)]).reindex(index)
        for s, row in zip(standings, rows, strict=True)
    ]
    most = max(table["seeds"].max() for table in scores)
    scores = [
        table.assign(short=table["random"].eq(True) & (table["seeds"] < most)) for table in scores
    ]
    fewer = pd.DataFrame(
        {
            i: (table["seeds"] < most).map({True: FEWER_SEEDS, False: ""})
            for i, table in enumerate(scores)
        }
    )
    marks = pd.DataFrame(
        {i: _marks(table, references[i] == reference) for i, table in enumerate(scores)}
    )
    marks += fewer
    available = [key for key in options.metrics if any(key in s.shown for s in standings)]
    blocks = []
    for key in dict.fromkeys(available or standings[0].metrics[:1]):
        metric = next(s for s in standings if key in s.shown).explain(key)
        own = key in standings[0].metrics  # The tests are of the forecasts, not of other figures.
        title = names.get(key, metric.title if own else metric.label)
        blocks.append(_block(title, metric.better, key, scores, marks if own else fewer))
        marks = fewer if own else marks
    heading = " / ".join(factors) or "model"
    columns = _columns(standings, names)
    return PaperTable(standings, target, heading, columns, len(baselines), blocks, reference)


def _place_in(names: Mapping[str, str]) -> Callable[[Iterable[str]], list[int]]:
    """A sort key: where each value stands in `names`, and for the others after them."""
    positions = {key: i for i, key in enumerate(names)}
    return lambda values: [positions.get(value, len(names)) for value in values]


def _rows(
    standing: Standing, factors: list[str], names: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, list[int]]]:
    """Each arm's display name, which is the same in every panel, and each such name's place."""
    shown, places = [], []
    for arm in standing.panel.arms.values():
        whole = arm.name(factors).removesuffix(arm.tag)
        values = [whole] if whole in names or not factors else [arm.settings[k] for k in factors]
        tag = arm.tag + (WITHHELD if arm.withheld else "")
        shown.append(" / ".join(names.get(value, value) for value in values) + tag)
        places.append(_place_in(names)(values))
    shown = distinct(shown, " #")
    return dict(zip(standing.panel.arms, shown, strict=True)), dict(zip(shown, places, strict=True))


def _columns(standings: list[Standing], names: Mapping[str, str]) -> list[tuple[str, str]]:
    runs = [standing.panel.first for standing in standings]
    plain = [(names.get(r.dataset, r.dataset), r.target.in_bars(r.target.horizon)) for r in runs]
    numbered = distinct([f"{market}\0{horizon}" for market, horizon in plain], " #")
    return [(market, horizon) for market, _, horizon in (n.rpartition("\0") for n in numbered)]


def _marks(scores: pd.DataFrame, against_reference: bool) -> pd.Series:
    differs = (scores["p_holm"] < LEVEL) & against_reference
    versus = np.where(differs, np.where(scores["change"] > 0, WORSE, BETTER), "")
    return pd.Series(np.where(scores["p_corrected"] < LEVEL, SKILL, ""), scores.index) + versus


def _block(
    title: str, better: str | None, key: str, scores: list[pd.DataFrame], marks: pd.DataFrame
) -> Block:
    def across(column: str) -> pd.DataFrame:
        return pd.DataFrame({i: t.reindex(columns=[column])[column] for i, t in enumerate(scores)})

    means = across(key).astype(float)
    sign = {"higher": -1, "lower": 1, None: np.nan}[better]
    # Single precision lets means that differ only by the order of their sums tie.
    ranked = (across("withheld").fillna("") == "") & ~across("short")
    losses = (sign * means).astype("float32").where(ranked)
    ranks = losses.dropna(axis=1, how="all").dropna().rank().mean(axis=1).reindex(means.index)
    spreads = across(f"{key}_std").astype(float)
    return Block(title, better, means, spreads, losses == losses.min(), marks, ranks)
