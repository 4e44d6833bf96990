"""The table that goes into a paper: configurations by market and horizon, as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.experiment.evaluation.verdict import LEVEL
from nextbell.runs.comparison.arms import distinct
from nextbell.runs.comparison.leaderboard import Standing

# The marks after a number.
SKILL = "*"
WORSE = "†"
BETTER = "‡"
FEWER_SEEDS = "§"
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

    The frames have a row for each configuration and then each baseline, and a column for each
    comparison group.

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
    """The comparison groups of one kind of target, side by side.

    Attributes:
        standings: One for each column.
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
    unknown = [key for key in options.metrics if key not in known]
    if known and unknown:
        raise UserError(f"These runs have no metric {unknown[0]}. They have {', '.join(known)}.")
    by_kind: dict[tuple[str, tuple[str, ...]], list[Standing]] = {}
    for standing in standings:
        kind = (standing.group.target_name, standing.group.first.lookahead)
        by_kind.setdefault(kind, []).append(standing)
    return [_table(alike, options) for alike in by_kind.values()]


def unused_names(standings: Sequence[Standing], options: TableOptions) -> list[str]:
    """The keys of `options.names` that match nothing in the tables."""
    used: set[str] = set()
    for standing in standings:
        used |= {standing.group.first.dataset, *standing.shown, *standing.baselines.index}
        for arm in standing.group.arms.values():
            used |= set(arm.settings.values())
            used |= {arm.untagged_name([]), arm.untagged_name(standing.group.swept_keys)}
    return [key for key in options.names if key not in used]


def _table(standings: list[Standing], options: TableOptions) -> PaperTable:
    names = options.names
    standings = sorted(standings, key=lambda one: _positions([one.group.first.dataset], names))
    swept_keys = sorted({key for standing in standings for key in standing.group.swept_keys})

    rows = []  # For each column, the display name of each arm.
    positions: dict[str, list[int]] = {}
    for standing in standings:
        own_rows, own_positions = _rows(standing, swept_keys, names)
        rows.append(own_rows)
        positions |= own_positions
    references = [row[standing.reference] for row, standing in zip(rows, standings, strict=True)]
    asked_for = [row for row, one in zip(references, standings, strict=True) if not one.stand_in]
    reference = Counter(asked_for or references).most_common(1)[0][0]
    # Papers end on the proposed model, so the reference comes last unless the names place it.
    models = sorted(positions, key=lambda row: (positions[row], row == reference, row))
    baselines = _baseline_rows(standings, models, names)

    scores = []  # For each column, the figures of all rows.
    for standing, row in zip(standings, rows, strict=True):
        parts = [standing.table.rename(index=row), standing.baselines.rename(index=baselines)]
        scores.append(pd.concat(parts).reindex([*models, *baselines.values()]))
    most_seeds = max(table["seeds"].max() for table in scores)
    for table in scores:
        table["fewer_seeds"] = table["seeds"] < most_seeds
    test_marks = {i: _marks(table, references[i] == reference) for i, table in enumerate(scores)}

    return PaperTable(
        standings=standings,
        target=standings[0].group.target_name,
        heading=" / ".join(swept_keys) or "model",
        columns=_columns(standings, names),
        baselines=len(baselines),
        blocks=_blocks(standings, scores, pd.DataFrame(test_marks), options),
        reference=reference,
    )


def _positions(values: Iterable[str], names: Mapping[str, str]) -> list[int]:
    """A sort key: where each value stands in `names`, and for the others after them."""
    positions = {key: i for i, key in enumerate(names)}
    return [positions.get(value, len(names)) for value in values]


def _rows(
    standing: Standing, swept_keys: list[str], names: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, list[int]]]:
    """Each arm's display name, which is the same in every column, and each such name's sort key."""
    shown = []
    positions = []
    for arm in standing.group.arms.values():
        values = [arm.settings[key] for key in swept_keys]
        whole_name = arm.untagged_name(swept_keys)
        if whole_name in names or not swept_keys:
            values = [whole_name]
        name = " / ".join(names.get(value, value) for value in values) + arm.tag
        if arm.withheld:
            name += WITHHELD
        shown.append(name)
        positions.append(_positions(values, names))
    shown = distinct(shown, " #")
    by_arm = dict(zip(standing.group.arms, shown, strict=True))
    return by_arm, dict(zip(shown, positions, strict=True))


def _baseline_rows(
    standings: list[Standing], models: list[str], names: Mapping[str, str]
) -> dict[str, str]:
    """Each baseline's display name, which no model has."""
    keys = list(dict.fromkeys(key for standing in standings for key in standing.baselines.index))
    shown = distinct([names.get(key, key.replace("_", " ")) for key in keys], " #")
    return {
        key: f"{name} (baseline)" if name in models else name
        for key, name in zip(keys, shown, strict=True)
    }


def _columns(standings: list[Standing], names: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each column's market and horizon. Where both repeat, the horizon gets a number."""
    runs = [standing.group.first for standing in standings]
    markets = [names.get(run.dataset, run.dataset) for run in runs]
    horizons = [run.target.in_bars(run.target.horizon) for run in runs]
    joined = [f"{market}\0{horizon}" for market, horizon in zip(markets, horizons, strict=True)]
    numbered = [name.rpartition("\0")[2] for name in distinct(joined, " #")]
    return list(zip(markets, numbered, strict=True))


def _marks(scores: pd.DataFrame, against_reference: bool) -> pd.Series:
    """The marks of one column's tests: against the baselines, and against the reference."""
    skill = np.where(scores["p_corrected"] < LEVEL, SKILL, "")
    differs = (scores["p_holm"] < LEVEL) & against_reference
    direction = np.where(scores["change"] > 0, WORSE, BETTER)
    return pd.Series(skill, scores.index) + np.where(differs, direction, "")


def _blocks(
    standings: list[Standing],
    scores: list[pd.DataFrame],
    test_marks: pd.DataFrame,
    options: TableOptions,
) -> list[Block]:
    """A block for each metric. The tests are of the forecasts, so their first metric bears them."""
    available = [key for key in options.metrics if any(key in one.shown for one in standings)]
    keys = list(dict.fromkeys(available or standings[0].metrics[:1]))
    of_forecasts = [key for key in keys if key in standings[0].metrics]
    seed_marks = _across(scores, "fewer_seeds").map({True: FEWER_SEEDS, False: ""}.get)
    blocks = []
    for key in keys:
        metric = next(one for one in standings if key in one.shown).explain(key)
        title = options.names.get(key, metric.title if key in of_forecasts else metric.label)
        marks = test_marks + seed_marks if key in of_forecasts[:1] else seed_marks
        blocks.append(_block(title, metric.better, key, scores, marks))
    return blocks


def _block(
    title: str, better: str | None, key: str, scores: list[pd.DataFrame], marks: pd.DataFrame
) -> Block:
    means = _across(scores, key).astype(float)
    spreads = _across(scores, f"{key}_std").astype(float)
    has_verdict = _across(scores, "withheld").fillna("") == ""
    lacks_seeds = _across(scores, "random").eq(True) & _across(scores, "fewer_seeds")
    sign = {"higher": -1, "lower": 1, None: np.nan}[better]
    # Single precision lets means that differ only by the order of their sums tie.
    losses = (sign * means).astype("float32").where(has_verdict & ~lacks_seeds)
    complete_rows = losses.dropna(axis="columns", how="all").dropna()
    ranks = complete_rows.rank().mean(axis="columns").reindex(means.index)
    return Block(title, better, means, spreads, losses == losses.min(), marks, ranks)


def _across(scores: list[pd.DataFrame], key: str) -> pd.DataFrame:
    """One figure of every row, with a column for each comparison group; NaN where one lacks it."""
    return pd.DataFrame({i: table.reindex(columns=[key])[key] for i, table in enumerate(scores)})
