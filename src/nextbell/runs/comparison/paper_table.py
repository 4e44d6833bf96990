"""The table that goes into a paper: configurations by market and horizon, as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.experiment.evaluation.verdict import LEVEL, overlap
from nextbell.runs.comparison.arms import distinct
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.names import Name, display
from nextbell.runs.comparison.overall import DatasetLosses, across_datasets
from nextbell.runs.comparison.row_notes import Note, row_notes

# The marks after a number.
SKILL = "*"
WORSE = "†"
BETTER = "‡"
FEWER_SEEDS = "§"
WITHHELD = " (no verdict)"

SortKey = list[tuple[int, float]]


@dataclass(frozen=True)
class TableOptions:
    """What the paper's table shows.

    Attributes:
        metrics: By their names in leaderboard.csv. By default, the target's leading metric.
        names: Display names for swept keys and their values, datasets, baselines and metrics, such
            as `{"lstm": "LSTM", "sp500": "S&P 500"}`. Rows and columns follow their order. One that
            starts with `latex:` is LaTeX.
        label: For LaTeX's `\\label`. By default `tab:results`, or such as `tab:by_year`.
        caption: Replaces the caption's first sentence. It may start with `latex:` too.
        decimals: By default, enough for three digits.
    """

    metrics: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    label: str = ""
    caption: str = ""
    decimals: int | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9:._/-]*", self.label):
            raise UserError(f"The label {self.label} may hold only letters, digits and : . _ / -.")
        if self.decimals is not None and not 0 <= self.decimals <= 12:
            raise UserError(f"The decimals must be between 0 and 12, not {self.decimals}.")
        for words in (*self.names.values(), self.caption):
            Name.given(words)


@dataclass(frozen=True)
class Block:
    """One metric's part of a table.

    The frames have a row for each configuration and then each baseline that has the metric.
    Their columns are the table's, numbered from 0.

    Attributes:
        key: The metric's name in leaderboard.csv.
        title: The metric's display name.
        better: `higher`, `lower`, or None where a set value is best.
        means: Over seeds; NaN where a configuration was not run.
        spreads: Standard deviations over seeds; NaN for a single seed or a baseline.
        best: True for the best of each column, and for all that tie with it. A random method with
            fewer seeds than the others is never the best, since a lost seed is often a bad one.
        marks: For fewer seeds, and in the first block those of the tests, which are of the loss.
        mean_rank: Over the columns, among the rows that have all of them.
        lows: The lower ends of 95% intervals, which only a table by period has.
        highs: Their upper ends.
    """

    key: str
    title: Name
    better: str | None
    means: pd.DataFrame
    spreads: pd.DataFrame
    best: pd.DataFrame
    marks: pd.DataFrame
    mean_rank: pd.Series
    lows: pd.DataFrame
    highs: pd.DataFrame


@dataclass(frozen=True)
class PaperTable:
    """The comparison groups of one kind of target, side by side.

    Attributes:
        standings: One for each column. A table by period has one for all its columns.
        rows: For each standing, the display name of each arm.
        target: The kind of target, such as `direction`.
        heading: What the rows' names are the values of.
        columns: Each column's market and horizon, or its market and period, in words.
        models: The names of the configurations' rows, in order.
        baselines: Those of the rows after them, by key: the baselines, and the benchmark.
        blocks: One for each metric.
        reference: The row that the marks compare with.
        notes: The lettered notes on rows.
        overall: By row, the result of `across_datasets`; empty with only one dataset.
        by: `year` or `regime`, in a table by period.
    """

    standings: list[Standing]
    rows: list[dict[str, Name]]
    target: str
    heading: Name
    columns: list[tuple[Name, str]]
    models: list[Name]
    baselines: dict[str, Name]
    blocks: list[Block]
    reference: Name
    notes: list[Note]
    overall: pd.DataFrame
    by: str = ""

    @property
    def column_names(self) -> list[Name]:
        """Each column's market, with its horizon if those differ; or its period."""
        if self.by:
            return [Name(period) for _, period in self.columns]
        return _column_names(self.columns)

    @property
    def loss(self) -> str:
        """The loss of the tests, in words."""
        return self.standings[0].loss.replace("_", " ").replace("qlike", "QLIKE")

    @property
    def rows_are_numbers(self) -> bool:
        """Whether the rows' names are the bare values of one numeric key."""
        return all(np.isfinite(_as_number(name)) for name in self.models)

    @property
    def reference_in_words(self) -> Name:
        """The reference's name, with its key if it is a bare number."""
        if self.rows_are_numbers:
            return Name.joined([self.heading, self.reference], " = ")
        return self.reference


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
        used |= {*standing.benchmark.index, *(standing.group.swept_keys or ["model"])}
        for arm in standing.group.arms.values():
            used |= set(arm.settings.values())
            used |= {arm.untagged_name([]), arm.untagged_name(standing.group.swept_keys)}
    return [key for key in options.names if key not in used]


def _table(standings: list[Standing], options: TableOptions) -> PaperTable:
    names = options.names
    standings = sorted(standings, key=lambda one: _positions([one.group.first.dataset], names))
    swept_keys = sorted({key for standing in standings for key in standing.group.swept_keys})

    rows = []  # For each column, the display name of each arm.
    positions: dict[Name, SortKey] = {}
    for standing in standings:
        own_rows, own_positions = _rows(standing, swept_keys, names)
        rows.append(own_rows)
        positions |= own_positions
    references = [row[standing.reference] for row, standing in zip(rows, standings, strict=True)]
    asked_for = [row for row, one in zip(references, standings, strict=True) if not one.stand_in]
    reference = Counter(asked_for or references).most_common(1)[0][0]
    # Papers end on the proposed model, so the reference comes last unless its values place it.
    models = sorted(positions, key=lambda row: (positions[row], row == reference, row))
    baselines = _baseline_rows(standings, models, names)

    scores = []  # For each column, the figures of all rows.
    for standing, row in zip(standings, rows, strict=True):
        others = pd.concat([standing.baselines, standing.benchmark])
        parts = [standing.table.rename(index=row), others.rename(index=baselines)]
        scores.append(pd.concat(parts).reindex([*models, *baselines.values()]))
    most_seeds = max(table["seeds"].max() for table in scores)
    for table in scores:
        table["fewer_seeds"] = table["seeds"] < most_seeds
    test_marks = {i: _marks(table, references[i] == reference) for i, table in enumerate(scores)}

    columns = _columns(standings, names)
    return PaperTable(
        standings=standings,
        rows=rows,
        target=standings[0].group.target_name,
        heading=Name.joined([display(key, names) for key in swept_keys or ["model"]], " / "),
        columns=columns,
        models=models,
        baselines=baselines,
        blocks=blocks_of(standings, scores, pd.DataFrame(test_marks), options),
        reference=reference,
        notes=row_notes(standings, rows, _column_names(columns)),
        overall=_overall(standings, rows, reference),
    )


def _overall(
    standings: list[Standing], rows: list[dict[str, Name]], reference: str
) -> pd.DataFrame:
    runs = [standing.group.first for standing in standings]
    if len({run.dataset for run in runs}) < 2 or runs[0].lookahead:
        return pd.DataFrame()
    datasets = [
        DatasetLosses(
            dates=pd.DatetimeIndex(run.predictions["date"].unique()),
            lags=overlap(run.predictions),
            losses={row[name]: loss for name, loss in standing.losses.items()},
        )
        for run, standing, row in zip(runs, standings, rows, strict=True)
    ]
    return across_datasets(datasets, reference)


def _column_names(columns: list[tuple[Name, str]]) -> list[Name]:
    if len({horizon for _, horizon in columns}) == 1:
        return [market for market, _ in columns]
    return [market.plus(f", {horizon}") for market, horizon in columns]


def _numbered(names: list[Name]) -> list[Name]:
    """`names`, with a number after each one that repeats."""
    unique = distinct(list(names), " #")
    return [name.plus(new.removeprefix(name)) for name, new in zip(names, unique, strict=True)]


def _positions(values: Iterable[str], names: Mapping[str, str]) -> SortKey:
    """Values sort as they stand in `names`. The others follow, and of those the numbers rise."""
    positions = {key: i for i, key in enumerate(names)}
    return [(positions.get(value, len(names)), _as_number(value)) for value in values]


def _as_number(value: str) -> float:
    """A swept value as a number; infinity for any other text."""
    number = float(pd.to_numeric(value, errors="coerce"))
    return np.inf if np.isnan(number) else number


def _rows(
    standing: Standing, swept_keys: list[str], names: Mapping[str, str]
) -> tuple[dict[str, Name], dict[Name, SortKey]]:
    """Each arm's display name, which is the same in every column, and each such name's sort key."""
    shown = []
    positions = []
    for arm in standing.group.arms.values():
        values = [arm.settings[key] for key in swept_keys]
        whole_name = arm.untagged_name(swept_keys)
        if whole_name in names or not swept_keys:
            values = [whole_name]
        name = Name.joined([display(value, names) for value in values], " / ").plus(arm.tag)
        if arm.withheld:
            name = name.plus(WITHHELD)
        shown.append(name)
        positions.append(_positions(values, names))
    shown = _numbered(shown)
    by_arm = dict(zip(standing.group.arms, shown, strict=True))
    return by_arm, dict(zip(shown, positions, strict=True))


def _baseline_rows(
    standings: list[Standing], models: list[Name], names: Mapping[str, str]
) -> dict[str, Name]:
    """The display name of each baseline and benchmark, which no model has."""
    keys = [key for standing in standings for key in standing.baselines.index]
    keys += [key for standing in standings for key in standing.benchmark.index]
    keys = list(dict.fromkeys(keys))
    shown = _numbered([display(key, names, key.replace("_", " ")) for key in keys])
    return {
        key: name.plus(" (baseline)") if name in models else name
        for key, name in zip(keys, shown, strict=True)
    }


def _columns(standings: list[Standing], names: Mapping[str, str]) -> list[tuple[Name, str]]:
    """Each column's market and horizon. Where both repeat, the horizon gets a number."""
    runs = [standing.group.first for standing in standings]
    markets = [display(run.dataset, names) for run in runs]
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


def blocks_of(
    standings: list[Standing],
    scores: list[pd.DataFrame],
    test_marks: pd.DataFrame,
    options: TableOptions,
) -> list[Block]:
    """A block for each metric. The tests are of the forecasts, so their first metric bears them.

    Args:
        standings: They say what each metric is.
        scores: For each column, a table with the columns of `Standing.table` and `fewer_seeds`.
        test_marks: The marks of each row in each column.
        options: They name the metrics.
    """
    available = [key for key in options.metrics if any(key in one.shown for one in standings)]
    keys = list(dict.fromkeys(available or standings[0].metrics[:1]))
    of_forecasts = [key for key in keys if key in standings[0].metrics]
    seed_marks = _across(scores, "fewer_seeds").map({True: FEWER_SEEDS, False: ""}.get)
    blocks = []
    for key in keys:
        metric = next(one for one in standings if key in one.shown).explain(key)
        title = display(key, options.names, metric.title if key in of_forecasts else metric.label)
        marks = test_marks + seed_marks if key in of_forecasts[:1] else seed_marks
        blocks.append(_block(title, metric.better, key, scores, marks))
    return blocks


def _block(
    title: Name, better: str | None, key: str, scores: list[pd.DataFrame], marks: pd.DataFrame
) -> Block:
    means = _across(scores, key).astype(float)
    if key == "lead":  # That of a strategy which only held its benchmark is 0, but for rounding.
        means = means.round(9)
    spreads = _across(scores, f"{key}_std").astype(float)
    has_verdict = _across(scores, "withheld").fillna("") == ""
    lacks_seeds = _across(scores, "random").eq(True) & _across(scores, "fewer_seeds")
    sign = {"higher": -1, "lower": 1, None: np.nan}[better]
    # Single precision lets means that differ only by the order of their sums tie.
    losses = (sign * means).astype("float32").where(has_verdict & ~lacks_seeds)
    complete_rows = losses.dropna(axis="columns", how="all").dropna()
    ranks = complete_rows.rank().mean(axis="columns").reindex(means.index)
    is_model = _across(scores, "seeds").notna().any(axis="columns")
    kept = is_model | means.notna().any(axis="columns")
    return Block(
        key=key,
        title=title,
        better=better,
        means=means[kept],
        spreads=spreads[kept],
        best=(losses == losses.min())[kept],
        marks=marks[kept],
        mean_rank=ranks[kept],
        lows=_across(scores, f"{key}_low").astype(float)[kept],
        highs=_across(scores, f"{key}_high").astype(float)[kept],
    )


def _across(scores: list[pd.DataFrame], key: str) -> pd.DataFrame:
    """One figure of every row, with a column for each comparison group; NaN where one lacks it."""
    return pd.DataFrame({i: table.reindex(columns=[key])[key] for i, table in enumerate(scores)})
