"""What each metric and each naive baseline means, for tables and reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """A metric in words.

    Attributes:
        title: Its name in a report.
        unit: What its values are measured in.
        meaning: One line on how to read it.
        better: Which way is better; None where a set value is best, or where that is not known.

    Example:
        >>> nextbell.Metric("Depth error", "%", "The mean error of the deepest fall.").definition
        'Depth error (%): The mean error of the deepest fall. Lower is better.'
    """

    title: str
    unit: str = ""
    meaning: str = ""
    better: Literal["higher", "lower"] | None = "lower"

    @property
    def label(self) -> str:
        """Its title and unit, such as `MAPE (%)`."""
        if not self.unit:
            return self.title
        return f"{self.title} ({self.unit})"

    @property
    def direction(self) -> str:
        """`higher is better`, `lower is better`, or nothing."""
        return f"{self.better} is better" if self.better else ""

    @property
    def definition(self) -> str:
        """All that is known of it, in one line; empty if that is only its title."""
        words = self.meaning
        if self.direction:
            words += f" {self.direction.capitalize()}."
        if not words.strip():
            return ""
        return f"{self.label}: {words.strip()}"


_SHARE = "share, 0 to 1"
_AREA = "area, 0 to 1"
_CORRELATION = "correlation, -1 to 1"
_HIGHER_IS_BETTER = {
    "accuracy": ("Accuracy", _SHARE, "How often the forecast class was right."),
    "balanced_accuracy": (
        "Balanced accuracy", _SHARE, "Accuracy with every class counted equally."),
    "precision": ("Precision", _SHARE, "Of the rises that were forecast, how many came."),
    "recall": ("Recall", _SHARE, "Of the rises that came, how many were forecast."),
    "f1": ("F1", "score, 0 to 1", "The harmonic mean of precision and recall."),
    "macro_f1": ("Macro F1", "score, 0 to 1", "The F1 of each class, averaged."),
    "mcc": ("MCC", _CORRELATION, "How forecasts and outcomes agree; 0 is chance."),
    "roc_auc": (
        "ROC-AUC", _AREA, "How often a rise was scored above a fall; 0.5 is chance."),
    "pr_auc": ("PR-AUC", _AREA, "Mean precision; chance is the share of rises."),
    "r2_oos": (
        "R² against no change", "share", "The share of the no-change error that was removed."),
    "r2_log": ("R² of the logarithm", "share", "The share of the log variance that was explained."),
    "hit_rate": ("Hit rate", _SHARE, "How often the forecast had the sign of the return."),
    "hits_within_5": (
        "Hits within 5 bars", _SHARE, "Of the true change points, how many were dated that near."),
    "ic": ("IC", _CORRELATION, "The mean daily correlation of the forecasts with the returns."),
    "rank_ic": (
        "Rank IC", _CORRELATION, "The mean daily correlation of forecast and true order."),
    "icir": ("ICIR", "ratio", "The mean IC over its standard deviation from day to day."),
    "rank_icir": ("Rank ICIR", "ratio", "The mean rank IC over its standard deviation."),
}  # fmt: skip
_LOWER_IS_BETTER = {
    "error_rate": ("Error rate", _SHARE, "How often the forecast class was wrong."),
    "log_loss": ("Log loss", "nats", "Punishes confident mistakes; a coin toss gets 0.693."),
    "brier": ("Brier score", "squared probability", "The squared error of the probabilities."),
    "mape": ("MAPE", "%", "The mean error, as a percentage of the true value."),
    "mse": ("MSE", "the forecast's unit, squared", "The mean squared error."),
    "rmse": ("RMSE", "the forecast's unit", "The root of the mean squared error."),
    "mae": ("MAE", "the forecast's unit", "The mean size of an error."),
    "qlike": ("QLIKE", "loss, 0 or more", "A variance's error; too low costs the most."),
    "mse_log": ("MSE of the logarithm", "squared log", "The log variance's mean squared error."),
    "date_error": ("Date error", "bars", "How far the change point was from its forecast."),
    "days_off": ("Days off", "calendar days", "How far the forecast was from the stated date."),
    "misses": ("Misses", _SHARE, "Of the true change points, how many were not forecast at all."),
    "false_alarms": ("False alarms", _SHARE, "How often one was forecast and none came."),
    "path_mape": ("Path MAPE", "%", "The mean error of all steps, as a percentage of the close."),
    "last_step_mape": ("Last-step MAPE", "%", "The same for the path's last step alone."),
}  # fmt: skip
METRICS = {
    **{key: Metric(*words, "higher") for key, words in _HIGHER_IS_BETTER.items()},
    **{key: Metric(*words, "lower") for key, words in _LOWER_IS_BETTER.items()},
    "coverage": Metric("Coverage", _SHARE, "How many outcomes fell inside their interval.", None),
}
BASELINES = {
    "majority": "Always the class that was most common in training.",
    "own_majority": "For each stock, the class that was most common in its own training rows.",
    "repeat_last_move": "The last move happens again.",
    "reverse_last_move": "The last move is reversed.",
    "one_lag": "Follows from the last bar alone, as a bounce between bid and ask does.",
    "one_lag_and_volatility": "Follows from the last bar and from how calm recent bars were.",
    "catch_up": "Also follows the other stocks' last moves, as a stale or early close does.",
    "catch_up_and_volatility": "The same, and from the other stocks' last moves.",
    "below_median_return": "A low return is followed by a higher one.",
    "last_close": "The price stays where it is.",
    "no_change": "The price stays where it is.",
    "drift": "The price keeps its average growth of the training rows.",
    "random_walk": "A random path with the usual volatility.",
    "constant_guess": "Always the usual number of bars.",
    "persistence": "The coming bars swing as much as the last ones.",
    "har": "A regression on the variance of the last day, week and month.",
    "training_mean": "Always the mean of the training rows.",
    "no_skill": "All stocks get the same score.",
    "short_reversal": "Last week's losers do best.",
    "momentum": "Last year's winners do best, leaving out the last month.",
    "low_volatility": "The calmest stocks of the last quarter do best.",
}
