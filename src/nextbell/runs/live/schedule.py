"""Which fit of the model a forecast comes from: the one that the tested schedule would use."""

from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from nextbell.core.progress import notice
from nextbell.data.universe import Universe
from nextbell.runs.live.situation import Situation
from nextbell.runs.store.bundle import Bundle


@dataclass(frozen=True)
class Fit:
    """The model for one forecast.

    Attributes:
        overdue: Whether the schedule asks for a later fit than this one.
        keep: Whether it is a new fit on final data, which should replace the bundle's.
    """

    bundle: Bundle
    overdue: bool = False
    keep: bool = False


def fit_for(bundle: Bundle, situation: Situation, refit: bool) -> Fit:
    """The bundle's own model, an earlier fold's for a replay, or with `refit` a new one if due."""
    if situation.replay:
        return Fit(_fold_of(bundle, situation.universe))
    if not _is_due(bundle, situation.universe):
        if refit:
            notice("No refit is due by the schedule that was tested.")
        return Fit(bundle)
    if not refit or not situation.continues:
        notice("The model is overdue by the schedule that was tested. Add --refit.")
        return Fit(bundle, overdue=True)
    # Calls that always come before the bar is final still have to keep a refit, a bar later.
    final = situation.unfinished and _is_due(bundle, situation.finished)
    past = situation.finished if final else situation.universe
    refitted = bundle.refitted(past)
    notice(f"Refitted on the bars up to {past.dates[-1]:%Y-%m-%d}.")
    return Fit(refitted, keep=final or not situation.provisional)


def with_updates(fit: Fit, situation: Situation, refit: bool) -> Fit:
    """`fit` after each update that the test would have made since, on the data of its day.

    With `refit` they are kept, so that the next forecast need not take these steps again.
    """
    bundle, universe = fit.bundle, situation.universe
    known, last = bundle.setup.universe, len(universe) - 1
    if not situation.continues:
        return fit
    if pd.Timestamp(bundle.fitted.trained_through_) > universe.dates[-1]:  # A kept update.
        bundle = bundle.refitted(known)
    fitted, since = bundle.fitted, int((universe.dates > known.dates[-1]).sum())
    with threadpool_limits(1, "blas"):
        for row in bundle.setup.split.update_rows(last - since, last):
            if universe.dates[row] > pd.Timestamp(fitted.trained_through_):
                fitted = fitted.updated(universe.known_at(universe.issues[row]))
    if fitted is bundle.fitted:
        return replace(fit, bundle=bundle)
    keep = refit and bundle is fit.bundle and not situation.provisional
    return replace(fit, bundle=replace(bundle, fitted=fitted), keep=keep)


def _is_due(bundle: Bundle, universe: Universe) -> bool:
    known = bundle.setup.universe
    life = bundle.setup.split.refit_after(len(known) - 1)
    return bool(life and (universe.dates > known.dates[-1]).sum() >= life)


def _fold_of(bundle: Bundle, universe: Universe) -> Bundle:
    """The bundle's model has seen what followed, so the one of that time is fitted again."""
    known = bundle.setup.universe
    folds = replace(bundle.setup.split, test_start=bundle.tested.start).folds(known)
    cutoff = max(fold.cutoff for fold in folds if fold.cutoff <= universe.issues[-1])
    notice(
        f"The bundle's model has seen later bars. Replaying with the model of {cutoff:%Y-%m-%d}."
    )
    return bundle.refitted(known.known_at(cutoff))
