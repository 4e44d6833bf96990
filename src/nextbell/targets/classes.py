"""Targets whose forecast is a class, and their metrics."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import Task, log_loss, log_losses
from nextbell.numerics.stats.comparison import interval, pesaran_timmermann, times_drawn
from nextbell.targets import figures
from nextbell.targets.base import Target, Training
from nextbell.targets.calibration import Calibrator
from nextbell.targets.presentation import Sensitivity
from nextbell.targets.tables import DAY, Columns


class Classes(Target):
    """A target with named classes. A subclass gives `classes` and `labels`, numbered from 0.

    Forecasts have `y_pred`, the number of the likeliest class, its `probability`, and
    `probability_NAME` for each class. The built-in baselines are the training majority and, among
    many instruments, each one's own.

    Attributes:
        classes: The classes' names, in the order of their numbers. See `TwoClasses` for two.

    Example:
        >>> class Size(nextbell.Classes):
        ...     classes = ("small", "medium", "large")
        ...
        ...     def labels(self, market):
        ...         move = (market.close.shift(-self.horizon) / market.close - 1).abs()
        ...         return pd.cut(move, [-1, 0.005, 0.02, np.inf], labels=False).to_numpy()
        >>> Size().in_words({"y_pred": 2, "probability": 0.4})
        'large, with a probability of 40.0%'
    """

    classes: ClassVar[tuple[str, ...]]
    headline = "accuracy"
    higher_is_better = True
    forecast_columns: ClassVar[tuple[str, ...]] = ("y_pred",)

    @property
    def task(self) -> Task:
        return Task((self.reach,), len(self.classes))

    def calibrate(
        self, calibrator: Calibrator, outputs: np.ndarray, training: Training
    ) -> Calibrator:
        days = len(np.unique(training.past.sample_days[training.valid]))
        overlap = self.reach * len(training.valid) / days
        labels = training.labels[training.valid, 0]
        return calibrator.fit_classes(outputs, labels, self.shares(training.y), overlap)

    def shares(self, labels: np.ndarray) -> np.ndarray:
        """How often the class of each output occurs among `labels`."""
        counts = np.bincount(labels.ravel().astype(int), minlength=len(self.classes))
        return (counts / counts.sum())[-self.task.outputs :]

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        return self.table(outputs, calibrator.usual_)

    def table(self, probabilities: np.ndarray, usual: np.ndarray) -> pd.DataFrame:
        """Forecasts from (rows, outputs) probabilities, whose mean in this fold is `usual`."""
        if probabilities.shape[1] == 1:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        called = {"y_pred": probabilities.argmax(axis=1), "probability": probabilities.max(axis=1)}
        by_class = dict(zip(self._probability_names, probabilities.T, strict=True))
        return pd.DataFrame(called | by_class)

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        labels = np.ravel(self.labels(market))[rows]
        return pd.DataFrame({"y_true": labels}, index=rows).dropna().astype(int)

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        shares = self.shares(training.y)
        tables = {"majority": self.table(np.tile(shares, (len(rows), 1)), shares)}
        count = len(rows.universe.markets)
        if count > 1:
            # One sample's worth of the common shares serves a stock that has none of its own.
            cells = training.rows.instruments * len(self.classes) + training.y[:, 0].astype(int)
            counts = np.bincount(cells, minlength=count * len(self.classes)).reshape(count, -1)
            own = (counts[:, -self.task.outputs :] + shares) / (counts.sum(axis=1)[:, None] + 1)
            tables["own_majority"] = self.table(own[rows.instruments], shares)
        return tables

    def rule(self, known: np.ndarray, answers: np.ndarray, training: Training) -> pd.DataFrame:
        """The forecasts of a rule that names a class.

        Its answer gets the probability with which it was right on the training rows, but always
        more than any other class: a rule that is mostly wrong must not be scored as its opposite.

        Args:
            known: The rule's answers for `training.rows`.
            answers: Its answers for the rows to forecast.
            training: The fold's training samples.
        """
        count = len(self.classes)
        right = (np.sum(known == training.y[:, 0]) + 1) / (len(known) + count)
        right = max(right, 1 / count + 1e-3)
        probabilities = np.where(np.eye(count, dtype=bool), right, (1 - right) / (count - 1))
        return self.table(probabilities[answers.astype(int), -self.task.outputs :], np.array([0.5]))

    def regression(self, known: np.ndarray, latest: np.ndarray, training: Training) -> pd.DataFrame:
        """The forecasts of a logistic regression on a few regressors.

        Args:
            known: (samples, regressors) or (samples,), for `training.rows`.
            latest: The same for the rows to forecast.
            training: The fold's training samples.
        """
        from sklearn.linear_model import LogisticRegression

        known = known.reshape(len(known), -1)
        latest = latest.reshape(len(latest), -1)
        centre = known.mean(axis=0)
        spread = np.where(known.std(axis=0) > 0, known.std(axis=0), 1)
        fitted = LogisticRegression().fit((known - centre) / spread, training.y[:, 0].astype(int))
        # The first row is the average sample, whose probability counts as the usual one.
        scaled = (np.vstack([centre, latest]) - centre) / spread
        probabilities = np.zeros((len(scaled), len(self.classes)))
        probabilities[:, fitted.classes_] = fitted.predict_proba(scaled)
        probabilities = probabilities[:, -self.task.outputs :]
        return self.table(probabilities[1:], probabilities[0])

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        if "y_pred" not in table or not table["y_pred"].isin(range(len(self.classes))).all():
            numbers = ", ".join(f"{i} for {name}" for i, name in enumerate(self.classes))
            raise UserError(f"y_pred must be {numbers}.")
        certain = np.eye(len(self.classes))[table["y_pred"].astype(int)]
        return self.table(certain, certain.mean(axis=0))

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        return {"error": (table["y_true"] != table["y_pred"]).astype(float)}

    def metrics(self, table: Columns) -> dict[str, float]:
        probabilities = np.column_stack([table[name] for name in self._probability_names])
        return many_class_metrics(table["y_true"], table["y_pred"], probabilities)

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        name = self.classes[int(forecast["y_pred"])]
        return f"{name}, with a probability of {forecast['probability']:.1%}"

    def remark(self, table: Columns) -> str:
        called = np.unique(table["y_pred"])
        if len(called) > 1 or len(table["y_pred"]) < 2:
            return ""
        return f"The model forecasts one class only: always {self.classes[int(called[0])]}."

    def edge_in_words(self, sensitivity: Sensitivity) -> str:
        # A useful model disagrees with a baseline about as often as an unrelated one would.
        edge = np.fmax(sensitivity.edge, np.sqrt(2) * sensitivity.chance)
        return f"{100 * edge:.1f} points of accuracy"

    def fit_figures(self, validation: pd.DataFrame) -> list[Diagnostic]:
        return []

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        counts = confusion(predictions["y_true"], predictions["y_pred"], len(self.classes))
        names = pd.Index(self.classes)
        table = pd.DataFrame(counts, names.rename("outcome"), names.rename("forecast"))
        return [
            Diagnostic("Confusion matrix", "heatmap", table, "forecasts"),
            figures.accuracy_over_time({"model": predictions, **baselines}, len(self.classes)),
        ]

    @property
    def _probability_names(self) -> list[str]:
        return [f"probability_{name}" for name in self.classes]


class TwoClasses(Classes):
    """A target whose labels are 0 and 1. A subclass gives `labels`.

    Forecasts have `y_pred`, the `probability` of class 1, and `score`: that probability less its
    mean on the fold's validation rows. ROC-AUC ranks by the score. A fit's mean probability follows
    the outcomes before it, so ranking the probabilities of several fits together would score a
    constant forecast, and noise, below 0.5.

    Example:
        >>> class BigMove(nextbell.TwoClasses):
        ...     def labels(self, market):
        ...         move = (market.close.shift(-self.horizon) / market.close - 1).abs()
        ...         return np.where(move.isna(), np.nan, move > 0.02)
        >>> BigMove().in_words({"y_pred": 0, "probability": 0.1})
        'no, with a probability of 90.0%'
    """

    classes: ClassVar[tuple[str, ...]] = ("no", "yes")
    forecast_columns = ("y_pred", "probability", "score")

    def table(self, probabilities: np.ndarray, usual: np.ndarray) -> pd.DataFrame:
        p = probabilities[:, 0]
        score = (p - usual[0]).round(12) + 0.0
        return pd.DataFrame({"y_pred": (p > 0.5) * 1, "probability": p, "score": score})

    def rule(self, known: np.ndarray, answers: np.ndarray, training: Training) -> pd.DataFrame:
        return super().rule(known, answers, training).assign(score=answers - 0.5)

    def read_forecasts(self, table: pd.DataFrame) -> pd.DataFrame:
        if not {"y_pred", "probability"} & {*table}:
            raise UserError("it needs a column y_pred or probability.")
        called = table.get("y_pred")
        if called is not None and not (called.isin([0, 1]).all() or called.isin([-1, 1]).all()):
            raise UserError(
                f"y_pred must be 1 for {self.classes[1]}, and 0 or -1. Name a column of "
                "probabilities probability, and add target=price for prices."
            )
        yes = table["probability"] > 0.5 if called is None else called > 0
        probability = table.get("probability", yes.astype(float))
        if not probability.between(0, 1).all():
            raise UserError("probability must lie between 0 and 1.")
        score = table.get("score", probability - 0.5)
        return pd.DataFrame({"y_pred": yes * 1, "probability": probability, "score": score})

    def metrics(self, table: Columns) -> dict[str, float]:
        return two_class_metrics(table)

    def intervals(self, table: Columns, lags: int) -> dict[str, tuple[float, float]]:
        if type(self).metrics is not TwoClasses.metrics:  # A subclass's own take no weights.
            return super().intervals(table, lags)
        draws = _weighted_metrics(table, times_drawn(table[DAY], lags))
        return {name: interval(values) for name, values in draws.items()}

    def independence(self, table: Columns, lags: int) -> float | None:
        one_a_date = len(table[DAY]) == table[DAY].max() + 1
        if lags != 1 or not one_a_date:
            return None
        return pesaran_timmermann(table["y_true"], table["y_pred"])

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        if not forecast["y_pred"]:
            forecast = {**forecast, "probability": 1 - forecast["probability"]}
        return super().in_words(forecast)

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        return [
            *super().figures(predictions, baselines),
            *self.curves(predictions),
            figures.reliability(predictions, self.classes[1]),
        ]

    def curves(self, predictions: pd.DataFrame) -> list[Diagnostic]:
        return figures.ranking_curves(predictions)


def two_class_metrics(table: Columns) -> dict[str, float]:
    """The scores of 0/1 forecasts. The areas rank by `score`, or by `probability` without one."""
    each_once = np.ones((1, len(table["y_true"])))
    return {name: float(value) for name, (value,) in _weighted_metrics(table, [each_once]).items()}


def _weighted_metrics(table: Columns, batches: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """(draws,) for each of `two_class_metrics`, from batches of (draws, rows) weights."""
    truth = table["y_true"]
    called = table["y_pred"]
    probability = table["probability"]
    score = table.get("score", probability)
    best_first = np.argsort(-score)
    terms = [
        np.ones(len(truth)),
        truth,
        called,
        truth * called,
        log_losses(probability[:, None], truth),
        (probability - truth) ** 2,
    ]
    sums = []
    areas = []
    for weights in batches:
        sums.append([np.einsum("dr,r->d", weights, term.astype(float)) for term in terms])
        ordered = weights.take(best_first, axis=1)
        areas.append(_areas(truth[best_first], score[best_first], ordered))
    n, positives, called_positive, true_positives, log_loss_sum, squared_error = np.hstack(sums)
    roc_auc, pr_auc = np.hstack(areas)

    negatives = n - positives
    true_negatives = negatives - called_positive + true_positives
    accuracy = (true_positives + true_negatives) / n
    recall = true_positives / np.maximum(positives, 1)
    specificity = true_negatives / np.maximum(negatives, 1)
    spread = np.sqrt(positives * negatives * called_positive * (n - called_positive))
    has_both = positives * negatives > 0
    return {
        "accuracy": accuracy,
        "error_rate": 1 - accuracy,
        "balanced_accuracy": np.where(has_both, (recall + specificity) / 2, np.nan),
        "precision": true_positives / np.maximum(called_positive, 1),
        "recall": recall,
        "f1": 2 * true_positives / np.maximum(positives + called_positive, 1),
        "mcc": (n * true_positives - positives * called_positive) / np.maximum(spread, 1),
        "roc_auc": np.where(has_both, roc_auc, np.nan),
        "pr_auc": np.where(has_both, pr_auc, np.nan),
        "log_loss": log_loss_sum / n,
        "brier": squared_error / n,
    }


def many_class_metrics(
    truth: np.ndarray, called: np.ndarray, probabilities: np.ndarray
) -> dict[str, float]:
    """The scores of classes that are numbered from 0. `probabilities` is (rows, classes)."""
    n, classes = probabilities.shape
    counts = confusion(truth, called, classes)
    hits = counts.diagonal()
    actual = counts.sum(axis=1)
    forecast = counts.sum(axis=0)
    spread = np.sqrt((n**2 - forecast @ forecast) * (n**2 - actual @ actual))
    occurs = actual + forecast > 0
    metrics = {
        "accuracy": hits.sum() / n,
        "balanced_accuracy": np.mean(hits[actual > 0] / actual[actual > 0]),
        "macro_f1": np.mean(2 * hits[occurs] / (actual + forecast)[occurs]),
        "mcc": (n * hits.sum() - actual @ forecast) / max(spread, 1),
        "log_loss": log_loss(probabilities, truth),
    }
    return {name: float(value) for name, value in metrics.items()}


def confusion(truth: np.ndarray, called: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes): how often each true class, by row, got each forecast, by column."""
    cells = np.bincount((classes * truth + called).astype(int), minlength=classes**2)
    return cells.reshape(classes, classes).astype(float)


def _areas(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, draws): the area under the ROC curve, and average precision. Tied scores move together.

    Args:
        y: (rows,), the outcomes.
        score: (rows,), in descending order.
        weights: (draws, rows).
    """
    ends = np.append(np.flatnonzero(np.diff(score)), len(y) - 1)
    # At each threshold: the rows at or above it, and the positive ones among them.
    above = weights.cumsum(axis=1).take(ends, axis=1)
    hits = (weights * y).cumsum(axis=1).take(ends, axis=1)
    new_hits = np.diff(hits, prepend=0)
    new_false_alarms = np.diff(above - hits, prepend=0)
    positives = hits[:, -1]
    pairs = positives * (above[:, -1] - positives)
    pairs_in_order = (new_false_alarms * (hits - new_hits / 2)).sum(axis=1)
    precisions = (new_hits * hits / np.maximum(above, 1)).sum(axis=1)
    return np.array([pairs_in_order / np.maximum(pairs, 1), precisions / np.maximum(positives, 1)])
