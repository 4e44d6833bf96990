"""The quick checks for look-ahead that every run makes of its own inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from nextbell.core.frame import DENOISED
from nextbell.data import calendars
from nextbell.data.market import Market
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import cache_check
from nextbell.experiment.leakage.cache_check import is_plug_in
from nextbell.features.base import FeatureSet
from nextbell.forecaster import feature_table
from nextbell.forecaster.chain import Forecaster
from nextbell.targets.pooled import labels_of

Output = Callable[[Market], pd.DataFrame]
INSTRUMENTS = 3  # Of a universe, that are checked.
# A user's stage is also cut at so many consecutive bars, this far past its warm-up, where that is
# cheap. At one cut, a column that holds only the sign of the next move is right by chance in two.
EARLY_CUTS, EARLY_BARS = 12, 250
PANEL_DAYS = 250  # That are checked of a feature set which sees all instruments at once.
SAME_AS_OUTCOME = 0.95  # The rank correlation beyond which a column is the outcome itself.
SAME_CALENDAR = pd.Timedelta(days=56 * 365.25)  # From 1901 to 2099, it repeats every 28 years.
LEADS = (1, 2, 3, 4, 5, 10, 20)  # Bars ahead, besides the target's, whose move a column may hold.
UNTESTABLE = (
    "such an input may hold the future. Put it in the prices as a column and use features=columns, "
    "or compute it from the market that the stage is given"
)


def provenance(fitted: Forecaster, past: Universe, universe: Universe) -> Provenance:
    """What a verdict may say of forecasts whose last fit saw `past`, of the whole `universe`."""
    sets, longest = fitted.feature_sets().values(), universe.markets[_longest(past)[0]]
    outside = in_words(unresponsive(fitted, longest))
    with cache_check.rechecking(fitted) as caches:
        names = _changed_by_later_bars(fitted, past, universe)
    rechecked = cache_check.provenance({k: v for k, v in caches.items() if k not in names})
    return rechecked | Provenance(
        lookahead=[f"found in {name}" for name in names],
        unchecked=outside,
        withheld=_outcome_among_columns(fitted, past) or (UNTESTABLE if outside else ""),
        assumptions=[clause for feature_set in sets for clause in feature_set.assumptions()],
    )


def peeking(fitted: Forecaster, past: Universe, universe: Universe) -> list[str]:
    """The blocks whose values for `past` change when the later bars of `universe` are there."""
    with cache_check.rechecking(fitted) as caches:
        names = _changed_by_later_bars(fitted, past, universe)
    return list(dict.fromkeys([*names, *(k for k, one in caches.items() if one.reads_later)]))


def _changed_by_later_bars(fitted: Forecaster, past: Universe, universe: Universe) -> list[str]:
    stages = {DENOISED: fitted.inputs_.denoiser_, **fitted.feature_sets()}
    names = []
    for name, output in outputs_of(fitted):
        for ticker in _longest(past):
            market = past.markets[ticker]
            whole = output(universe.markets[ticker])
            lengths = _early_lengths(fitted, len(market)) if is_plug_in(stages[name]) else ()
            shorter = [partial(output, market.known_at(market.issues[n - 1])) for n in lengths]
            if not _same(output(market), whole[: len(market)]) or _any_differs(shorter, whole):
                names.append(name)
                break
    for name, feature_set in fitted.feature_sets().items():
        own_panel = feature_set.sees_panel and is_plug_in(feature_set)
        if own_panel and _reads_later_dates(name, fitted, past, universe):
            names.append(name)
    return names


def outputs_of(fitted: Forecaster) -> Iterator[tuple[str, Output]]:
    """The denoiser and each feature set that sees one market, by block, as functions of that."""
    if denoiser := fitted.inputs_.denoiser_:
        yield DENOISED, lambda m: denoiser.transform(m.close.rename(m.name)).to_frame(DENOISED)
    for name, feature_set in fitted.feature_sets().items():
        if not feature_set.sees_panel:
            yield name, partial(_table, feature_set)


def unresponsive(fitted: Forecaster, market: Market) -> dict[str, list[str]]:
    """A user's inputs, by block, that are made from something besides the market's data.

    Changing the market's future cannot test those. An input that stays as it is when all the data
    is replaced must follow from the date, as a weekday does. Any other must stay as it is when the
    same data is dated on a later, identical calendar; if not, it looks its dates up in a table.
    """
    stages = {DENOISED: fitted.inputs_.denoiser_, **fitted.feature_sets()}
    own = [(block, output) for block, output in outputs_of(fitted) if is_plug_in(stages[block])]
    if not own:
        return {}
    from nextbell.data.datasets.simulation import another_future

    long_ago = market.closes[0] - 2 * SAME_CALENDAR
    other = another_future(Universe.of(market), long_ago, seed=1).market
    names = {}
    for block, output in own:
        ours = output(market)
        theirs = output(other).reindex(columns=ours.columns)
        later, on_other_days = (
            _redated(output, market, SAME_CALENDAR + days * calendars.DAY).reindex(
                columns=ours.columns
            )
            for days in (0, 45)
        )
        outside = []
        for name, column in ours.items():
            if column.nunique() < 2:
                continue
            if _same(column, theirs[name]):
                explained = on_other_days[name].nunique() > 1 and not _same(
                    column, on_other_days[name]
                )
            else:
                explained = _same(column, later[name])
            outside += [] if explained else [str(name)]
        if outside:
            names[block] = outside
    return names


def _redated(output: Output, market: Market, shift: pd.Timedelta) -> pd.DataFrame:
    """The output for the same bars and side data, dated `shift` later."""
    later = replace(
        market,
        bars=market.bars.set_axis(market.dates + shift),
        closes=market.closes + shift,
        issues=market.issues + shift,
        side={name: side.delayed(shift) for name, side in market.side.items()},
    )
    try:
        return output(later)
    except (KeyError, IndexError, ValueError):  # It looked the dates up.
        return pd.DataFrame()


def in_words(unresponsive: dict[str, list[str]]) -> str:
    """Why these inputs cannot be checked, as a clause; empty if there are none."""
    names = [f"{name} (in {block})" for block, names in unresponsive.items() for name in names]
    verb = "is" if len(names) == 1 else "are"
    return f"{', '.join(names[:8])} {verb} not made from the market's data alone" if names else ""


def _longest(universe: Universe) -> list[str]:
    return sorted(universe.markets, key=lambda ticker: -len(universe.markets[ticker]))[:INSTRUMENTS]


def _early_lengths(fitted: Forecaster, bars: int) -> range:
    """The lengths to which a history of so many `bars` is cut."""
    stop = min(fitted.warmup + EARLY_BARS, bars)
    return range(max(stop - EARLY_CUTS, 1), stop)


def _any_differs(shorter: Sequence[Callable[[], pd.DataFrame]], whole: pd.DataFrame) -> bool:
    """Whether a table that one of `shorter` computes differs from the first rows of `whole`."""
    for compute in shorter:
        try:
            table = compute()
        except Exception:  # A stage may need more history, or side data that begins later.
            continue
        if table.columns.equals(whole.columns) and not _same(table, whole[: len(table)]):
            return True
    return False


def _reads_later_dates(name: str, fitted: Forecaster, past: Universe, whole: Universe) -> bool:
    def table(universe: Universe, since: int = 0) -> pd.DataFrame:
        parts = fitted.feature_sets()[name].transform_panel
        return pd.DataFrame(feature_table.block(name, parts, universe, since).values)

    since = max(len(past) - PANEL_DAYS, 0)
    recent = table(past, since)
    if not _same(recent, table(whole, since)[: len(recent)]):
        return True
    lengths = _early_lengths(fitted, len(past))
    shorter = [partial(table, past.known_at(past.issues[n - 1])) for n in lengths]
    try:
        longer = table(past.known_at(past.issues[lengths.stop - 1]))
    except Exception:  # It needs more history.
        return False
    return _any_differs(shorter, longer)


def _table(feature_set: FeatureSet, market: Market) -> pd.DataFrame:
    return pd.DataFrame(feature_set.transform(market))


def _same(ours: pd.DataFrame | pd.Series, theirs: pd.DataFrame | pd.Series) -> bool:
    a, b = ours.to_numpy(float), theirs.to_numpy(float)
    if a.shape != b.shape:
        return False
    # A column may be tiny throughout, as a return over the money traded is.
    size = np.where(np.isfinite(a), np.abs(a), 0).max(axis=0, initial=0)
    return bool(np.isclose(a, b, 1e-4, 1e-7 * np.minimum(100 * size, 1), equal_nan=True).all())


def _outcome_among_columns(fitted: Forecaster, past: Universe) -> str:
    """Names an own column that is the label, the coming return, its sign, or the coming close."""
    blocks = [
        name for name, feature_set in fitted.feature_sets().items() if feature_set.own_columns()
    ]
    if not blocks:
        return ""
    target, rows = fitted.target, Rows(past, np.sort(fitted.learn_rows_)[-50_000:])
    outcomes: dict[str, np.ndarray] = {}
    for bars in {*LEADS, target.reach}:
        move = rows.at(partial(_coming_return, bars=bars))
        outcomes |= {f"move {bars}": move, f"sign {bars}": np.sign(move).clip(0)}
    if not target.labels_are_levels:
        outcomes["label"] = labels_of(target, past)[rows.numbers, -1]
    frame = fitted.inputs_.unscaled(past)(rows.numbers)
    frame = frame.take(frame.within(blocks))
    ranks = pd.DataFrame(outcomes).rank()
    for name, column in zip(frame.names, frame.values.T, strict=True):
        for values in (pd.Series(column), pd.Series(column / rows.close)):
            with np.errstate(divide="ignore", invalid="ignore"):
                if (ranks.corrwith(values.rank()).abs() > SAME_AS_OUTCOME).any():
                    return f"the column {name} is the outcome itself, which nobody knew on the day"
    return ""


def _coming_return(market: Market, bars: int) -> pd.Series:
    return market.close.shift(-bars) / market.close - 1
