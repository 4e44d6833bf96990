"""Standings as tables: all their columns for leaderboard.csv, and a few for a reader."""

from collections.abc import Sequence

import pandas as pd

from nextbell.core.findings import Code, with_code
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import Arm
from nextbell.runs.comparison.figures import FIGURES
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.wording import some
from nextbell.runs.report import text
from nextbell.runs.store.records import Unfinished
from nextbell.targets.metrics import Metric

LEADING = ["lookahead", "warnings", "panel", "label", "dataset", "target"]
RESULTS = ["p_value", "p_corrected", "skill", "in_confidence_set", "checked", "reference"]
CHANGES = {"change": "loss_change", "low": "loss_change_low", "high": "loss_change_high"}
LUCK = ["deflated_sharpe", "deflated_lead", "overfitting_probability"]
BESIDE = {"validation_loss": "validation loss", "net_return": "net % a year", "sharpe": "Sharpe"}
MOST_TELLING = ["accuracy", "roc_auc", "mcc", "log_loss"]  # Shown first where a target has them.
WARNINGS = 8  # Of the runs' own, at the top of a page or a table.

Lost = Sequence[Unfinished]  # The jobs of a sweep that failed or were stopped.


def leaderboard(standings: Sequence[Standing]) -> pd.DataFrame:
    """A row for each configuration of each panel, with the columns of docs/comparisons.md."""
    rows = []
    factors: dict[str, str] = {}
    metrics: dict[str, None] = {}
    for standing in standings:
        run = standing.panel.first
        kind = run.target.title.split(",")[0].replace(" ", "_")
        metrics |= dict.fromkeys(name for key in standing.metrics for name in (key, f"{key}_std"))
        for name, scores in standing.table.rename(columns=CHANGES).to_dict("index").items():
            arm = standing.panel.arms[name]
            factors |= arm.settings
            own = [*filter(None, [standing.equal.get(name)]), *_own_warnings(arm)]
            rows.append(
                {"dataset": run.dataset, "target": kind, **arm.settings, **scores}
                | {"lookahead": "+".join(run.lookahead), "warnings": " ".join(own)}
                | {"panel": standing.panel.title, "label": arm.label, "checked": arm.checked}
            )
    columns = [*LEADING, *factors, "seeds", "n_test", *metrics, *RESULTS, *CHANGES.values()]
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*columns, "p_holm", *FIGURES, *LUCK])))


def leading_metrics(standing: Standing, count: int) -> dict[str, Metric]:
    """The `count` metrics that say most about a panel, by key."""
    keys = MOST_TELLING if set(MOST_TELLING) <= set(standing.metrics) else standing.metrics
    return {key: standing.panel.first.target.explain(key) for key in keys[:count]}


def brief(standing: Standing, metrics: int, beside: bool = True) -> pd.DataFrame:
    """As text: each arm's leading `metrics`, with their spread, and its verdict; then baselines.

    With `beside`, the validation loss and the backtest's return follow.
    """
    table, baselines, cells = standing.table, standing.baselines, {}
    for key, metric in leading_metrics(standing, metrics).items():
        n, rivals = len(table), baselines.reindex(columns=[key])[key]
        written = text.column([*table[key], *table[f"{key}_std"], *rivals], tiny=False)
        cells[metric.title] = [
            mean if spread == text.UNDEFINED else f"{mean} ± {spread}"
            for mean, spread in zip(written[:n], written[n : 2 * n], strict=True)
        ] + written[2 * n :]
    cells["seeds"] = [str(seeds) for seeds in table["seeds"]]
    if not standing.panel.first.lookahead:
        cells["p alone"] = [text.p_value(p) for p in table["p_value"]]
        cells["p corrected"] = [text.p_value(p) for p in table["p_corrected"]]
        skill = table["skill"].map({True: "yes", False: "no"})
        cells["skill"] = list(skill.where(table["withheld"] == "", "withheld"))
    for key in table.columns.intersection(list(BESIDE)) if beside else ():
        cells[BESIDE[key]] = text.column(table[key], tiny=False)
    written_table = pd.DataFrame({key: pd.Series(column) for key, column in cells.items()})
    names = [*table.index, *(f"baseline: {name.replace('_', ' ')}" for name in baselines.index)]
    return written_table.fillna("").set_axis(pd.Index(names, name=heading(standing)))


def heading(standing: Standing) -> str:
    """What the arms' names are the values of."""
    return " / ".join(standing.panel.factors) or "model"


def span(standing: Standing) -> str:
    """The dates on which a panel is scored, and for many instruments the number of forecasts."""
    dates = standing.panel.first.predictions["date"]
    count = text.count(dates.nunique(), "common date")
    if not dates.is_unique:
        count += f" with {len(dates):,} forecasts"
    return f"{count}, {text.day(dates.iloc[0])} to {text.day(dates.iloc[-1])}"


def reference(standing: Standing) -> str:
    """A sentence that names the reference."""
    label = standing.panel.arms[standing.reference].label
    return f"The reference is {label}, as {standing.reference_reason}."


def warnings(standings: Sequence[Standing], lost: Lost = ()) -> list[str]:
    """What any output of these standings must say first."""
    return alarms(standings) + _missing(standings, lost) + run_warnings(standings)


def alarms(standings: Sequence[Standing]) -> list[str]:
    """The warnings of look-ahead, and of forecasts that were not checked for it."""
    peeking = [switches for s in standings if (switches := s.panel.first.lookahead)]
    marks = []
    if peeking:
        names = list(dict.fromkeys(name for switches in peeking for name in switches))
        marks.append(
            f"{text.mark(names)} in {len(peeking):,} of {text.count(len(standings), 'panel')}: "
            "nobody could have had those results on the day. They stand apart, with no verdict."
        )
    if not all(arm.checked for standing in standings for arm in standing.panel.arms.values()):
        marks.append(f"{text.NOT_CHECKED}: another tool made the forecasts marked (not checked).")
    return marks


def run_warnings(standings: Sequence[Standing]) -> list[str]:
    """The runs' own warnings. One that only some have names their datasets or configurations."""
    arms = [arm for standing in standings for arm in standing.panel.arms.values()]
    equal = list(dict.fromkeys(note for one in standings for note in one.equal.values()))
    expected = _expected_idle_settings([run for arm in arms for run in arm.runs])
    holders: dict[str, list[Arm]] = {}
    for arm in arms:
        for warning in _own_warnings(arm):
            if warning not in expected and not any(warning in note for note in equal):
                holders.setdefault(warning, []).append(arm)
    widest_first = sorted(holders, key=lambda warning: -len(holders[warning]))
    own = equal + [_whose(holders[warning], arms) + warning for warning in widest_first]
    if len(own) > WARNINGS:
        own[WARNINGS - 1 :] = [f"leaderboard.csv has {len(own) - WARNINGS + 1:,} more warnings."]
    return own


def _expected_idle_settings(runs: Sequence[Result]) -> set[str]:
    """The warnings of a seed, or of a setting that an arm replaced, that counted in other runs."""
    counted = {
        (key, value)
        for run in runs
        for key, value in run.origin.overrides.items()
        if key not in run.idle
    }
    expected = set()
    for run in runs:
        typed = run.origin.overrides
        keys = [key for key in (*run.origin.idle, "seed") if (key, typed.get(key)) in counted]
        idle = with_code(Code.IDLE_SETTING, run.warnings)
        expected |= {warning for warning in idle if set(warning.settings) <= set(keys)}
    return expected


def _missing(standings: Sequence[Standing], lost: Lost) -> list[str]:
    """Names the jobs that did not finish, by the settings that not all jobs share."""
    if not lost:
        return []
    runs = [run for s in standings for arm in s.panel.arms.values() for run in arm.runs]
    typed = [*(run.origin.overrides for run in runs), *(job.overrides for job in lost)]
    varying = {key for one in typed for key in one if len({each.get(key) for each in typed}) > 1}
    seeds: dict[str, list[str]] = {}
    for job in lost:
        words = [f"{k}={v}" for k, v in job.overrides.items() if k in varying - {"seed"}]
        seeds.setdefault(" ".join(words), []).append(job.overrides.get("seed", ""))
    names = [
        f"{name} seed={','.join(sorted(lost_seeds))}".strip() if all(lost_seeds) else name
        for name, lost_seeds in seeds.items()
    ]
    return [
        f"No figure includes {text.count(len(lost), 'job')} that did not finish: {some(names)}."
    ]


def _own_warnings(arm: Arm) -> list[str]:
    own = [f"No verdict: {arm.withheld}."] if arm.withheld else []
    if arm.edited:
        own.append(
            f"The runs had different versions of {some(arm.edited)}, and each row is marked with "
            "its own. Repeat the whole sweep, or remove the runs that are out of date."
        )
    if set(arm.differs) - ({"code"} if arm.edited else set()):
        own.append(
            f"Runs with the same settings had different {' and '.join(arm.differs)}, and are "
            "listed apart. Repeat the whole sweep, or remove the runs that are out of date."
        )
    return list(dict.fromkeys([*own, *(warning for run in arm.runs for warning in run.warnings)]))


def _whose(holders: list[Arm], arms: list[Arm]) -> str:
    """The shortest way to name the `holders`: by dataset, by one setting, or one by one."""
    if len(holders) == len(arms):
        return ""
    datasets = list(dict.fromkeys(arm.runs[0].dataset for arm in holders))
    if len(holders) == sum(arm.runs[0].dataset in datasets for arm in arms):
        return f"{some(datasets)}: "
    for key in holders[0].settings:
        values = list(dict.fromkeys(arm.settings.get(key) for arm in holders))
        if len(holders) == sum(arm.settings.get(key) in values for arm in arms):
            return f"{some([f'{key}={value}' for value in values])}: "
    return f"{some([arm.label for arm in holders])}: "
