"""Standings as tables: all their columns for leaderboard.csv, and a few for a reader.

`comparison/columns.py` declares the columns, and is the place to add one.
"""

from collections.abc import Sequence

import pandas as pd

from nextbell.core.text import count, day
from nextbell.runs.comparison.arms import Arm
from nextbell.runs.comparison.columns import RUN_COLUMNS, csv_columns
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.report import text
from nextbell.runs.report.board_warnings import of_row
from nextbell.targets.metrics import Metric

CSV_NAMES = {"change": "loss_change", "low": "loss_change_low", "high": "loss_change_high"}
MOST_TELLING = ["accuracy", "roc_auc", "mcc", "log_loss"]  # Shown first where a target has them.


def leaderboard(standings: Sequence[Standing]) -> pd.DataFrame:
    """A row for each configuration of each comparison group: the content of leaderboard.csv."""
    rows = [row for standing in standings for row in _rows(standing)]
    arms = [standing.group.arms[name] for standing in standings for name in standing.table.index]
    swept_keys = [key for arm in arms for key in arm.settings]
    metrics = [metric for standing in standings for metric in standing.metrics]
    return pd.DataFrame(rows, columns=csv_columns(swept_keys, metrics))


def brief(standing: Standing, metrics: int, with_run_columns: bool = True) -> pd.DataFrame:
    """A short leaderboard, as text: a row for each arm, and then for each baseline.

    Args:
        standing: What to show.
        metrics: How many of the leading metrics to show, with their spread over the seeds.
        with_run_columns: Whether those of `RUN_COLUMNS` that have a heading follow the verdict.
    """
    table = standing.table
    cells = {
        metric.title: _metric_cells(standing, key)
        for key, metric in leading_metrics(standing, metrics).items()
    }
    cells["seeds"] = [str(seeds) for seeds in table["seeds"]]
    if not standing.group.first.lookahead:
        cells["p alone"] = [text.p_value(p) for p in table["p_value"]]
        cells["p corrected"] = [text.p_value(p) for p in table["p_corrected"]]
        skill = table["skill"].map({True: "yes", False: "no"})
        cells["skill"] = list(skill.where(table["withheld"] == "", "withheld"))
    for key, column in RUN_COLUMNS.items():
        if with_run_columns and column.heading and key in table:
            cells[column.heading] = _run_cells(standing, key)

    others = list(standing.baselines.index)
    if with_run_columns:
        others += list(standing.benchmark.index)
    baselines = [f"baseline: {name.replace('_', ' ')}" for name in others]
    names = pd.Index([*table.index, *baselines], name=heading(standing))
    # Only some columns reach the baselines' rows.
    written = pd.DataFrame({key: pd.Series(column) for key, column in cells.items()})
    return written.reindex(range(len(names))).fillna("").set_axis(names)


def leading_metrics(standing: Standing, most: int) -> dict[str, Metric]:
    """Up to `most` of the metrics that say most about a comparison group, by key."""
    keys = MOST_TELLING if set(MOST_TELLING) <= set(standing.metrics) else standing.metrics
    return {key: standing.explain(key) for key in keys[:most]}


def heading(standing: Standing) -> str:
    """The heading over the arms' names: the swept keys, such as `denoiser / model`."""
    return " / ".join(standing.group.swept_keys) or "model"


def span(standing: Standing) -> str:
    """The dates on which a group is scored, and for many instruments the number of forecasts."""
    dates = standing.group.first.predictions["date"]
    size = count(dates.nunique(), "common date")
    if not dates.is_unique:
        size += f" with {len(dates):,} forecasts"
    return f"{size}, {day(dates.iloc[0])} to {day(dates.iloc[-1])}"


def reference(standing: Standing) -> str:
    """A sentence on which configuration the others are compared with, and why."""
    label = standing.group.arms[standing.reference].label
    return f"The reference is {label}, as {standing.reference_reason}."


def tuned_values(standing: Standing) -> pd.DataFrame:
    """What searches chose: a row for each tuned arm, or several where its seeds' values differ."""
    rows = [
        (name, seeds, values)
        for name in standing.table.index
        for seeds, values in standing.group.arms[name].chosen
    ]
    table = pd.DataFrame(rows, columns=["arm", "seeds", "tuned values"])
    return table.set_index("arm").rename_axis(heading(standing))


def tuning_in_words(standings: Sequence[Standing]) -> list[str]:
    """A line for each tuned arm, with what its searches chose, and the datasets that had it."""
    datasets: dict[tuple[str, str], list[str]] = {}
    for standing in standings:
        for name, arm in standing.group.arms.items():
            if arm.chosen:
                where = datasets.setdefault((name, _chosen_in_words(arm)), [])
                where.append(standing.group.first.dataset)
    return [
        f"Tuned values of {name} on {', '.join(dict.fromkeys(where))}: {values}"
        for (name, values), where in datasets.items()
    ]


def _chosen_in_words(arm: Arm) -> str:
    if len(arm.chosen) == 1:
        return arm.chosen[0][1]
    return "; ".join(f"seed={seeds}: {values}" for seeds, values in arm.chosen)


def _rows(standing: Standing) -> list[dict[str, object]]:
    group = standing.group
    rows = []
    for name, scores in standing.table.rename(columns=CSV_NAMES).to_dict("index").items():
        arm = group.arms[name]
        # A swept key, such as `dataset`, shows its typed value; but not in the last columns.
        rows.append(
            {
                "dataset": group.first.dataset,
                "target": group.target_name.replace(" ", "_"),
                **arm.settings,
                **scores,
                "lookahead": "+".join(group.first.lookahead),
                "warnings": " ".join(of_row(standing, name)),
                "panel": group.title,
                "label": arm.label,
                "checked": arm.checked,
                "tuning_trials": max(run.tuning_trials for run in arm.runs),
                "tuned_values": _chosen_in_words(arm),
            }
        )
    return rows


def _run_cells(standing: Standing, key: str) -> list[str]:
    """Each arm's value and, after a blank for each baseline, the benchmark's if it has one."""
    arms = len(standing.table)
    written = text.column([*standing.table[key], *standing.benchmark.get(key, ())], tiny=False)
    return [*written[:arms], *[""] * len(standing.baselines), *written[arms:]]


def _metric_cells(standing: Standing, key: str) -> list[str]:
    """Each arm's `mean ± spread`, and then each baseline's value, all with the same decimals."""
    table = standing.table
    of_baselines = standing.baselines.reindex(columns=[key])[key]
    written = text.column([*table[key], *table[f"{key}_std"], *of_baselines], tiny=False)
    arms = len(table)
    cells = [
        f"{mean} ± {spread}" if spread.strip(f"0.{text.UNDEFINED}") else mean
        for mean, spread in zip(written[:arms], written[arms : 2 * arms], strict=True)
    ]
    return cells + written[2 * arms :]
