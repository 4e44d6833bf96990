"""What a finished search has to show."""

import pandas as pd
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import TrialState

from nextbell.core.diagnostic import Diagnostic
from nextbell.tuning.trials import Trials

TITLE, UNIT = "Tuning:", "validation loss"


def summarise(trials: Trials) -> list[Diagnostic]:
    """A finished search as tables and figures for the report.

    They show the best parameters, and the loss by trial and by parameter. Once five trials have
    finished and differ, they also show how much each parameter mattered.
    """
    study = trials.study()
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    numbers = pd.Index([trial.number for trial in done], name="trial")
    params = pd.DataFrame([trial.params for trial in done], index=numbers)
    score = pd.Series([trial.value for trial in done], index=numbers, name=UNIT)
    states = pd.Series([trial.state for trial in trials.rows]).value_counts()
    note = f"Trials: {', '.join(f'{count:,} {state}' for state, count in states.items())}."
    history = pd.DataFrame({"trial": score, "best so far": score.cummin()})
    best = pd.DataFrame({"value": {path: str(value) for path, value in study.best_params.items()}})
    diagnostics = [
        Diagnostic(f"{TITLE} best parameters", "table", best, note=note),
        Diagnostic(f"{TITLE} trial history", "points", history, UNIT),
    ]
    for path, values in params.items():
        has = [path in trial.params for trial in done]  # Not every option has every key.
        by_value = (
            score.set_axis(values.astype(object).fillna("none").to_list())[has]
            .rename_axis(path)
            .to_frame()
        )
        diagnostics.append(Diagnostic(f"{TITLE} score by {path}", "points", by_value, UNIT))
    varied = params.loc[:, params.nunique() > 1]
    if len(done) >= 5 and varied.size and score.nunique() > 1:
        weights = get_param_importances(study, evaluator=PedAnovaImportanceEvaluator())
        importances = pd.DataFrame({"importance": weights})
        correlations = pd.get_dummies(varied).join(score).corr("spearman")
        diagnostics += [
            Diagnostic(f"{TITLE} parameter importances", "bars", importances, "share"),
            Diagnostic(f"{TITLE} correlations", "heatmap", correlations, "rank correlation"),
        ]
    return diagnostics
