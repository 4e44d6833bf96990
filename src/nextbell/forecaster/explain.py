"""What a fitted forecaster can tell: its figures, what drove a forecast, and if a seed counts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.frame import Frame, LazyFrame
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.features.titles import readable
from nextbell.forecaster.chain import Forecaster
from nextbell.models.ensemble import as_model
from nextbell.targets.base import truth_of
from nextbell.targets.tables import columns_of

RECENT = 1000  # Samples of each kind that the figures and the training score are made from.
RECENT_DAYS = 60  # In a universe, at least so many whole days.
FIT_SCORES = "Training and validation scores"  # The title of their table.
FIT_METRICS = ("roc_auc", "log_loss", "path_mape", "mse", "mse_log", "ic")  # Besides the headline.
SEED = re.compile(r"seed|random_state|^rng$")
# These take a `random_state` for solvers that they do not use by default.
EXACT = {
    "LogisticRegression",
    "LinearRegression",
    "Ridge",
    "RidgeClassifier",
    "Lasso",
    "SVC",
    "SVR",
}
KNOWN = ("nextbell", "sklearn")  # Packages whose estimators draw numbers only by a seed parameter.


def diagnose(fitted: Forecaster, past: Universe) -> list[Diagnostic]:
    """The diagnostics of each stage of a forecaster that was fitted on `past`, in their order."""
    learn = _latest(Rows(past, fitted.learn_rows_))
    valid = _latest(Rows(past, fitted.valid_rows_))
    diagnostics = []
    denoiser = fitted.inputs_.denoiser_
    if denoiser:
        market = past.markets[past.tickers[learn.instruments[-1]]]
        denoised = denoiser.transform(market.close.rename(market.name))
        both = pd.DataFrame({"close": market.close, "denoised": denoised}).tail(150)
        diagnostics.append(Diagnostic("Denoised against raw prices", "lines", both, "price"))
        diagnostics += denoiser.diagnostics()
    unscaled = fitted.inputs_.unscaled(past)
    given = fitted.given_names()
    titles = {name: readable(name, given) for _, name in fitted.inputs_.scaler_.given_}
    stages = [*fitted.feature_sets().values(), fitted.inputs_.selector_, fitted.model_]
    for stage in filter(None, stages):
        for one in stage.diagnostics():
            diagnostics.append(replace(one, table=one.table.rename(index=titles)))
    return [*diagnostics, *_fit_scores(fitted, unscaled, learn, valid)]


def stability(folds: list[Forecaster]) -> list[Diagnostic]:
    """Which features each fold's selector kept."""
    kept = {
        fit.trained_through_[:10]: set(fit.inputs_.selector_.kept())
        for fit in folds
        if fit.inputs_.selector_
    }
    if len(kept) < 2 or not all(kept.values()):
        return []
    shared = np.mean([len(a & b) / len(a | b) for a, b in pairwise(kept.values())])
    table = pd.DataFrame({date: dict.fromkeys(sorted(names), 1.0) for date, names in kept.items()})
    table = table.loc[table.count(axis=1).nlargest(30).index].fillna(0.0)
    given = folds[-1].given_names()
    table = table.rename(index=lambda name: readable(name, given))
    note = f"Of the features that two consecutive folds keep, both keep {shared:.0%} on average."
    return [Diagnostic("Selected features by fold", "heatmap", table, "kept", note)]


def left_out(fitted: Forecaster, past: Universe) -> list[str]:
    """Sentences that name the features that the model did not get."""
    fullest = max(past.markets.values(), key=lambda market: market.bars.shape[1])
    fullest = replace(fullest, attributes=past.attributes)
    lacking = [
        name
        for feature_set in fitted.feature_sets().values()
        for name in feature_set.left_out(fullest)
    ]
    dropped = fitted.inputs_.scaler_.dropped()
    reasons = {
        "they need a column that the data lacks": lacking,
        "they are constant or mostly missing on the training rows": dropped,
    }
    return [f"Left out, as {why}: {', '.join(names)}." for why, names in reasons.items() if names]


def drivers(fitted: Forecaster, universe: Universe, row: int, count: int = 5) -> dict[str, float]:
    """The features whose values move the model's last output most, against their training means.

    Args:
        fitted: The forecaster.
        universe: A single market.
        row: The forecast's date, as a position on the clock.
        count: The most features to give. An embedding counts as one.

    Returns:
        By feature, the output less what it would be with that feature at its mean; largest first.
    """
    rows = Rows.on(universe, np.array([row]))
    unscaled = fitted.inputs_.unscaled(rows.universe)
    embeddings = [
        key for key, feature_set in fitted.feature_sets().items() if feature_set.embedding
    ]
    columns = unscaled.rows(rows.numbers).columns
    names = np.array([block if block in embeddings else name for block, name in columns])

    def without(name: str) -> float:
        def blanked(frame: Frame) -> Frame:
            # The scaler fills a missing value with its training mean.
            return replace(frame, values=np.where(names == name, np.nan, frame.values))

        return float(fitted.outputs(rows, unscaled.map(blanked))[0, -1])

    if not columns:
        return {}
    full = without("")
    effects = {str(name): full - without(name) for name in dict.fromkeys(names)}
    largest = sorted(effects.items(), key=lambda item: -abs(item[1]))[:count]
    return {name: effect for name, effect in largest if effect}


def is_random(fitted: Forecaster, *others: Any) -> bool:
    """Whether a stage that `fitted` used, or one of `others`, draws random numbers.

    A stage does if it has a parameter named like a seed. A user's own model may draw them in any
    way, so it is taken to, until a second seed gives the same forecasts.
    """
    inputs = (
        fitted.inputs_.denoiser_,
        *fitted.feature_sets().values(),
        fitted.inputs_.selector_,
        *others,
    )
    if fitted.test_noise:
        return True
    return _draws(as_model(fitted.model), within_model=True) or _draws(inputs, within_model=False)


def _fit_scores(
    fitted: Forecaster, unscaled: LazyFrame, learn: Rows, valid: Rows
) -> list[Diagnostic]:
    """The target's figures of the validation forecasts, and a table of both parts' scores."""
    target = fitted.target.as_learned()
    dates = learn.universe.dates
    tables = {}
    scores = {}
    for name, rows in {"training": learn, "validation": valid}.items():
        forecasts = target.forecast(fitted.outputs(rows, unscaled), rows, fitted.calibration_)
        forecasts = forecasts.set_axis(rows.numbers).assign(
            date=dates[rows.days], target_date=dates[rows.days + target.reach], **rows.tickers()
        )
        tables[name] = truth_of(target, rows).join(forecasts)
        scores[name] = {
            target.explain(key).title: value
            for key, value in target.metrics(columns_of(tables[name])).items()
            if key in (target.headline, *FIT_METRICS)
        }
    note = "On the latest rows of each kind. A much better training score is a sign of overfitting."
    table = Diagnostic(FIT_SCORES, "table", pd.DataFrame(scores).T, note=note)
    return [*target.fit_figures(tables["validation"]), table]


def _latest(rows: Rows) -> Rows:
    """The last `RECENT` samples, in whole days and in order."""
    rows = rows[np.argsort(rows.numbers)]
    days = rows.days
    return rows[days >= min(days[-RECENT:][0], np.unique(days)[-RECENT_DAYS:][0])]


def _draws(value: Any, within_model: bool) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_draws(part, within_model) for part in value)
    if not hasattr(value, "get_params") or isinstance(value, type):
        return within_model and callable(value)  # Such as a network's class.
    if within_model and type(value).__module__.partition(".")[0] not in KNOWN:
        return True
    parameters = value.get_params(deep=False)
    if type(value).__name__ in EXACT:
        return parameters.get("solver") in ("sag", "saga")
    return any(map(SEED.search, parameters)) or _draws(parameters, within_model)
