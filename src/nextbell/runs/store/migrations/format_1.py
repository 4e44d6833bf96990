"""From format 1, which nextbell 0.1.0 wrote, to format 2."""

import hashlib
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from nextbell.core.class_names import TARGET, key_of, nodes, with_keys
from nextbell.experiment.evaluation.verdict import overlap
from nextbell.runs.store.migrations.skops_state import from_skops
from nextbell.runs.store.migrations.stored import StoredBundle, StoredRun
from nextbell.runs.store.state import State
from nextbell.runs.store.tables import MODEL
from nextbell.targets.direction import Direction
from nextbell.targets.tables import columns_of

ADDED_FILES = ("backtest.csv",)
REPLACED_BUNDLE = ".bundle-replaced"  # Where a bundle lay if its replacement was killed midway.
AREAS = ("roc_auc", "pr_auc")
OLD_BACKTEST = (
    "From nextbell 0.1.0, which held each position for one bar, and could fill at an open that was "
    "no real price. Train again for today's backtest."
)
# The files that format 1's factor library read as last revised, not as they stood on the day.
REVISED = {
    f"factors/{name}"
    for name in (
        "fred_md.csv", "DTWEXBGS.csv", "ff5_daily.csv", "goyal_welch_2022.xlsx", "epu_us_daily.csv",
        "gpr_daily.csv", "google_trends_stocks_us.csv", "china_money_supply.csv",
        "csi300_pe_pb.csv", "sse_pe_monthly.csv",
    )
}  # fmt: skip


def run(stored: StoredRun) -> None:
    """Name the target by its key, add digests and warnings, and rank forecasts within folds."""
    about = stored.about
    about["target"]["class"] = key_of(about["target"]["class"])
    # Format 1 had no digests. A run's outcomes stand for its data.
    about["origin"] |= {"data": _digest_of_outcomes(stored.forecasts[MODEL]), "code": "unknown"}
    if about["origin"]["choices"].get("budget") == "smoke":
        about["warnings"] = [
            "budget=smoke: every stage ran at a tiny size. The scores mean nothing."
        ]
    if "probability" in stored.forecasts[MODEL]:
        _add_scores(stored)
        for figure in stored.figures["outcomes"]:  # Only the backtest drew any.
            figure["note"] = f"{OLD_BACKTEST} {figure['note']}".strip()


def _digest_of_outcomes(predictions: pd.DataFrame) -> str:
    outcomes = predictions.set_index("date").filter(["y_true", "last_close"]).astype("float32")
    return hashlib.sha256(pd.util.hash_pandas_object(outcomes).to_numpy().tobytes()).hexdigest()


def _add_scores(stored: StoredRun) -> None:
    """Format 1 ranked the probabilities of all folds together, which biased both areas."""
    metrics = stored.metrics
    target = Direction()
    usual = stored.forecasts["majority"]["probability"] if stored.about["checked"] else 0.5
    areas_before = [metrics["model"][name] for name in AREAS]
    for source, table in stored.forecasts.items():
        if source == MODEL:
            table["score"] = (table["probability"] - usual).round(12)
        elif source == "majority":
            table["score"] = 0.0
        else:
            table["score"] = table["y_pred"] - 0.5
        recomputed = target.metrics(columns_of(table))
        areas_now = {name: recomputed[name] for name in AREAS}
        if source == MODEL:
            metrics["model"].update(areas_now)
        else:
            metrics["baselines"][source].update(areas_now)
    model = stored.forecasts[MODEL]
    areas = np.array([areas_before, [metrics["model"][name] for name in AREAS]], dtype=float)
    if not np.allclose(areas[0], areas[1], equal_nan=True):
        intervals = target.intervals(columns_of(model), overlap(model))
        metrics["intervals"] |= {name: intervals[name] for name in AREAS}


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 1 did without being told."""
    about = stored.about
    config = with_keys(about["config"]) | {"refit_on_validation": True}
    about["config"] = config
    about["sides"] = [{"name": k, "max_age": v} for k, v in about.pop("side_max_ages").items()]

    # The indicators took TA-Lib's defaults, two of which changed in 0.8.
    version = about["libraries"].get("TA-Lib", "0.8")
    older = [int(part) for part in version.split(".")[:2]] < [0, 8]
    for node in nodes(config):
        if node.get(TARGET) in ("nextbell:features/Ta40", "nextbell:features/Ta72"):
            node["oscillators"] = "simple" if older else "exponential"
        if node.get(TARGET) == "nextbell:features/Ta40":
            node["bands"] = 5 if older else 20

    files = {node.get("file") for node in nodes(config) if TARGET in node}
    if revised := sorted(PurePosixPath(str(file)).stem for file in files & REVISED):
        about["notices"] = [
            f"This bundle was trained and tested on {', '.join(revised)} as they were later "
            "revised, which is look-ahead. It keeps them and its forecast. Train again for a model "
            "on the figures as they stood on the day."
        ]


def read_state(stored: StoredBundle) -> State:
    """Format 1 kept all of the fitted state in one skops file."""
    return from_skops(stored.files["forecaster.skops"])


def state(stored: State) -> None:
    """Give a calibrator of classes its mean output, and drop what no stage reads any more."""
    fitted = stored.tree
    calibrator = fitted["calibration_"]
    del fitted["columns_"]
    low = calibrator["errors_"]["low"]
    if isinstance(low, float) and np.isnan(low):  # Classes have no intervals.
        outputs = stored.arrays[fitted["valid_outputs_"]["at"]]
        if "factor_" in calibrator:
            logits = logit(np.clip(outputs, 1e-4, 1 - 1e-4)) - calibrator["centre_"]
            outputs = expit(calibrator["centre_"] + calibrator["factor_"] * logits)
        calibrator["usual_"] = stored.add_array(outputs.mean(axis=0))
