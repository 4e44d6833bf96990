"""A whole run: the switches before the loop, and the run's own checks after it."""

from collections import Counter
from dataclasses import replace
from time import perf_counter

import pandas as pd
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.core.fingerprint import code_fingerprint, code_parts, fingerprint, value_fingerprint
from nextbell.core.workers import free_workers
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import as_quoted, conclude, identify, ranks
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import run_checks
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.loop import Step, idle_updates, walk
from nextbell.experiment.result import Result
from nextbell.experiment.setup import Setup
from nextbell.forecaster import explain
from nextbell.forecaster.explain import is_random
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
    fits = [*folds, setup.last_fold()] if final and not setup.lookahead else folds
    count = free_workers() if workers == "auto" else int(workers)
    if shared:
        key = fingerprint(replace(declared, backtest=Backtest()), final, walk)
        steps, tuner = shared.get("Fits", key, lambda: (walk(setup, fits, count), setup.tuner))
        setup = replace(setup, tuner=tuner)
        for step in steps:
            step.fitted.using(setup.forecaster.cache)
    else:
        steps = walk(setup, fits, count)
    steps, extra = steps[: len(folds)], steps[len(folds) :]
    seconds: Counter[str] = Counter()
    for step in steps:
        seconds.update(step.fitted.seconds_)
    trained = perf_counter()

    fitted, past = steps[-1].fitted, setup.universe.known_at(steps[-1].fold.cutoff)
    feature_sets = fitted.feature_sets().values()
    provenance = Provenance(setup.lookahead)
    if not setup.lookahead:
        provenance = run_checks.check_run(steps, setup.universe)
    result = conclude(
        replace(setup, forecaster=declared.forecaster) if setup.lookahead else setup,
        [step.forecasts for step in steps],
        [step.baselines for step in steps],
        provenance,
        outcomes_by=setup.forecaster.target,
    )
    warnings = [
        *as_model(fitted.model).warnings(result.predictions["date"].iloc[0]),
        *(text for feature_set in feature_sets for text in feature_set.warnings(setup.universe)),
        *idle_updates(setup, steps),
    ]
    failures = [text for search in setup.tuner.searches[-1:] for text in search.warnings()]
    findings = [
        text for feature_set in feature_sets for text in feature_set.findings(setup.universe)
    ]
    stages = [
        *explain.diagnose(fitted, past),
        *reliance(fitted.as_validated(), past),
        *explain.stability([step.fitted for step in steps]),
        *setup.tuner.diagnostics(),
    ]
    times = {"tuner": setup.tuner.seconds, "evaluation": perf_counter() - trained}
    result = replace(
        result,
        stages=stages,
        findings=(*result.findings, *findings, *explain.left_out(fitted, past)),
        warnings=(*result.warnings, *warnings, *failures),
        searches=setup.tuner.searches,
        seconds={**seconds, **times, "total": perf_counter() - started},
        validation_loss=steps[0].fitted.valid_loss_,
        parameters=fitted.model_.size() if fitted.model_ else None,
        random=is_random(fitted, setup.tuner),
        fitted=fitted,
    )
    return _with_final(result, extra[0], setup, len(folds)) if extra else result


def _with_final(result: Result, last: Step, setup: Setup, fold: int) -> Result:
    """One forecast stands for the next bar: that of the fit which `predict` will use."""
    pending = result.pending[result.pending["date"] < setup.universe.dates[-1]]
    if len(last.forecasts):
        rows = Rows(setup.universe, last.forecasts.index.to_numpy())
        latest = (
            identify(rows, result.target).assign(fold=fold).join(as_quoted(setup, last.forecasts))
        )
        pending = pd.concat([pending, latest.assign(**ranks(result.target, last.forecasts, rows))])
    return replace(result, pending=pending.reset_index(drop=True), final=last.fitted)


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
