"""The page of one run."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import yaml
from matplotlib.figure import Figure

from nextbell.core.findings import Finding, Severity
from nextbell.experiment.evaluation.verdict import LEVEL, lookahead_warning
from nextbell.experiment.result import Result
from nextbell.portfolio.performance import TITLE as BACKTEST
from nextbell.runs.report import answer, text
from nextbell.runs.report.canvas import Exhibit, stamp
from nextbell.runs.report.diagnostics import Families, draw, lines
from nextbell.runs.report.page import write_page
from nextbell.targets.metrics import BASELINES
from nextbell.targets.tables import columns_of

if TYPE_CHECKING:
    from nextbell.runs.live.track_record import TrackRecord

CHAIN = (
    "denoiser", "features", "cross_section", "scaler", "feature_selector", "model", "tuner",
    "split", "portfolio",
)  # fmt: skip
PENDING = 30  # The most rows shown.


def write_run_page(result: Result, path: Path | str, record: "TrackRecord | None" = None) -> None:
    """Write a run's report as one HTML file that needs no other.

    Args:
        result: The run.
        path: The file to write.
        record: How the run's live forecasts have done, if any were logged.
    """
    options = result.options
    model = options.get("model") or result.origin.overrides.get("model")
    alarms = []
    if result.lookahead:
        alarms.append(lookahead_warning(result.lookahead))
    if not result.checked:
        alarms.append(f"{text.NOT_CHECKED}. The verdict says why.")
    voiding = [one for one in result.warnings if Finding.of(one).severity == Severity.VOID]
    side_test = None
    if result.scores.pesaran_timmermann is not None:
        side_test = text.p_value(result.scores.pesaran_timmermann)
    write_page(
        "run.html",
        Path(path),
        title=f"{model} on {result.dataset}" if model else result.dataset,
        mark=text.mark(result.lookahead, result.checked),
        warning=" ".join([*alarms, *voiding]),
        warnings=[warning for warning in result.warnings if warning not in voiding],
        result=result,
        headline=answer.headline(result),
        question=answer.question(result),
        chosen=answer.chosen(result),
        margin=answer.margin(result),
        next_forecast=answer.next_forecast(result),
        record=record,
        record_scores=_record_scores(result, record) if record and record.counted else None,
        chain={key: options[key] for key in CHAIN if options.get(key, "none") != "none"},
        rules=_rules(result),
        tested_losses=answer.tested_losses(result),
        metrics=_metrics(result),
        hardest=answer.hardest_baseline(result).replace("_", " "),
        side_test=side_test,
        sections=_sections(result),
        pending=_pending(result),
        seconds=pd.DataFrame([result.seconds], index=["seconds"]).map("{:,.1f}".format),
        config=yaml.dump(result.config, sort_keys=False, allow_unicode=True),
    )


def run_figures(result: Result) -> dict[str, Figure]:
    """The page's figures by title. A title that repeats gets a number."""
    seen: Counter[str] = Counter()
    figures = {}
    for section in _sections(result).values():
        for exhibit in section:
            if isinstance(exhibit.body, Figure):
                seen[exhibit.title] += 1
                title = exhibit.title
                if seen[title] > 1:
                    title += f" ({seen[title]})"
                figures[title] = exhibit.body
    return figures


def _sections(result: Result) -> dict[str, list[Exhibit]]:
    families = _families(result)
    of_target = result.target.figures(result.predictions, result.baselines)
    backtest = [one for one in result.outcomes if one.title.startswith(BACKTEST)]
    others = [one for one in result.outcomes if not one.title.startswith(BACKTEST)]
    sections = {
        "The forecasts in figures": [
            *_cumulative_loss_differences(result),
            *(draw(figure, families) for figure in of_target),
        ],
        "Trading and outcomes": [draw(figure, families) for figure in (*backtest, *others)],
        "Inside the last fit": [draw(diagnostic) for diagnostic in result.stages],
    }
    for section in sections.values():
        stamp(section, text.mark(result.lookahead, result.checked))
    return sections


def _families(result: Result) -> Families:
    """The series that recur on a run's page: the forecasters, and the strategies."""
    strategies = [] if result.backtest is None else list(result.backtest)
    return ["model", *result.baselines], strategies


def _cumulative_loss_differences(result: Result) -> list[Exhibit]:
    """For each of the target's losses, each baseline's loss less the model's, summed over time."""
    daily_losses = result.target.daily_losses
    baselines = {name: daily_losses(columns_of(table)) for name, table in result.baselines.items()}
    dates = pd.DatetimeIndex(result.predictions["date"].unique())
    exhibits = []
    for key, ours in daily_losses(columns_of(result.predictions)).items():
        differences = {
            f"against {name.replace('_', ' ')}": theirs[key] - ours
            for name, theirs in baselines.items()
        }
        figure = lines(
            pd.DataFrame(differences, index=dates).cumsum(),
            "baseline's loss less the model's",
            families=_families(result),
        )
        title = f"Cumulative lead over each baseline, in {key.replace('_', ' ')}"
        note = "A line rises while the model does better than that baseline."
        exhibits.append(Exhibit(title, figure, note))
    return exhibits


def _rules(result: Result) -> list[dict[str, object]]:
    """Each naive rule with its headline metric, and whether the model beats it."""
    scores = result.scores
    key = result.target.headline
    values = text.column([metrics[key] for metrics in scores.baselines.values()], tiny=False)
    return [
        {
            "name": name.replace("_", " "),
            "meaning": BASELINES.get(name, ""),
            "value": value,
            "p": text.p_value(scores.comparisons[name]),
            "beaten": scores.comparisons[name] < LEVEL,
        }
        for name, value in zip(scores.baselines, values, strict=True)
    ]


def _metrics(result: Result) -> list[dict[str, object]]:
    """Each metric in words, with the model's value, its interval and the hardest baseline's."""
    scores = result.scores
    theirs = scores.baselines[answer.hardest_baseline(result)]
    rows = []
    for key in dict.fromkeys([result.target.headline, *scores.model]):
        metric = result.target.explain(key)
        ends = scores.intervals.get(key, (float("nan"), float("nan")))
        value, low, high, naive = text.column(
            [scores.model[key], *ends, theirs.get(key)], tiny=False
        )
        rows.append({"metric": metric, "value": value, "low": low, "high": high, "naive": naive})
    return rows


def _record_scores(result: Result, record: "TrackRecord") -> pd.DataFrame:
    table = record.scores.iloc[:, :4].rename(index=lambda name: name.replace("_", " "))
    return table.rename(columns=lambda key: result.target.explain(key).title)


def _pending(result: Result) -> pd.DataFrame | None:
    """The latest open forecasts, in words; of a universe, the top of its last day."""
    pending = result.pending[result.pending["date"] > result.predictions["date"].max()]
    if pending.empty:
        return None
    ascending = {"date": False}
    if "rank" in pending:
        ascending["rank"] = True
    pending = pending.sort_values(list(ascending), ascending=list(ascending.values()))
    pending = pending.head(PENDING)
    words = [result.target.in_words(row) for row in pending.to_dict("records")]
    if "rank" in pending:  # What follows a semicolon is alike in every row, and the rank says it.
        words = [one.partition(";")[0] for one in words]
    table = pending.filter(["date", "rank", "ticker", "target_date"]).assign(forecast=words)
    table = table.rename(columns={"date": "made after", "target_date": "for"})
    return table.set_index("made after")
