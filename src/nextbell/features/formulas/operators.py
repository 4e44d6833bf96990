"""What a formula may call: Qlib's operators under Qlib's names, and ours across stocks.

An operator builds its result from simpler steps, so that `Mean`, `Sum` and `Count` of one series
share their work, as do `Slope`, `Rsquare` and `Resi`.

The table `OPERATORS` stands at the end. Of the functions before it, those that take the graph `g`
build nodes: `g(f, x, y)` is the step that will compute `f` of the values of `x` and `y`. Those that
take arrays are such steps. `n` is a window's length, and `m` its moments.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nextbell.features.formulas import across
from nextbell.features.formulas.graph import Graph, Node
from nextbell.features.formulas.panel import Bars
from nextbell.numerics.kernels import rolling
from nextbell.numerics.kernels.rolling import Moments

FLAT = 1e-9  # A series whose spread is below this share of its level has no correlation.
NEAR_ONE = 1e-4  # A logarithm is 0 if it is below this share of the tolerance.
FORGOTTEN = 1e-6  # The weight at which an exponential mean no longer remembers its start.


@dataclass(frozen=True)
class Operator:
    """One function of the language.

    Attributes:
        parameters: `x`, `y` and `z` take formulas, and `group` a class or a formula. The others
            take numbers: `window` and `bars` whole ones, `span` also a share, `q` only a share,
            and `weight` up to the window.
        build: Takes the graph and the arguments, and gives the result's node.
        least: The shortest window.
    """

    parameters: tuple[str, ...]
    build: Callable[..., Node]
    least: int = 1


class Reach(NamedTuple):
    """How many bars before its own a value reads.

    Attributes:
        warmup: Until every window is full.
        memory: Until it no longer matters where the history starts.
        endless: Whether an exponential mean gives some weight even to the bars before those.
    """

    warmup: int = 0
    memory: int = 0
    endless: bool = False


def reach(name: str, numbers: Sequence[float], below: Reach) -> Reach:
    """That of the operator `name` with these numbers, whose formulas reach as far as `below`."""
    span = numbers[0]
    if name == "SMA":
        span = numbers[1] / numbers[0]
    if name != "EMA" and span >= 1:
        bars = int(span)
        if "bars" not in OPERATORS[name].parameters:
            bars -= 1  # A window includes its own bar.
        return Reach(below.warmup + bars, below.memory + bars, below.endless)

    alpha = _alpha(span)
    memory = 0
    if alpha < 1:
        memory = math.ceil(math.log(FORGOTTEN) / math.log1p(-alpha))
    return Reach(below.warmup + round(2 / alpha) - 2, below.memory + memory, endless=True)


def _alpha(span: float) -> float:
    """The newest value's weight in an exponential mean. A span below 1 is that weight itself."""
    if span < 1:
        return span
    return 2 / (span + 1)


def _plain(function: Callable[..., Any], count: int) -> Operator:
    """An operator of one bar, whose `function` takes `count` arrays."""
    return Operator(("x", "y", "z")[:count], lambda g, *nodes: g(function, *nodes))


def _tolerant(function: Callable[..., Any], count: int) -> Operator:
    """An operator of one bar, whose `function` takes the graph's tolerance last."""
    return Operator(("x", "y")[:count], lambda g, *nodes: g(function, *nodes, g.tolerance))


def _add(x: np.ndarray, y: np.ndarray, tolerance: float) -> np.ndarray:
    return rolling.difference(x, -y, tolerance)


def _log(x: np.ndarray, tolerance: float) -> np.ndarray:
    logs = np.log(x)
    return np.where(np.abs(logs) < NEAR_ONE * tolerance, 0, logs)


def _comparison(function: Callable[..., Any]) -> Operator:
    """True is 1 and false is 0. As in Qlib, a missing value is only ever unequal."""

    def compare(x: np.ndarray, y: np.ndarray, tolerance: float) -> np.ndarray:
        equal = rolling.difference(x, y, tolerance) == 0
        return function(x, np.where(equal, x, y)).astype(float)

    return _tolerant(compare, 2)


def _logical(function: Callable[..., Any]) -> Operator:
    return _plain(lambda x, y: function(_true(x), _true(y)).astype(float), 2)


def _true(x: np.ndarray) -> np.ndarray:
    return np.abs(x) > 0


def _choose(condition: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, x, y))


def _fill(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x), x, y)


def _finite(x: np.ndarray) -> np.ndarray:
    infinite = np.isinf(x)
    if not infinite.any():
        return x
    return np.where(infinite, np.nan, x)


def _part(parts: Any, position: int) -> np.ndarray:
    return parts[position]


def _window(g: Graph, kernel: Callable[..., Any], *arguments: Any) -> Node:
    """A kernel's result. Its series come first, and then its numbers."""
    series = [one for one in arguments if isinstance(one, Node)]
    return g(kernel, *series, g(Bars.spans), *arguments[len(series) :])


def _ref(g: Graph, x: Node, bars: int) -> Node:
    return _window(g, rolling.shifted, x, bars)


def _count(g: Graph, x: Node, n: int) -> Node:
    return _window(g, rolling.rolling_count, g(_finite, x), n)


def _sum(g: Graph, x: Node, n: int) -> Node:
    return _window(g, rolling.rolling_sum, g(_finite, x), _count(g, x, n), n, g.tolerance)


def _product(g: Graph, x: Node, n: int) -> Node:
    products = _window(g, rolling.rolling_product, g(_finite, x), n)
    return g(_choose, _count(g, x, n), products, g(Bars.number, np.nan))


def _delta(g: Graph, x: Node, bars: int) -> Node:
    return g(rolling.difference, x, _ref(g, x, bars), g.tolerance)


def _sma(g: Graph, x: Node, n: int, weight: float) -> Node:
    return _window(g, rolling.recursive_mean, g(_finite, x), weight / n)


def _decayed_mean(g: Graph, x: Node, n: int, q: float) -> Node:
    return _window(g, rolling.rolling_decayed_mean, g(_finite, x), n, q)


def _ema(g: Graph, x: Node, span: float) -> Node:
    return _window(g, rolling.exponential_mean, g(_finite, x), _alpha(span))


def _mean(g: Graph, x: Node, n: Any) -> Node:
    if n < 1:
        return _ema(g, x, n)
    return g(rolling.rolling_mean, g(_finite, x), _sum(g, x, n), _count(g, x, n))


def _rank(g: Graph, x: Node, n: int) -> Node:
    return _window(g, rolling.rolling_rank, g(_finite, x), _count(g, x, n), n, g.tolerance)


def _max(g: Graph, x: Node, n: int) -> Node:
    """The greater of two windows that overlap. Their length is a power of 2, which others share."""
    if n == 1:
        return g(_finite, x)
    length = 2 ** ((n - 1).bit_length() - 1)
    recent = _max(g, x, length)
    return g(np.fmax, recent, _ref(g, recent, n - length))


def _min(g: Graph, x: Node, n: int) -> Node:
    return g(np.negative, _max(g, g(np.negative, x), n))


def _argmax(g: Graph, x: Node, n: int) -> Node:
    return _window(g, rolling.rolling_argmax, g(_finite, x), n, g.tolerance)


def _quantiles(values: np.ndarray, spans: np.ndarray, n: int, *shares: float) -> np.ndarray:
    return rolling.rolling_quantiles(values, spans, n, np.array(shares))


def _quantile(g: Graph, x: Node, n: int, q: float) -> Node:
    """A quantile usually comes with its mirror image, and one sorting serves both."""
    mirror = round(1 - q, 12)
    shares = sorted({q, mirror})
    return g(_part, _window(g, _quantiles, g(_finite, x), n, *shares), shares.index(q))


def _moments(g: Graph, x: Node, y: Node, n: int) -> Node:
    return _window(g, rolling.rolling_moments, g(_finite, x), g(_finite, y), n, g.tolerance)


def _line(g: Graph, x: Node, n: int) -> Node:
    """The moments of a series against time."""
    return _moments(g, g(Bars.ages), x, n)


def _variance(m: Moments) -> np.ndarray:
    return m.yy / (m.size - 1)


def _covariance(m: Moments) -> np.ndarray:
    return m.xy / (m.size - 1)


def _correlation(m: Moments) -> np.ndarray:
    varies = (m.xx > (FLAT * m.last_x) ** 2) & (m.yy > (FLAT * m.last_y) ** 2)
    return np.where(varies, m.xy / np.sqrt(m.xx * m.yy), np.nan)


def _slope(m: Moments) -> np.ndarray:
    return m.xy / m.xx


def _residual(m: Moments, slope: np.ndarray, x: np.ndarray, tolerance: float) -> np.ndarray:
    """The last value less its window's trend line. `0 * x` keeps a missing value missing."""
    return rolling.difference(slope * m.dx, m.dy, tolerance) + 0 * x


def _trend_residual(g: Graph, x: Node, n: int) -> Node:
    line = _line(g, x, n)
    return g(_residual, line, g(_slope, line), g(_finite, x), g.tolerance)


def _weighted_mean(m: Moments, ages: np.ndarray, n: int, tolerance: float) -> np.ndarray:
    """With weights 1, 2, ... from the oldest bar, it is the mean plus cov(weight, x) / weight."""
    mean_weight = np.minimum(ages + 1, n) + (m.last_x - ages) + m.dx
    mean = _add(m.last_y, m.dy, tolerance)
    return _add(mean, m.xy / (m.size * mean_weight), tolerance)


def _shape(finish: Callable[[np.ndarray, np.ndarray, float], np.ndarray], least: int) -> Operator:
    """An operator that `finish` computes from a window's `rolling_powers` and its count."""

    def build(g: Graph, x: Node, n: int) -> Node:
        powers = _window(g, rolling.rolling_powers, g(_finite, x), _mean(g, x, n), n, g.tolerance)
        return g(finish, powers, _count(g, x, n), g.tolerance)

    return Operator(("x", "window"), build, least)


def _skew(sums: np.ndarray, n: np.ndarray, tolerance: float) -> np.ndarray:
    """The sample skewness, adjusted for bias as in pandas. A flat window has 0."""
    _, squares, cubes, _ = sums
    skew = n * np.sqrt(n - 1) / (n - 2) * cubes / (squares * np.sqrt(squares))
    skew = np.where((squares > 0) & (np.abs(skew) >= tolerance), skew, 0)
    return np.where(n < 3, np.nan, skew)


def _kurtosis(sums: np.ndarray, n: np.ndarray, tolerance: float) -> np.ndarray:
    """The sample excess kurtosis, adjusted for bias as in pandas. A flat window has -3."""
    _, squares, _, fourths = sums
    excess = (n - 1) / ((n - 2) * (n - 3)) * (n * (n + 1) * fourths / squares**2 - 3 * (n - 1))
    excess = np.where(squares > 0, excess, -3)
    return np.where(n < 4, np.nan, excess)


def _rolling(build: Callable[[Graph, Node, int], Node]) -> Operator:
    return Operator(("x", "window"), build)


def _paired(finish: Callable[[Moments], np.ndarray]) -> Operator:
    return Operator(("x", "y", "window"), lambda g, x, y, n: g(finish, _moments(g, x, y, n)))


def _across(function: Callable[..., np.ndarray], *parameters: str) -> Operator:
    return Operator(parameters, lambda g, *nodes: g(function, g.tolerance, *nodes, across=True))


OPERATORS = {
    "Abs": _plain(np.abs, 1),
    "Sign": _plain(np.sign, 1),
    "Log": _tolerant(_log, 1),
    "Exp": _plain(np.exp, 1),
    "Sqrt": _plain(np.sqrt, 1),
    "Neg": _plain(np.negative, 1),
    "Not": _plain(lambda x: (~_true(x)).astype(float), 1),
    "Add": _tolerant(_add, 2),
    "Sub": _tolerant(rolling.difference, 2),
    "Mul": _plain(np.multiply, 2),
    "Div": _plain(np.divide, 2),
    "Power": _plain(np.power, 2),
    "Greater": _plain(np.maximum, 2),
    "Less": _plain(np.minimum, 2),
    "Gt": _comparison(np.greater),
    "Ge": _comparison(np.greater_equal),
    "Lt": _comparison(np.less),
    "Le": _comparison(np.less_equal),
    "Eq": _comparison(np.equal),
    "Ne": _comparison(np.not_equal),
    "And": _logical(np.logical_and),
    "Or": _logical(np.logical_or),
    "If": _plain(_choose, 3),
    "Fill": _plain(_fill, 2),
    "Ref": Operator(("x", "bars"), _ref),
    "Delta": Operator(("x", "bars"), _delta),
    "Count": _rolling(_count),
    "Sum": _rolling(_sum),
    "Product": _rolling(_product),
    "Mean": Operator(("x", "span"), _mean),
    "EMA": Operator(("x", "span"), _ema),
    "SMA": Operator(("x", "window", "weight"), _sma),
    "Decay": Operator(("x", "window", "q"), _decayed_mean),
    "WMA": _rolling(
        lambda g, x, n: g(_weighted_mean, _line(g, x, n), g(Bars.ages), n, g.tolerance)
    ),
    "Var": _rolling(lambda g, x, n: g(_variance, _moments(g, x, x, n))),
    "Std": _rolling(lambda g, x, n: g(np.sqrt, g(_variance, _moments(g, x, x, n)))),
    "Mad": _shape(lambda sums, n, _: sums[0] / n, 1),
    "Skew": _shape(_skew, 3),
    "Kurt": _shape(_kurtosis, 4),
    "Max": _rolling(_max),
    "Min": _rolling(_min),
    "IdxMax": _rolling(_argmax),
    "IdxMin": _rolling(lambda g, x, n: _argmax(g, g(np.negative, x), n)),
    "Med": _rolling(lambda g, x, n: _quantile(g, x, n, 0.5)),
    "Quantile": Operator(("x", "window", "q"), _quantile),
    "Rank": _rolling(_rank),
    "Slope": _rolling(lambda g, x, n: g(_slope, _line(g, x, n))),
    "Rsquare": _rolling(lambda g, x, n: g(np.square, g(_correlation, _line(g, x, n)))),
    "Resi": _rolling(_trend_residual),
    "Corr": _paired(_correlation),
    "Cov": _paired(_covariance),
    "CSRank": _across(across.rank, "x"),
    "CSZScore": _across(across.zscore, "x"),
    "CSSum": _across(across.total, "x"),
    "CSMean": _across(across.mean, "x"),
    "GroupRank": _across(across.rank, "x", "group"),
    "GroupMean": _across(across.mean, "x", "group"),
}
