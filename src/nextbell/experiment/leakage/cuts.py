"""The test for look-ahead: cut off what follows, compute again, and compare what came before.

The future can reach a stage in two ways. It is in the later bars of the history that the stage is
given, which `history_test` cuts off. It is also in the later samples of a batch, since each sample
ends one bar after the one before, and `batch_test` cuts those off. Every run makes a few cuts
(`run_checks`), and the audit makes many (`audit`).
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import TypeVar

import numpy as np
import pandas as pd

from nextbell.core.text import count, day, shortlist
from nextbell.data.market import Market
from nextbell.data.universe import Universe

History = TypeVar("History", Market, Universe)

# What is put down to rounding, which in single precision differs with the length of an array.
HISTORY_TOLERANCE = 1e-5  # A share of a value's size.
BATCH_TOLERANCE = 1e-3  # A share of the mean change from one result to the next.

BATCH_CUTS = 8  # Made to tell which way a result depends on its batch.
LONGEST_BATCH = 128  # The dates or windows among which those cuts are made.
NAMED_COLUMNS = 8  # In a message.


def history_test(
    output: Callable[[History], pd.DataFrame],
    history: History,
    cuts: Iterable[pd.Timestamp],
    early_cuts: Iterable[pd.Timestamp] = (),
) -> str:
    """Test whether a stage's output up to each cut stays the same without what follows the cut.

    Args:
        output: The stage, as a function from data to a table whose rows are in order of time.
        history: All the data.
        cuts: The times at which the history is cut. One at which the stage fails is skipped, since
            it may need more history. If it fails at all of them, its last error is raised.
        early_cuts: Further times, so early that the stage may fail at all of them, or may not yet
            have all its columns.

    Returns:
        The first change that was found, in words. Empty if there is none.
    """
    whole = output(history).reset_index(drop=True)
    planned = [(time, False) for time in cuts] + [(time, True) for time in early_cuts]
    failure: Exception | None = None
    computed = False
    for time, is_early in planned:
        past = history.known_at(time)
        if not len(past):  # A stock that was listed later.
            continue
        try:
            table = output(past).reset_index(drop=True)
        except Exception as error:
            if not is_early:
                failure = error
            continue
        computed |= not is_early
        if is_early and not table.columns.equals(whole.columns):
            continue
        if text := changes(table, whole, past.dates[-1]):
            return text
    if failure and not computed:
        raise failure
    return ""


class Dependence(Enum):
    """What a result depends on in its batch, besides its own sample."""

    NOTHING = auto()
    LATER_SAMPLES = auto()  # This is look-ahead.
    OTHER = auto()  # Earlier samples or chance, so a live forecast would give another result.


def batch_test(
    compute: Callable[[np.ndarray], np.ndarray],
    results: np.ndarray,
    times: np.ndarray,
    subsets: Iterable[np.ndarray],
) -> Dependence:
    """Test whether each result stays the same when other samples are taken out of its batch.

    Args:
        compute: The stage, as a function from positions in the batch to their results.
        results: (samples, ...): what the stage gave for the whole batch.
        times: (samples,): each sample's place in time. Samples of one time stay together, since a
            stock's forecast may read the other stocks of its date.
        subsets: The times to compute again without the others, as one array for each try.
    """
    distinct = np.unique(times)
    if len(distinct) < 2:
        return Dependence.NOTHING
    usual_change = _magnitudes(np.diff(results, axis=0)).mean(axis=0)

    def gives(positions: np.ndarray, expected: np.ndarray) -> bool:
        try:
            again = compute(positions)
        except Exception:  # It needed the samples that are gone, and may fail in any way.
            return False
        slack = BATCH_TOLERANCE * usual_change + 1e-6 * _magnitudes(expected)
        return again.shape == expected.shape and not _apart(again, expected, slack).any()

    tries = (np.flatnonzero(np.isin(times, subset)) for subset in subsets)
    if all(gives(positions, results[positions]) for positions in tries):
        return Dependence.NOTHING

    # The batch matters. It is look-ahead if the results repeat, but not once their end is cut off.
    latest = distinct[-LONGEST_BATCH:]
    batch = np.flatnonzero(times >= latest[0])
    together = compute(batch)
    if not gives(batch, together):
        return Dependence.OTHER
    for cut in evenly_spaced(latest[:-1], BATCH_CUTS):
        kept = times[batch] <= cut
        if not gives(batch[kept], together[kept]):
            return Dependence.LATER_SAMPLES
    return Dependence.OTHER


def changes(ours: pd.DataFrame, theirs: pd.DataFrame, cut: pd.Timestamp) -> str:
    """Say how two tables differ that were computed from the same data up to the date `cut`.

    Args:
        ours: The rows up to the cut, indexed by the position of their date.
        theirs: The same rows, and perhaps later ones, computed with another future.
        cut: The date of the last bar that the two had in common.

    Returns:
        The columns that differ, and how many bars ahead they read. Empty if none differs.
    """
    date = day(cut)
    if list(ours.columns) != list(theirs.columns) or len(theirs) < len(ours):
        return f"which columns and rows it gives depends on what follows {date}"
    differs = differing(ours.to_numpy(float), theirs.iloc[: len(ours)].to_numpy(float))
    if not differs.any():
        return ""
    names = [str(name) for name in ours.columns[differs.any(axis=0)]]
    first_changed = ours.index[differs.any(axis=1).argmax()]
    bars = int(ours.index[-1] - first_changed) + 1
    text = f"{shortlist(names, NAMED_COLUMNS)}: changed by what follows {date}; {reads_ahead(bars)}"
    if bars > max(100, ours.index[-1] / 2):
        text += ", in effect the whole series"
    return text


def differing(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Where two arrays of one shape, (rows,) or (rows, columns), differ by more than rounding."""
    if np.array_equal(ours, theirs, equal_nan=True):
        return np.zeros(ours.shape, bool)
    magnitudes = _magnitudes(ours)
    # A value near 0 rounds as its column does, and a column may be tiny throughout. The cap keeps
    # an outlier from hiding the changes of other rows.
    column_size = np.minimum(magnitudes.mean(axis=0), 1)
    return _apart(ours, theirs, HISTORY_TOLERANCE * (magnitudes + column_size))


def evenly_spaced(values: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the sorted `values`, at even steps from the first to the last."""
    return np.unique(values[np.linspace(0, len(values) - 1, most).astype(int)])


def reads_ahead(bars: int) -> str:
    """How far a leak reaches, as a clause: `reads at least 3 bars ahead`."""
    return f"reads at least {count(bars, 'bar')} ahead"


def _apart(ours: np.ndarray, theirs: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return ~np.isclose(ours, theirs, rtol=0, atol=slack, equal_nan=True)


def _magnitudes(values: np.ndarray) -> np.ndarray:
    """The absolute values, with 0 for those that are missing or infinite."""
    return np.where(np.isfinite(values), np.abs(values), 0)
