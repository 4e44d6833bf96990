"""What a fitted forecaster has to show, and what drove one forecast."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.data.market import Market
from nextbell.forecaster.chain import Forecaster

RECENT = 2000  # Training rows that the figures and the training score are made from.


def diagnose(fitted: Forecaster, past: Market) -> list[Diagnostic]:
    """The diagnostics of each stage, in the order of the chain."""
    found = []
    learn = np.sort(fitted.learn_rows_)[-RECENT:]
    if fitted.denoiser_:
        both = pd.DataFrame(
            {"close": past.close, "denoised": fitted.denoiser_.transform(past.close)}
        )
        found.append(Diagnostic("Denoised against raw prices", "lines", both.tail(150), "price"))
        found += fitted.denoiser_.diagnostics()
    found += fitted.scaler_.describe(fitted.blocks(past), learn)
    for stage in (*fitted.feature_sets().values(), fitted.selector_, fitted.model_):
        found += stage.diagnostics() if stage else []

    target, labels = fitted.target, fitted.target.labels(past)
    parts = {
        "training": (learn, fitted.outputs(past, learn)),
        "validation": (fitted.valid_rows_, fitted.valid_outputs_),
    }
    scores = {}
    for name, (rows, outputs) in parts.items():
        actual, said = (target.decode(one, past, rows)[:, 0] for one in (labels[rows], outputs))
        scores[name] = target.fit_metrics(actual, said)
    if not target.task.classifies:
        fit = pd.DataFrame(
            {"actual": actual, "forecast": said}, index=past.dates[rows]
        ).sort_index()
        found.append(Diagnostic("Validation fit", "lines", fit.tail(RECENT)))
    return [*found, Diagnostic("Training and validation scores", "table", pd.DataFrame(scores).T)]


def stability(folds: list[Forecaster]) -> list[Diagnostic]:
    """Which features each fold's selector kept."""
    kept = {one.trained_through_[:10]: set(one.selector_.kept()) for one in folds if one.selector_}
    if len(kept) < 2 or not all(kept.values()):
        return []
    shared = np.mean([len(a & b) / len(a | b) for a, b in pairwise(kept.values())])
    table = pd.DataFrame({date: dict.fromkeys(sorted(names), 1.0) for date, names in kept.items()})
    table = table.loc[table.count(axis=1).nlargest(30).index].fillna(0.0)
    note = f"Of the features that two consecutive folds keep, both keep {shared:.0%} on average."
    return [Diagnostic("Selected features by fold", "heatmap", table, "kept", note)]


def left_out(fitted: Forecaster, market: Market) -> list[str]:
    """Sentences that name the features that the model did not get."""
    lacking = [name for one in fitted.feature_sets().values() for name in one.left_out(market)]
    reasons = {
        "they need a column that the data lacks": lacking,
        "they are constant or mostly missing on the training rows": fitted.scaler_.dropped(),
    }
    return [f"Left out, as {why}: {', '.join(names)}." for why, names in reasons.items() if names]


def drivers(fitted: Forecaster, market: Market, row: int, count: int = 5) -> dict[str, float]:
    """The features whose values move the model's last output most, against their training means.

    An embedding counts as one feature.
    """
    first, rows = row - fitted.window + 1, np.array([row])
    frame = fitted.blocks(market)
    window = frame.values[first : row + 1]
    whole = [key for key, one in fitted.feature_sets().items() if one.embedding]
    names = np.array(
        [b if b in whole else n for b, n in zip(frame.blocks, frame.names, strict=True)]
    )

    def without(name: str) -> float:
        # The scaler fills a missing value with its training mean.
        blanked = replace(frame, values=np.where(names == name, np.nan, window))
        inputs = fitted.select(fitted.scaler_.transform(blanked))
        return float(fitted.from_inputs(inputs, first, market, rows)[0, -1])

    if not frame.names:
        return {}
    full = without("")
    effects = {str(name): full - without(name) for name in dict.fromkeys(names)}
    largest = sorted(effects.items(), key=lambda item: -abs(item[1]))[:count]
    return {name: effect for name, effect in largest if effect}
