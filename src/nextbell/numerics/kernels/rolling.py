"""Statistics of trailing windows of float64 series that lie end to end.

`spans` is (series, 2): where each series starts and stops. A window never leaves its series, skips
NaN, and is shorter at the start. Each is summed afresh, not updated from the one before, so its
value does not depend on where the series starts. The outer loops run over a window's lags and the
inner ones over time, which lets the compiler use vector instructions.

Numbers that differ by less than the share `tolerance` of their size are equal. Their difference is
rounding error, and becomes exactly 0, so that no later step can rank or magnify it.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")
_LAGS = 5  # That one pass adds, while its sums stay in the registers.


class Moments(NamedTuple):
    """Of each window of pairs (x, y), over the places where both have a value.

    Attributes:
        size: The number of pairs.
        last_x, last_y: The latest pair.
        dx, dy: The means, less the latest pair.
        xx, yy, xy: The sums of products about the means.
    """

    size: np.ndarray
    last_x: np.ndarray
    last_y: np.ndarray
    dx: np.ndarray
    dy: np.ndarray
    xx: np.ndarray
    yy: np.ndarray
    xy: np.ndarray


@njit(cache=True, nogil=True, inline="always")
def _difference(a: float, b: float, tolerance: float) -> float:
    return 0.0 if abs(a - b) < tolerance * abs(a) else a - b


@kernel
def difference(x: np.ndarray, y: np.ndarray, tolerance: float) -> np.ndarray:
    """`x - y`, which is exactly 0 where they are equal but for rounding."""
    result = np.empty(len(x))
    for t in range(len(x)):
        result[t] = _difference(x[t], y[t], tolerance)
    return result


@kernel
def shifted(values: np.ndarray, spans: np.ndarray, bars: int) -> np.ndarray:
    """The value `bars` places earlier, and NaN where that lies before its series' start."""
    result = np.empty(len(values))
    later = result[bars:]
    for t in range(len(later)):
        later[t] = values[t]
    for start, stop in spans:
        result[start : min(start + bars, stop)] = np.nan
    return result


@kernel
def rolling_count(values: np.ndarray, spans: np.ndarray, window: int) -> np.ndarray:
    """How many values that are not NaN each window holds, as floats."""
    counts = np.empty(len(values))
    for start, stop in spans:
        own = values[start:stop]
        out = counts[start:stop]
        count = 0
        for t in range(len(own)):
            count += not np.isnan(own[t])
            if t >= window:
                count -= not np.isnan(own[t - window])
            out[t] = count
    return counts


@kernel
def rolling_sum(
    values: np.ndarray, counts: np.ndarray, spans: np.ndarray, window: int, tolerance: float
) -> np.ndarray:
    """Each window's sum, and NaN where `counts` is 0.

    `runs` holds the sums of the last 1, 2, 4, ... values in turn. A window is made of one run for
    each binary digit of its length, so it takes log2(window) passes.
    """
    totals = np.zeros(len(values))
    for start, stop in spans:
        own = values[start:stop]
        out = totals[start:stop]
        runs = np.empty(len(own))
        longer = np.empty(len(own))
        for t in range(len(own)):
            runs[t] = 0.0 if np.isnan(own[t]) else own[t]
        length = 1  # Of a run.
        taken = 0  # How many of a window's latest values `out` holds.
        while taken < window:
            if window & length:
                _add(out[taken:], out[taken:], runs)
                taken += length
            if taken < window:
                for t in range(min(length, len(own))):
                    longer[t] = runs[t]
                _add(longer[length:], runs[length:], runs)
                runs, longer = longer, runs
                length *= 2
        _clear_cancelled(out, own, window, tolerance)
    for t in range(len(totals)):
        totals[t] = totals[t] if counts[t] else np.nan
    return totals


@kernel
def _clear_cancelled(totals: np.ndarray, values: np.ndarray, window: int, tolerance: float) -> None:
    """Set to 0 the sums that are negligible beside their window's largest term."""
    largest_so_far = 0.0  # It rules out nearly every window at once.
    for t in range(len(totals)):
        if abs(values[t]) > largest_so_far:
            largest_so_far = abs(values[t])
        if 0 < abs(totals[t]) < tolerance * largest_so_far:
            for term in values[max(t + 1 - window, 0) : t + 1]:
                if abs(totals[t]) < tolerance * abs(term):
                    totals[t] = 0.0


@kernel
def rolling_product(values: np.ndarray, spans: np.ndarray, window: int) -> np.ndarray:
    """Each window's product, and 1 for an empty one."""
    products = np.ones(len(values))
    for start, stop in spans:
        for lag in range(min(window, stop - start)):
            own = values[start:stop]
            out = products[start + lag : stop]
            for t in range(len(out)):
                out[t] *= 1.0 if np.isnan(own[t]) else own[t]
    return products


@kernel
def rolling_decayed_mean(
    values: np.ndarray, spans: np.ndarray, window: int, decay: float
) -> np.ndarray:
    """Each window's mean, with a value weighted by `decay` to the power of its age in bars."""
    totals = np.zeros(len(values))
    weights = np.zeros(len(values))
    for start, stop in spans:
        for lag in range(min(window, stop - start)):
            weight = decay**lag
            for t in range(start + lag, stop):
                if not np.isnan(values[t - lag]):
                    totals[t] += weight * values[t - lag]
                    weights[t] += weight
    return totals / weights


@njit(cache=True, nogil=True, inline="always")
def _add(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for t in range(len(out)):
        out[t] = a[t] + b[t]


@kernel
def rolling_mean(values: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each window's mean. That of equal values is exactly their value, whatever the rounding."""
    means = totals / counts
    last = np.nan
    run = 0  # How many values in a row equal `last`.
    for t in range(len(values)):
        if not np.isnan(values[t]):
            run = run + 1 if values[t] == last else 1
            last = values[t]
        if run >= counts[t] > 0:
            means[t] = last
    return means


def rolling_moments(
    x: np.ndarray, y: np.ndarray, spans: np.ndarray, window: int, tolerance: float
) -> Moments:
    """The moments of each window. They are summed about its latest pair, so few digits cancel."""
    moments = Moments(*_moments(x, y, spans, window, x is y))
    _clear_flat(moments.last_x, moments.dx, moments.xx, moments.xy, tolerance)
    _clear_flat(moments.last_y, moments.dy, moments.yy, moments.xy, tolerance)
    _clear_uncorrelated(moments.xx, moments.yy, moments.xy, tolerance)
    return moments


@kernel
def _clear_flat(
    last: np.ndarray, mean: np.ndarray, squares: np.ndarray, products: np.ndarray, tolerance: float
) -> None:
    for t in range(len(last)):
        if abs(squares[t]) < (tolerance * last[t]) ** 2:
            mean[t] = squares[t] = products[t] = 0.0


@kernel
def _clear_uncorrelated(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray, tolerance: float) -> None:
    for t in range(len(xy)):
        if xy[t] ** 2 < tolerance**2 * xx[t] * yy[t]:
            xy[t] = 0.0


@kernel
def _moments(
    x: np.ndarray, y: np.ndarray, spans: np.ndarray, window: int, same: bool
) -> np.ndarray:
    """(8, values): the fields of `Moments`, in their order. If `same`, x's sums serve y too."""
    moments = np.zeros((8, len(x)))
    for start, stop in spans:
        n = stop - start
        own_x = x[start:stop]
        own_y = y[start:stop]
        size = moments[0, start:stop]
        last_x = moments[1, start:stop]
        last_y = moments[2, start:stop]
        dx = moments[3, start:stop]
        dy = moments[4, start:stop]
        xx = moments[5, start:stop]
        yy = moments[6, start:stop]
        xy = moments[7, start:stop]

        # Keep the whole pairs, after `_LAGS` of NaN so that no lag reads before the start.
        paired_x = np.full(n + _LAGS, np.nan)
        paired_y = np.full(n + _LAGS, np.nan)
        count = 0
        latest_x = latest_y = np.nan
        for t in range(n):
            if not (np.isnan(own_x[t]) or np.isnan(own_y[t])):
                count += 1
                latest_x = own_x[t]
                latest_y = own_y[t]
                paired_x[t + _LAGS] = latest_x
                paired_y[t + _LAGS] = latest_y
            if t >= window:
                count -= not np.isnan(paired_x[t + _LAGS - window])
            size[t] = count
            last_x[t] = latest_x
            last_y[t] = latest_y

        # Sum about each window's latest pair.
        for lag in range(0, min(window, n), _LAGS):
            lags = window - lag
            _add_products(paired_x, last_x[lag:], dx[lag:], xx[lag:], lags)
            if not same:
                _add_products(paired_y, last_y[lag:], dy[lag:], yy[lag:], lags)
                _add_cross_products(paired_x, paired_y, last_x[lag:], last_y[lag:], xy[lag:], lags)
        if same:
            for t in range(n):
                dy[t] = dx[t]
                yy[t] = xy[t] = xx[t]

        # Move the sums to the means.
        for t in range(n):
            share = 1 / size[t]
            xx[t] = (size[t] * xx[t] - dx[t] * dx[t]) * share
            yy[t] = (size[t] * yy[t] - dy[t] * dy[t]) * share
            xy[t] = (size[t] * xy[t] - dx[t] * dy[t]) * share
            dx[t] *= share
            dy[t] *= share
    return moments


@kernel
def _add_products(
    values: np.ndarray, last: np.ndarray, sums: np.ndarray, squares: np.ndarray, lags: int
) -> None:
    """Add the differences from `last`, and their squares, of the next `_LAGS` of `lags` lags.

    `step == step` is false only for NaN.
    """
    for t in range(len(sums)):
        total, square = sums[t], squares[t]
        for lag in range(_LAGS):
            step = values[np.uintp(t + _LAGS - lag)] - last[t]
            step = step if (lag < lags) & (step == step) else 0.0
            total, square = total + step, square + step * step
        sums[t], squares[t] = total, square


@kernel
def _add_cross_products(
    x: np.ndarray, y: np.ndarray, last_x: np.ndarray, last_y: np.ndarray, xy: np.ndarray, lags: int
) -> None:
    for t in range(len(xy)):
        total = xy[t]
        for lag in range(_LAGS):
            place = np.uintp(t + _LAGS - lag)
            product = (x[place] - last_x[t]) * (y[place] - last_y[t])
            total += product if (lag < lags) & (product == product) else 0.0
        xy[t] = total


@kernel
def rolling_powers(
    values: np.ndarray, means: np.ndarray, spans: np.ndarray, window: int, tolerance: float
) -> np.ndarray:
    """(4, values): each window's sums of |d|, d², d³ and d⁴, where d is a value less its mean."""
    sums = np.zeros((4, len(values)))
    for start, stop in spans:
        for lag in range(min(window, stop - start)):
            own, centres = values[start:stop], means[start + lag : stop]
            first, second = sums[0, start + lag : stop], sums[1, start + lag : stop]
            third, fourth = sums[2, start + lag : stop], sums[3, start + lag : stop]
            for t in range(len(centres)):
                step = 0.0 if np.isnan(own[t]) else _difference(own[t], centres[t], tolerance)
                first[t] += abs(step)
                second[t] += step**2
                third[t] += step**3
                fourth[t] += step**4
    return sums


@kernel
def rolling_argmax(
    values: np.ndarray, spans: np.ndarray, window: int, tolerance: float
) -> np.ndarray:
    """Where in each window its greatest value first stands, from 1."""
    result = np.full(len(values), -np.inf)
    for start, stop in spans:
        own = values[start:stop]
        places = result[start:stop]
        peaks = np.full(len(own), -np.inf)
        for lag in range(min(window, len(own))):
            _raise_peaks(own, peaks[lag:], places[lag:], float(lag), tolerance)
        for t in range(len(own)):
            places[t] = np.nan if places[t] < 0 else min(t + 1, window) - places[t]
    return result


@kernel
def _raise_peaks(
    values: np.ndarray, peaks: np.ndarray, lags: np.ndarray, lag: float, tolerance: float
) -> None:
    # Written without a conditional store, which some processors do slowly.
    for t in range(len(peaks)):
        reaches_peak = values[t] + tolerance * abs(values[t]) >= peaks[t]
        lags[t] = max(lags[t], lag if reaches_peak else -1.0)
        peaks[t] = np.fmax(peaks[t], values[t])


@kernel
def rolling_rank(
    values: np.ndarray, counts: np.ndarray, spans: np.ndarray, window: int, tolerance: float
) -> np.ndarray:
    """The rank of each window's last value, over the window's count. Ties share their ranks."""
    ranks = np.full(len(values), 0.5)
    for start, stop in spans:
        for lag in range(min(window, stop - start)):
            own, last, out = values[start:stop], values[start + lag : stop], ranks[start + lag :]
            for t in range(len(last)):
                slack = tolerance * abs(last[t])
                below = 0.5 if own[t] < last[t] - slack else 0.0
                not_above = 0.5 if own[t] <= last[t] + slack else 0.0
                out[t] += below + not_above
    for t in range(len(values)):
        ranks[t] = np.nan if np.isnan(values[t]) else ranks[t] / counts[t]
    return ranks


@kernel
def rolling_quantiles(
    values: np.ndarray, spans: np.ndarray, window: int, shares: np.ndarray
) -> np.ndarray:
    """(shares, values): each window's quantiles, interpolated linearly.

    The first `size` places of `ordered` hold the window's values in ascending order.
    """
    result = np.full((len(shares), len(values)), np.nan)
    ordered = np.empty(window + 1)
    for start, stop in spans:
        own = values[start:stop]
        size = 0
        for t in range(len(own)):
            value = own[t]
            leaving = own[t - window] if t >= window else np.nan
            if not np.isnan(leaving):
                size -= 1
                for i in range(size):
                    ordered[i] = ordered[i] if ordered[i] < leaving else ordered[i + 1]
            if not np.isnan(value):
                # No branch depends on the data: each place takes the middle one of three values.
                ordered[size] = np.inf
                size += 1
                before = -np.inf
                for i in range(size):
                    here = ordered[i]
                    ordered[i] = max(before, min(here, value))
                    before = here
            for i in range(len(shares) if size else 0):
                position = shares[i] * (size - 1)
                below = int(position)
                step = ordered[min(below + 1, size - 1)] - ordered[below]
                result[i, start + t] = ordered[below] + (position - below) * step
    return result


@kernel
def exponential_mean(values: np.ndarray, spans: np.ndarray, alpha: float) -> np.ndarray:
    """The mean of all values so far, each weighted by (1 - alpha) to the power of its age."""
    means = np.empty(len(values))
    for start, stop in spans:
        mean, weight = np.nan, 0.0
        for t in range(start, stop):
            weight *= 1 - alpha
            if not np.isnan(values[t]):
                weight += 1
                mean = values[t] if weight == 1 else mean + (values[t] - mean) / weight
            means[t] = mean
    return means


@kernel
def recursive_mean(values: np.ndarray, spans: np.ndarray, alpha: float) -> np.ndarray:
    """A mean that starts at the first value, and moves the share `alpha` towards each later one."""
    means = np.empty(len(values))
    for start, stop in spans:
        mean = np.nan
        for t in range(start, stop):
            if np.isnan(mean):
                mean = values[t]
            elif not np.isnan(values[t]):
                mean += alpha * (values[t] - mean)
            means[t] = mean
    return means
