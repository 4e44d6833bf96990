"""Which fit makes a live forecast: the bundle's, a refit that is due, or an earlier fold's."""

from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from nextbell.core.progress import notice
from nextbell.data.universe import Universe
from nextbell.runs.live.current_data import CurrentData
from nextbell.runs.store.bundle import Bundle


@dataclass(frozen=True)
class Fit:
    """The model for one forecast.

    Attributes:
        bundle: The run, with that model as `fitted`.
        overdue: Whether the schedule asks for a later fit than this one.
        keep: Whether it is a new fit on final data, which should replace the bundle's.
    """

    bundle: Bundle
    overdue: bool = False
    keep: bool = False


def fit_for(bundle: Bundle, data: CurrentData, refit: bool) -> Fit:
    """The bundle's own model, an earlier fold's for a replay, or with `refit` a new one if due."""
    if data.replay:
        return Fit(_fold_of(bundle, data.universe))
    if not _is_due(bundle, data.universe):
        if refit:
            notice("No refit is due by the schedule that was tested.")
        return Fit(bundle)
    if not refit or not data.continues:
        notice("The model is overdue by the schedule that was tested. Add --refit.")
        return Fit(bundle, overdue=True)
    # Calls that always come before the bar is final still have to keep a refit, a bar later.
    final = data.unfinished and _is_due(bundle, data.finished)
    past = data.finished if final else data.universe
    refitted = bundle.refitted(past)
    notice(f"Refitted on the bars up to {past.dates[-1]:%Y-%m-%d}.")
    return Fit(refitted, keep=final or not data.provisional)


def with_updates(fit: Fit, data: CurrentData, refit: bool) -> Fit:
    """`fit` after each update that the test would have made since, on the data of its day.

    With `refit` they are kept, so that the next forecast need not take these steps again.
    """
    if not data.continues:
        return fit
    bundle = fit.bundle
    known = bundle.setup.universe
    universe = data.universe
    if pd.Timestamp(bundle.fitted.trained_through_) > universe.dates[-1]:  # A kept update.
        bundle = bundle.refitted(known)

    fitted = bundle.fitted
    last = len(universe) - 1
    new_bars = int((universe.dates > known.dates[-1]).sum())
    with threadpool_limits(1, "blas"):
        for day in bundle.setup.split.update_rows(last - new_bars, last):
            if universe.dates[day] > pd.Timestamp(fitted.trained_through_):
                fitted = fitted.updated(universe.known_at(universe.issues[day]))
    if fitted is bundle.fitted:
        return replace(fit, bundle=bundle)
    keep = refit and bundle is fit.bundle and not data.provisional
    return replace(fit, bundle=replace(bundle, fitted=fitted), keep=keep)


def _is_due(bundle: Bundle, universe: Universe) -> bool:
    known = bundle.setup.universe
    bars_to_refit = bundle.setup.split.refit_after(len(known) - 1)
    new_bars = (universe.dates > known.dates[-1]).sum()
    return bool(bars_to_refit and new_bars >= bars_to_refit)


def _fold_of(bundle: Bundle, universe: Universe) -> Bundle:
    """The bundle's model has seen what followed, so the one of that time is fitted again."""
    known = bundle.setup.universe
    folds = replace(bundle.setup.split, test_start=bundle.tested.start).folds(known)
    cutoff = max(fold.cutoff for fold in folds if fold.cutoff <= universe.issues[-1])
    notice(
        f"The bundle's model has seen later bars. Replaying with the model of {cutoff:%Y-%m-%d}."
    )
    return bundle.refitted(known.known_at(cutoff))
