"""Metrics of a two-class forecast. Written on plain arrays, as the bootstrap calls them often."""

import numpy as np

from nextbell.targets.base import Columns


def class_metrics(table: Columns) -> dict[str, float]:
    y, said, p = table["y_true"], table["y_pred"], table["probability"]
    n, ups, said_up, hits = len(y), y.sum(), said.sum(), (y * said).sum()
    true_downs = n - ups - said_up + hits
    both = 0 < ups < n
    roc_auc, pr_auc = _areas(y, p) if both else (np.nan, np.nan)
    clipped = np.clip(p, 1e-6, 1 - 1e-6)
    spread = np.sqrt(ups * (n - ups) * said_up * (n - said_up))
    metrics = {
        "accuracy": (hits + true_downs) / n,
        "error_rate": 1 - (hits + true_downs) / n,
        "balanced_accuracy": (hits / ups + true_downs / (n - ups)) / 2 if both else np.nan,
        "precision": hits / max(said_up, 1),
        "recall": hits / max(ups, 1),
        "f1": 2 * hits / max(ups + said_up, 1),
        "mcc": (n * hits - ups * said_up) / max(spread, 1),
        "roc_auc": roc_auc,
        "pr_auc": pr_auc,
        "log_loss": -np.mean(np.log(np.where(y == 1, clipped, 1 - clipped))),
        "brier": np.mean((p - y) ** 2),
    }
    return {name: float(value) for name, value in metrics.items()}


def _areas(y: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """The area under the ROC curve, and average precision. Tied scores move together."""
    order = np.argsort(-score)
    ends = np.r_[np.flatnonzero(np.diff(score[order])), len(y) - 1]
    hits = y[order].cumsum()[ends]
    recall = np.r_[0, hits / hits[-1]]
    false_alarms = np.r_[0, (ends + 1 - hits) / (len(y) - hits[-1])]
    return float(np.trapezoid(recall, false_alarms)), float(np.diff(recall) @ (hits / (ends + 1)))
