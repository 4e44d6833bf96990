"""One test across datasets of whether a configuration has a lower loss than the reference.

Markets move together, so their results are not independent tests. The markets' losses are averaged
on each date first, and the test is of that one series, as in Driscoll and Kraay (1998).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextbell.experiment.evaluation.comparison import against_reference
from nextbell.numerics.stats.seeds import SeededLoss, pooled


@dataclass(frozen=True)
class DatasetLosses:
    """The losses of the configurations on one dataset.

    Attributes:
        dates: (dates,), those of the forecasts.
        lags: How many dates in a row share a bar of their outcomes.
        losses: By the configuration's name, which is the same on every dataset.
    """

    dates: pd.DatetimeIndex
    lags: int
    losses: Mapping[str, SeededLoss]


def across_datasets(datasets: Sequence[DatasetLosses], reference: str) -> pd.DataFrame:
    """Each configuration's change in loss from the reference's, averaged over the datasets.

    A change is in % of the reference's loss on that dataset, so every dataset counts alike,
    whatever its scale and its length.

    Returns:
        The columns of `against_reference`, for the configurations that every dataset has. It is
        empty if a dataset lacks the reference, or if the reference's loss is not above 0.
    """
    names = [name for name in datasets[0].losses if all(name in one.losses for one in datasets)]
    if reference not in names:
        return pd.DataFrame()
    scales = [one.losses[reference].by_date.mean() for one in datasets]
    if not all(scale > 0 for scale in scales):
        return pd.DataFrame()

    own_dates = [one.dates.tz_localize(None) for one in datasets]
    calendar = own_dates[0].append(own_dates[1:]).unique().sort_values()
    places = [calendar.get_indexer(dates) for dates in own_dates]
    # One date more, since a market that closes early meets a day's news only on its next date.
    lags = 1 + max(round(one.lags * _stride(at)) for one, at in zip(datasets, places, strict=True))

    means = {}
    for name in names:
        parts = [
            _on_calendar(one.losses[name], at, len(calendar), 100 / scale)
            for one, at, scale in zip(datasets, places, scales, strict=True)
        ]
        means[name] = SeededLoss.mean(parts, lags)
    return against_reference(pooled(means), reference, lags)


def _stride(places: np.ndarray) -> float:
    """How many dates of the common calendar pass, on average, for each of a dataset's own."""
    return float((places[-1] - places[0] + 1) / len(places))


def _on_calendar(loss: SeededLoss, places: np.ndarray, dates: int, unit: float) -> SeededLoss:
    """`loss` times `unit`, at its `places` among so many dates and 0 elsewhere. The mean stays."""
    weight = unit * dates / len(places)
    by_date = np.zeros(dates)
    by_date[places] = weight * loss.by_date
    deviations = loss.deviations
    if not deviations.empty:
        deviations = (weight * deviations).set_axis(places).reindex(range(dates), fill_value=0)
    return replace(loss, by_date=by_date, deviations=deviations)
