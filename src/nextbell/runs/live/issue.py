"""Issuing a fitted forecaster's forecast after the last bar."""

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data import calendars
from nextbell.data.rows import Rows
from nextbell.experiment.conclusion import ranks
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.explain import drivers
from nextbell.models.base import Model
from nextbell.models.ensemble import Ensemble
from nextbell.runs.live.forecast import Forecast
from nextbell.runs.live.schedule import Fit
from nextbell.runs.live.situation import Situation
from nextbell.runs.store.bundle import Bundle


def issue(fit: Fit, situation: Situation) -> Forecast:
    """The forecast that the test's loop would make at the last bar, at the prices quoted today."""
    fitted, universe = fit.bundle.fitted, situation.universe
    target, last = fitted.target, len(universe) - 1
    rows = fitted.usable(universe, np.array([last]))
    if not len(rows):
        raise UserError(
            f"This model makes no forecast on {universe.dates[-1]:%Y-%m-%d}: its features "
            f"({', '.join(fitted.feature_sets())}) leave that day out, as they would in its test."
        )
    if not situation.replay:
        _require_side_inputs(fitted, rows)
    forecasts = fitted.forecast(rows).reset_index(drop=True)
    target_date = universe.dates_ahead(np.array([last]), target.reach)[0]
    dates = {
        "date": universe.dates[-1],
        "target_date": target_date,
        "trained_through": pd.Timestamp(fitted.trained_through_),
    }
    table = pd.DataFrame(dates | rows.tickers(), index=forecasts.index)
    table = table.assign(**ranks(target, forecasts, rows))
    table = table.join(target.rescaled(forecasts, rows.pick(universe.quote_ratios)))

    warnings = [*situation.warnings, calendars.ended(universe.calendar, target_date)]
    for feature_set in fitted.feature_sets().values():
        warnings += feature_set.warnings(universe.clock)
    return Forecast(
        name=universe.name,
        target=target,
        rows=table if universe.single else table.sort_values("rank", ignore_index=True),
        learned=_learned(fit.bundle),
        drivers=drivers(fitted, universe, last) if universe.single else {},
        verdict=fit.bundle.tested.verdict,
        skill=fit.bundle.tested.skill,
        warnings=tuple(text for text in dict.fromkeys(warnings) if text),
        provisional=bool(situation.provisional),
        overdue=fit.overdue,
    )


def _learned(bundle: Bundle) -> tuple[pd.Timestamp, pd.Timestamp]:
    fitted, known = bundle.fitted, bundle.setup.universe
    first = known.dates[known.sample_days[fitted.learn_rows_.min()]]
    if hasattr(fitted, "labelled_through_"):
        return first, pd.Timestamp(fitted.labelled_through_)
    # Bundles before format 3 do not say. Only these models learned from the validation rows then.
    model = fitted.model_
    refits = isinstance(model, Ensemble) or (model and type(model).refit is not Model.refit)
    last = fitted.valid_rows_ if fitted.refit_on_validation and refits else fitted.learn_rows_
    return first, known.dates[known.sample_days[last.max()]]


def _require_side_inputs(fitted: Forecaster, rows: Rows) -> None:
    """A file may be current while one of its columns has stopped."""
    sourced = [key for key, feature_set in fitted.feature_sets().items() if feature_set.sources()]
    if not sourced:
        return
    frame = fitted.inputs_.scaler_.kept(
        fitted.inputs_.unscaled(rows.universe, rows.days[0])(rows.numbers)
    )
    if missing := frame.take(frame.within(sourced) & np.isnan(frame.values).all(axis=0)).names:
        raise UserError(
            f"These inputs are missing or stale: {', '.join(missing)}. Update their files."
        )
