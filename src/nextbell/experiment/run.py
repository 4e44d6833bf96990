"""A whole run: the switches, the loop, the run's own checks, and the result with its identity."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import pandas as pd
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.core.fingerprint import code_fingerprint, code_parts, fingerprint, value_fingerprint
from nextbell.core.threads import one_blas_thread
from nextbell.core.workers import free_workers
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import as_quoted, conclude, identify, ranks
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.idle import idle_updates
from nextbell.experiment.leakage.run_checks import check_run
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.loop import Step, walk
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster import explain
from nextbell.forecaster.reliance import reliance
from nextbell.models.ensemble import as_model
from nextbell.portfolio.backtest import Backtest


def evaluate(
    declared: Setup, final: bool = False, workers: int | str = 1, shared: Cache | None = None
) -> Result:
    """Walk the folds, and judge the forecasts against the baselines on the same rows.

    Args:
        declared: The run. Its switches are applied here.
        final: Whether to fit once more, on all the data, as `Result.final`. That fit then gives the
            forecast after the last bar. A run with switches has none.
        workers: How many fits run side by side; `auto` for `free_workers`.
        shared: Keeps the fits for runs that differ only in how they trade.
    """
    started = perf_counter()
    setup = rewrite(replace(declared, tuner=clone(declared.tuner)))
    folds = setup.folds()
    with_final = final and not setup.lookahead
    if with_final:
        folds.append(setup.last_fold())

    count = free_workers() if workers == "auto" else int(workers)
    if shared:
        key = fingerprint(replace(declared, backtest=Backtest()), final, walk)
        setup, steps = _walk_once(shared, key, setup, folds, count)
    else:
        steps = walk(setup, folds, count)
    final_step = steps.pop() if with_final else None
    stage_seconds = _stage_seconds(steps)
    trained = perf_counter()

    result = _checked_and_judged(declared, setup, steps)
    result = _with_explanations(result, setup, steps)
    seconds = stage_seconds | {
        "tuner": setup.tuner.seconds,
        "evaluation": perf_counter() - trained,
        "total": perf_counter() - started,
    }
    result = replace(result, seconds=seconds)
    if final_step:
        result = _with_final(result, setup, final_step, fold_number=len(steps))
    return result


def _walk_once(
    shared: Cache, key: str, setup: Setup, folds: Sequence[Fold], workers: int
) -> tuple[Setup, list[Step]]:
    """The steps, from `shared` if it has them, and `setup` with the tuner that took them."""
    steps, tuner = shared.get("Fits", key, lambda: (walk(setup, folds, workers), setup.tuner))
    for step in steps:
        step.fitted.using(setup.forecaster.cache)
    return replace(setup, tuner=tuner), list(steps)


def _stage_seconds(steps: Sequence[Step]) -> dict[str, float]:
    seconds: Counter[str] = Counter()
    for step in steps:
        seconds.update(step.fitted.seconds_)
    return dict(seconds)


def _checked_and_judged(declared: Setup, setup: Setup, steps: Sequence[Step]) -> Result:
    """Check the steps for look-ahead, unless it was asked for, and score and trade them."""
    forecasts = [step.forecasts for step in steps]
    baselines = [step.baselines for step in steps]
    validation = _validation_forecasts(setup, steps[0])
    if not setup.lookahead:
        provenance = check_run(steps, setup.universe)
        return conclude(setup, forecasts, baselines, provenance, validation=validation)
    # The result shows the declared target, but the outcomes are those that the switches made.
    shown = replace(setup, forecaster=declared.forecaster)
    provenance = Provenance(setup.lookahead)
    outcomes_by = setup.forecaster.target
    return conclude(shown, forecasts, baselines, provenance, outcomes_by, validation=validation)


def _validation_forecasts(setup: Setup, first: Step) -> pd.DataFrame | None:
    """Those of the first fit, before it learned their rows; None if no policy would read them."""
    if setup.backtest.policy is None:
        return None
    rows = Rows(setup.universe, first.fitted.valid_rows_)
    rows = rows[rows.days < first.fold.test_days.min()]
    if not len(rows):
        return None
    with one_blas_thread():
        return first.fitted.as_validated().forecast(rows)


def _with_explanations(result: Result, setup: Setup, steps: Sequence[Step]) -> Result:
    """`result` with what the fitted stages and the tuner have to show, and to warn of."""
    fitted = steps[-1].fitted
    past = setup.universe.known_at(steps[-1].fold.cutoff)

    findings = list(result.findings)
    warnings = list(result.warnings)
    warnings += as_model(fitted.model).warnings(result.predictions["date"].iloc[0])
    for feature_set in fitted.feature_sets().values():
        findings += feature_set.findings(setup.universe)
        warnings += feature_set.warnings(setup.universe)
    findings += explain.left_out(fitted, past)
    warnings += idle_updates(setup, steps)
    if setup.tuner.searches:
        warnings += setup.tuner.searches[-1].warnings()

    figures = [
        *explain.diagnose(fitted, past),
        *reliance(fitted.as_validated(), past),
        *explain.stability([step.fitted for step in steps]),
        *setup.tuner.diagnostics(),
    ]
    return replace(
        result,
        stages=figures,
        findings=tuple(findings),
        warnings=tuple(warnings),
        searches=setup.tuner.searches,
        validation_loss=steps[0].fitted.valid_loss_,
        parameters=fitted.model_.size() if fitted.model_ else None,
        random=explain.is_random(fitted, setup.tuner),
        fitted=fitted,
    )


def _with_final(result: Result, setup: Setup, final: Step, fold_number: int) -> Result:
    """One forecast stands for the next bar: that of the fit which `predict` will use."""
    pending = result.pending[result.pending["date"] < setup.universe.dates[-1]]
    if len(final.forecasts):
        rows = Rows(setup.universe, final.forecasts.index.to_numpy())
        latest = identify(rows, result.target).assign(fold=fold_number)
        latest = latest.join(as_quoted(setup, final.forecasts))
        latest = latest.assign(**ranks(result.target, final.forecasts, rows))
        pending = pd.concat([pending, latest])
    return replace(result, pending=pending.reset_index(drop=True), final=final.fitted)


# What tells whether two runs had the same data, or the same code


def data_digest(universe: Universe) -> str:
    """A digest of the bars, their issue times, the membership, side data and attributes.

    The dataset's name, nextbell's code and the libraries' versions do not enter it.
    """
    return value_fingerprint(
        [] if universe.single else universe.tickers,
        [instrument.bars for instrument in universe.markets.values()],
        universe.issues,
        universe.members,
        {name: (side.records, side.max_age) for name, side in universe.side.items()},
        *universe.attributes.items(),
    )


def code_digest(setup: Setup) -> str:
    """A digest of the code behind a run's forecasts and scores, and of the libraries' versions.

    Parameters and data do not enter it, so runs that differ only in their seed share it.
    """
    return code_fingerprint(walk, setup.forecaster, setup.split, setup.tuner, setup.backtest)


def source_digests(setup: Setup) -> dict[str, str]:
    """That code piece by piece, so that runs of different methods can tell if they share it."""
    return code_parts(walk, setup.forecaster, setup.split, setup.tuner, setup.backtest)
