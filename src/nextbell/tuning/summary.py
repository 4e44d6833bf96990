"""What a finished search has to show."""

import optuna
import pandas as pd
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import TrialState

from nextbell.core.diagnostic import Diagnostic

UNIT = "validation loss"


def summarise(study: optuna.Study) -> list[Diagnostic]:
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    numbers = pd.Index([trial.number + 1 for trial in done], name="trial")
    params = pd.DataFrame([trial.params for trial in done], index=numbers)
    score = pd.Series([trial.value for trial in done], index=numbers, name=UNIT)
    states = pd.Series([trial.state.name.lower() for trial in study.get_trials(deepcopy=False)])
    note = (
        "Trials: " + ", ".join(f"{n:,} {state}" for state, n in states.value_counts().items()) + "."
    )
    history = pd.DataFrame({"trial": score, "best so far": score.cummin()})
    best = pd.DataFrame({"value": {path: str(value) for path, value in study.best_params.items()}})
    found = [
        Diagnostic("Tuning: best parameters", "table", best, note=note),
        Diagnostic("Tuning: trial history", "points", history, UNIT),
    ]
    for path, values in params.items():
        by_value = score.set_axis(values.fillna("none").to_list()).rename_axis(path).to_frame()
        found.append(Diagnostic(f"Tuning: score by {path}", "points", by_value, UNIT))
    varied = params.loc[:, params.nunique() > 1]
    if len(done) >= 5 and varied.size and score.nunique() > 1:
        weights = get_param_importances(study, evaluator=PedAnovaImportanceEvaluator())
        importances = pd.DataFrame({"importance": weights})
        correlations = pd.get_dummies(varied).join(score).corr("spearman")
        found += [
            Diagnostic("Tuning: parameter importances", "bars", importances, "share"),
            Diagnostic("Tuning: correlations", "heatmap", correlations, "rank correlation"),
        ]
    return found
