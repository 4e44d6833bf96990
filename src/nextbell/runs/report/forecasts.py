"""Figures of a run's test forecasts."""

import pandas as pd

from nextbell.experiment.result import Result
from nextbell.runs.report.canvas import Exhibit
from nextbell.runs.report.diagnostics import Families, draw, lines
from nextbell.targets.tables import columns_of


def forecast_figures(result: Result) -> list[Exhibit]:
    """The model's lead over the baselines, and then the target's own figures."""
    own = result.target.figures(result.predictions, result.baselines)
    return [*_cumulative_leads(result), *(draw(one, families(result)) for one in own)]


def families(result: Result) -> Families:
    """The series that recur on a run's page: the forecasters, and the strategies."""
    strategies = [] if result.backtest is None else list(result.backtest)
    return ["model", *result.baselines], strategies


def _cumulative_leads(result: Result) -> list[Exhibit]:
    losses = result.target.daily_losses
    rivals = {name: losses(columns_of(table)) for name, table in result.baselines.items()}
    exhibits = []
    for key, ours in losses(columns_of(result.predictions)).items():
        leads = pd.DataFrame(
            {
                f"against {name.replace('_', ' ')}": theirs[key] - ours
                for name, theirs in rivals.items()
            },
            index=pd.DatetimeIndex(result.predictions["date"].unique()),
        )
        title = f"Cumulative lead over each baseline, in {key.replace('_', ' ')}"
        note = "A line rises while the model does better than that baseline."
        unit = "baseline's loss less the model's"
        exhibits.append(
            Exhibit(title, lines(leads.cumsum(), unit, families=families(result)), note)
        )
    return exhibits
