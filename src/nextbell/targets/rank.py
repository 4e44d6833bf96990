"""The order of many stocks by their coming return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError, choose
from nextbell.core.paths import Paths
from nextbell.core.rounding import TOLERANCE
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.samples import STANDARD_SCORE, Samples, Task
from nextbell.data.universe import Universe
from nextbell.numerics.stats.comparison import interval, resamples
from nextbell.targets import figures
from nextbell.targets.base import Target, Training
from nextbell.targets.baselines import Regressors, least_squares, log_returns, regressors_by_rule
from nextbell.targets.calibration import Calibrator
from nextbell.targets.exposures import exposure_figures, styles
from nextbell.targets.presentation import Sensitivity
from nextbell.targets.tables import DAY, Columns, by_day, columns_of, rank_scores, standard_scores

HORIZONS = (1, 2, 3, 5, 10, 20)  # Of the figure that shows how long a ranking lasts.
QUANTILES = 5
LARGEST = 5  # Standard deviations, at which a blended label's return is clipped.


@dataclass(eq=False, repr=False)
class Rank(Target):
    """Which of a day's members will do better than the others.

    `y_true` is the return from the close `delay` dates after the forecast to the close `horizon`
    dates after that. `y_pred` is a score, of which only the order within a day matters. The
    baselines are no skill (equal scores), minus the last week's return, the last year's return less
    its last month, and minus the last quarter's volatility.

    Args:
        horizon: How many dates the return spans.
        delay: How many closes after the forecast it starts. A forecast is made from a close, so the
            first close at which anyone can trade on it is the next one.
        label: What the model learns: each return's `rank` within its day, its `zscore`, or their
            mean, `blend`.
        tolerance: Returns that differ by less than this share of their size get one label.
        shorter: Horizons below `horizon`. The model learns the mean of their labels and its own, so
            the first dates, of which most can be foreseen, count most. `y_true` does not change.

    Example:
        The return of the first date runs from the second close to the third:

        >>> market = nextbell.Market.of(prices[:3].assign(close=[10.0, 8.0, 12.0]))
        >>> nextbell.Rank(horizon=1, delay=1).labels(market).tolist()
        [0.5, nan, nan]
    """

    horizon: int = 1
    delay: int = 1
    label: str = "rank"
    tolerance: float = TOLERANCE
    shorter: Sequence[int] = ()

    headline = "rank_ic"
    higher_is_better = True
    unit = "score"
    forecast_columns = ("y_pred",)

    @property
    def task(self) -> Task:
        return Task((self.reach,), unit=STANDARD_SCORE, from_paths=self._from_paths)

    @property
    def question(self) -> str:
        return f"which stocks will do better than the others over {self.in_bars(self.horizon)}"

    def check_parameters(self) -> None:
        super().check_parameters()
        allowed = range(1, self.horizon)
        if not isinstance(self.shorter, Sequence) or any(
            type(horizon) is not int or horizon not in allowed for horizon in self.shorter
        ):
            raise UserError(
                f"target.shorter={self.shorter} must be a list of whole numbers of dates, each "
                f"from 1 to below target.horizon={self.horizon}. For none, give target.shorter=[]."
            )

    def labels(self, market: Market) -> np.ndarray:
        close = np.append(market.close, np.full(self.reach, np.nan))
        return np.asarray(close[self.reach :] / close[self.delay :][: len(market)] - 1)

    def truth(self, market: Market, rows: np.ndarray) -> pd.DataFrame:
        returns = self.labels(market)[rows]
        known = ~np.isnan(returns)
        return pd.DataFrame({"y_true": returns[known]}, index=rows[known])

    def across(self, labels: np.ndarray, rows: Rows) -> np.ndarray:
        if rows.universe.single:
            raise UserError(
                "target=rank orders many stocks, and this data has one. Use dataset=universe or "
                "dataset=planted_universe, or target=return for a single market."
            )
        scores = self._scores(labels[:, 0], rows)
        if not self.shorter:
            return scores[:, None]
        known = np.isfinite(scores)
        for horizon in self.shorter:
            returns = rows.at(replace(self, horizon=horizon).labels)
            # A stock that is suspended at this horizon's end stands in the middle of its day.
            scores += np.nan_to_num(self._scores(np.where(known, returns, np.nan), rows))
        scores[known] = standard_scores(scores[known], pd.factorize(rows.days[known])[0])
        return scores[:, None]

    def objective(self, outputs: np.ndarray, labels: np.ndarray, rows: Rows) -> float:
        table = {"y_pred": outputs[:, 0], "y_true": labels[:, 0], DAY: pd.factorize(rows.days)[0]}
        return float(self.daily_losses(table)["rank_error"].mean())

    def forecast(self, outputs: np.ndarray, rows: Rows, calibrator: Calibrator) -> pd.DataFrame:
        return pd.DataFrame({"y_pred": outputs[:, 0]})

    def baselines(self, training: Training, rows: Rows) -> dict[str, pd.DataFrame]:
        table = styles(rows)
        if not self.delay:  # The return then starts at the last close, and includes its bounce.
            table["reverse_last_move"] = -rows.at(lambda market: log_returns(market).to_numpy())
        for name, (train, test) in regressors_by_rule(training, rows, self.delay).items():
            # What all stocks of a day have in common cannot order them.
            common = pd.DataFrame(train).groupby(training.rows.days).transform("mean").to_numpy()
            table[name] = least_squares(Regressors(train - common, test), training.y)[:, 0]
        # A stock with too short a history stands in the middle of its day.
        table = table.fillna(table.groupby(rows.days).transform("median")).fillna(0)
        table.insert(0, "no_skill", 0.0)
        return {str(name): column.to_frame("y_pred") for name, column in table.items()}

    def view(self, forecasts: pd.DataFrame, rows: Rows) -> pd.DataFrame:
        scores = rank_scores(forecasts["y_pred"].to_numpy(), pd.factorize(rows.days)[0])
        return pd.DataFrame({"signal": scores})

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        """A day's mean loss is 1 less its rank IC."""
        return {"rank_error": 1 - _rank_products(table)}

    def metrics(self, table: Columns) -> dict[str, float]:
        return _summary(_daily_correlations(table))

    def intervals(self, table: Columns, lags: int) -> dict[str, tuple[float, float]]:
        daily = _daily_correlations(table)
        draws = pd.DataFrame(_summary(daily[days]) for days in resamples(len(daily), lags))
        return {str(name): interval(column.to_numpy()) for name, column in draws.items()}

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        return f"a score of {forecast['y_pred']:+.3f}; a higher one is expected to do better"

    def remark(self, table: Columns) -> str:
        if standard_scores(table["y_pred"], table[DAY]).any():
            return ""
        return "The model gives all stocks of a day the same score."

    def edge_in_words(self, sensitivity: Sensitivity) -> str:
        return f"{sensitivity.edge:.3f} of rank IC"

    def fit_figures(self, validation: pd.DataFrame) -> list[Diagnostic]:
        return []

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        rivals = {name: table for name, table in baselines.items() if name != "no_skill"}
        daily = {
            name: _daily_correlations(columns_of(table))[:, 1]
            for name, table in {"model": predictions, **rivals}.items()
        }
        dates = pd.DatetimeIndex(predictions["date"].unique())
        over_time = figures.rolling_mean(
            "Rank IC over time", pd.DataFrame(daily, dates), "rank IC", (-0.1, 0.1)
        )
        return [over_time, self._returns_by_quantile(predictions)]

    def describe(self, universe: Universe, predictions: pd.DataFrame) -> list[Diagnostic]:
        rows = Rows(universe, predictions.index.to_numpy())
        scores = predictions["y_pred"].to_numpy()
        outcomes = predictions["y_true"].to_numpy()
        return [self._ic_by_horizon(rows, scores), *exposure_figures(rows, scores, outcomes)]

    def _scores(self, returns: np.ndarray, rows: Rows) -> np.ndarray:
        """(rows,): each return as the `label` within its day; NaN where it is not known."""
        scale = choose(LABELS, self.label, "target.label")
        known = np.isfinite(returns)
        days = pd.factorize(rows.days[known])[0]
        scores = returns.copy()
        scores[known] = scale(returns[known], days, float(self.tolerance))
        return scores

    def _ic_by_horizon(self, rows: Rows, scores: np.ndarray) -> Diagnostic:
        closes = rows.universe.table("close")
        means = {}
        for horizon in HORIZONS:
            returns = rows.pick(closes.shift(-self.delay - horizon) / closes.shift(-self.delay) - 1)
            known = np.isfinite(returns)
            if known.any():
                days = pd.factorize(rows.days[known])[0]
                columns = {"y_true": returns[known], "y_pred": scores[known], DAY: days}
                means[horizon] = _daily_correlations(columns).mean(axis=0)
        table = pd.DataFrame(means, index=["IC", "rank IC"]).T.rename_axis("dates held")
        note = "The same forecasts, against the return over a longer or shorter time."
        return Diagnostic("IC by horizon", "lines", table, "correlation", note, (-0.02, 0.05))

    def _returns_by_quantile(self, predictions: pd.DataFrame) -> Diagnostic:
        by_date = predictions.groupby("date")
        share = (by_date["y_pred"].rank() - 0.5) / by_date["y_pred"].transform("size")
        excess = predictions["y_true"] - by_date["y_true"].transform("mean")
        means = 100 * excess.groupby((share * QUANTILES).astype(int)).mean()
        names = {i: f"{i + 1}" for i in range(QUANTILES)} | {0: "1, lowest scores"}
        names[QUANTILES - 1] += ", highest scores"
        table = means.rename(names).rename_axis("fifth of the members").to_frame("mean return")
        unit = f"return over {self.in_bars(self.horizon)} less the day's mean, %"
        note = "Before any costs."
        if means.idxmax() != means.index.max():
            note += (
                f" The highest scores do not earn the most: fifth {means.idxmax() + 1} does. A "
                "portfolio of the top stocks gains less from this ranking than its IC suggests."
            )
        return Diagnostic("Returns by quantile", "bars", table, unit, note)

    def _from_paths(self, paths: Paths, samples: Samples) -> np.ndarray:
        start = paths.median((self.delay,)) if self.delay else 0.0
        # A day's move is about a fiftieth, and the labels' standard deviation is 1.
        return 50 * (paths.median((self.reach,)) - start)


def _blend(values: np.ndarray, days: np.ndarray, tolerance: float) -> np.ndarray:
    """A large move counts for more than its rank, and for at most `LARGEST` standard deviations."""
    sizes = standard_scores(values, days).clip(-LARGEST, LARGEST)
    return standard_scores(rank_scores(values, days, tolerance) + sizes, days)


LABELS = {
    "rank": rank_scores,
    "zscore": lambda values, days, _: standard_scores(values, days),
    "blend": _blend,
}


def _rank_products(table: Columns) -> np.ndarray:
    """Each row's part in its day's rank IC, which is their mean."""
    return rank_scores(table["y_pred"], table[DAY]) * rank_scores(table["y_true"], table[DAY])


def _daily_correlations(table: Columns) -> np.ndarray:
    """(days, 2): each day's IC and rank IC, which are Pearson's and Spearman's correlation."""
    days = table[DAY]
    products = standard_scores(table["y_pred"], days) * standard_scores(table["y_true"], days)
    return np.column_stack([by_day(products, days), by_day(_rank_products(table), days)])


def _summary(daily: np.ndarray) -> dict[str, float]:
    """The means of `_daily_correlations`, and those over their standard deviations."""
    mean = daily.mean(axis=0)
    spread = daily.std(axis=0, ddof=1) if len(daily) > 1 else np.zeros(2)
    ratio = np.divide(mean, spread, out=np.full(2, np.nan), where=spread > 0)
    metrics = {"rank_ic": mean[1], "ic": mean[0], "rank_icir": ratio[1], "icir": ratio[0]}
    return {name: float(value) for name, value in metrics.items()}
