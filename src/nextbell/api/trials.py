"""A sweeper's search at work: its trials through a launcher, and then the test of the winner.

Each trial has a folder under `trials/`, which is named by a digest of all that its loss depends on.
Its trial.json tells the worker what to run, and then holds the result. So a search resumes from
its folder alone, and a job that outlives its search cannot touch the trials of another.
"""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.core.utils import env_override
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from nextbell.api.folders import (
    SWEEP_DIR,
    require_grid_folder,
    require_run_folder,
    require_sweep_folder,
)
from nextbell.api.grid import run_jobs
from nextbell.api.job import Job
from nextbell.api.launchers import JobFailed, launching
from nextbell.api.searches import SearchCommand
from nextbell.api.sweeps import SweepResult, move_sweep
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import value_fingerprint
from nextbell.core.progress import notice
from nextbell.data.universe import Universe
from nextbell.experiment.config.hydra_internals import error_of
from nextbell.experiment.config.overrides import job_folder
from nextbell.experiment.evaluation.splits import Fold
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.setup import Setup
from nextbell.runs.store import searches
from nextbell.runs.store.documents import read_json, write_json
from nextbell.runs.store.folder import LEADERBOARD_FILES, SEARCH_FILES, replacing
from nextbell.tuning.pooled import Case, Pooled
from nextbell.tuning.problem import Problem
from nextbell.tuning.search import Search
from nextbell.tuning.trials import FAILED, WAITING, Trial, Trials, as_overrides

BEST = "best"
TRIALS = "trials"
RECORD = "trial.json"


def run_search(
    command: SearchCommand, as_tuners: Sequence[DictConfig], context: HydraContext
) -> SweepResult:
    """Run the trials that the sweep's folder lacks, and test the winner in its `best/`.

    Args:
        command: What is searched.
        as_tuners: For each dataset and seed, the configuration of the same search by a tuner.
        context: What Hydra's launchers need.
    """
    sweep = command.cfg
    folder = Path(sweep.hydra.sweep.dir)
    with env_override(sweep.hydra.job.env_set):
        jobs = {" ".join(command.case_of(cfg)): Job(cfg, command.composer) for cfg in as_tuners}
        first = next(iter(jobs.values()))
        require_sweep_folder(folder, SEARCH_FILES, as_tuners, command.composer)
        if command.repeated:
            require_sweep_folder(folder / BEST, LEADERBOARD_FILES, as_tuners, command.composer)
        else:
            require_run_folder(folder / BEST, first, SWEEP_DIR)
        worker = TrialWorker(jobs)
        search, pooled = worker.search
        _ = first.tracker  # A mistake in it is refused before any trial.
        count = search.count(pooled.cases[0].problem)
        with searches.only_search(folder):
            with launching(sweep, command.composer, context, worker) as launcher:
                for trials in search.batches(pooled, _Runner(command, worker, launcher, count)):
                    # An earlier search's best.yaml must not stand beside these trials.
                    with replacing(folder, stale=SEARCH_FILES) as staged:
                        searches.write_trials(staged, [trials])
            with replacing(folder, stale="") as staged:
                searches.write(staged, [trials])
            tested = _test_winner(command, trials, folder / BEST, context)
    return replace(tested, trials=trials, next_command=command.with_winner(folder))


def _test_winner(
    command: SearchCommand, trials: Trials, folder: Path, context: HydraContext
) -> SweepResult:
    """Make `folder` the winner's run or, with several datasets or seeds, a grid over those."""
    configs = command.compose(trials.best.values)
    if not command.repeated:
        run, _ = Job(configs[0], command.composer, chosen_by=trials).ensure(folder)
        return SweepResult(folder, winner=run)
    sweep = deepcopy(command.cfg)
    move_sweep(sweep, folder)
    jobs = {}
    for cfg in configs:
        # Its name leaves out the winning values, so that a later winner takes its place.
        name = job_folder(command.case_of(cfg))
        move_sweep(cfg, folder)
        cfg.hydra.sweep.subdir = name
        jobs[folder / name] = cfg
    require_grid_folder(folder, jobs, command.composer)
    failed, cut_short = run_jobs(jobs, sweep, command.composer, context, False, trials)
    return SweepResult(folder, failed, cut_short)


@dataclass(frozen=True)
class TrialWorker:
    """Runs trials, here or in a launcher's worker.

    Attributes:
        jobs: For each dataset and seed, by their overrides, the same search by a tuner.
    """

    jobs: dict[str, Job]

    @cached_property
    def search(self) -> tuple[Search, Pooled]:
        """The search and its cases. Each process builds them once, unless it is a fork."""
        datasets: dict[str, Universe] = {}
        setups = {}
        folds = {}
        for name, job in self.jobs.items():
            with _naming(name):
                setups[name] = rewrite(replace(job, datasets=datasets).setup)
                folds[name] = setups[name].folds()[0]

        # Markets move together, so no case may see a date on which another is tested.
        first_test = min(_end_of_past(setups[name], folds[name]) for name in setups)
        cases = []
        for name, setup in setups.items():
            dataset = str(self.jobs[name].cfg.dataset)
            with _naming(name):
                cases.append(Case(_problem(setup, folds[name], first_test), name, dataset))
        search = next(iter(setups.values())).tuner
        assert isinstance(search, Search)
        return search, Pooled(cases)

    def run(self, folder: Path) -> Trial:
        """Run the trial that waits in `folder`, and leave its result there."""
        _, pooled = self.search
        trial = pooled.run(Trial(**read_json(folder / RECORD)))
        write_json(folder / RECORD, asdict(trial))
        return trial

    def __call__(self, _: Job, folder: Path) -> float | None:
        """`run` as a launched job, whose loss or failure Hydra's callbacks see."""
        trial = self.run(folder)
        if trial.state == FAILED:
            raise JobFailed(trial.error)
        return trial.validation_loss

    def __getstate__(self) -> dict[str, Any]:
        return {"jobs": self.jobs}


def _end_of_past(setup: Setup, fold: Fold) -> pd.Timestamp:
    """The first date after those that a fold may learn from."""
    dates = setup.universe.dates
    return dates[min(fold.train_days.max() + 1, len(dates) - 1)]


def _problem(setup: Setup, fold: Fold, first_test: pd.Timestamp) -> Problem:
    """What trials solve in the past of a run's first fold, and before the date `first_test`."""
    assert isinstance(setup.tuner, Search)
    past = setup.universe.known_at(fold.cutoff)
    if _end_of_past(setup, fold) == first_test:
        return setup.tuner.problem(setup.forecaster, past, fold.train_days)
    days = setup.split.train_rows(int(past.dates.searchsorted(first_test)))
    why = f"All trials end before {first_test:%Y-%m-%d}, when the test of another dataset starts."
    if not len(days):
        raise UserError(f"{why} This one has no earlier bars. Set a later split.test_start.")
    try:
        return setup.tuner.problem(setup.forecaster, past, days)
    except UserError as error:
        raise UserError(f"{why} {error}") from error


@contextmanager
def _naming(case: str) -> Iterator[None]:
    """Say in which dataset and seed a mistake in the block lies, if the search has several."""
    try:
        yield
    except UserError as error:
        if not case:
            raise
        raise UserError(f"With {case}: {error}") from error


@dataclass
class _Runner:
    """Ends each batch of a search: from the trials' folders, or else through the launcher."""

    command: SearchCommand
    worker: TrialWorker
    launcher: Launcher
    count: int
    ended: int = 0
    launched: set[Path] = field(default_factory=set)

    def __call__(self, batch: Sequence[Trial]) -> list[Trial]:
        folders = [self._folder(trial) for trial in batch]
        results = {}
        waiting = {}
        for folder, trial in zip(folders, batch, strict=True):
            stored = _stored(folder)
            if stored and stored.state != FAILED:
                results[folder] = stored
            else:
                write_json(folder / RECORD, asdict(trial))
                waiting[folder] = trial
        if waiting:
            results |= self._launch(waiting)
            self.launched.update(waiting)
        ended = []
        for folder, trial in zip(folders, batch, strict=True):
            ended.append(replace(results[folder], values=trial.values))
            self.ended += 1
            outcome = _outcome(ended[-1], was_done=folder not in self.launched)
            notice(f"[{self.ended}/{self.count}] {as_overrides(trial.values)}: {outcome}")
        return ended

    def _folder(self, trial: Trial) -> Path:
        _, pooled = self.worker.search
        name = value_fingerprint(pooled.key(trial))[:16]
        return Path(self.command.cfg.hydra.sweep.dir, TRIALS, name)

    def _launch(self, trials: dict[Path, Trial]) -> dict[Path, Trial]:
        hydra = self.command.cfg.hydra
        if hydra.launcher._target_.endswith(".BasicLauncher") and not hydra.callbacks:
            # Hydra would compose each trial for nobody to see, which takes longer than a small fit.
            return {folder: self.worker.run(folder) for folder in trials}
        lines = [
            [*self.command.overrides(trial.values), f"hydra.sweep.subdir={TRIALS}/{folder.name}"]
            for folder, trial in trials.items()
        ]
        try:
            returns = self.launcher.launch(lines, initial_job_idx=self.ended)
        except (UserError, OSError):
            raise
        except Exception as error:
            return self._after_launcher_stopped(trials, error)
        silent = UserError("The launcher ended its job without an outcome.")
        return {
            folder: _stored(folder) or trial.failed(error_of(end) or silent)
            for (folder, trial), end in zip(trials.items(), returns, strict=True)
        }

    def _after_launcher_stopped(
        self, trials: dict[Path, Trial], error: Exception
    ) -> dict[Path, Trial]:
        """Launch each trial that has not ended again, alone.

        Other launchers than ours give up at the first job that is killed, and do not say which.
        """
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 400)
        lost = UserError(f"Its job was killed, or could not be started ({cause}).")
        results = {}
        for folder, trial in trials.items():
            stored = _stored(folder)
            if stored or len(trials) == 1:
                results[folder] = stored or trial.failed(lost)
            else:
                results |= self._launch({folder: trial})
        return results


def _stored(folder: Path) -> Trial | None:
    """The trial in `folder`, if it has ended and its record is whole."""
    try:
        trial = Trial(**read_json(folder / RECORD))
    except (OSError, ValueError, TypeError):
        return None
    return None if trial.state == WAITING else trial


def _outcome(trial: Trial, was_done: bool) -> str:
    if trial.state == FAILED:
        return f"FAILED: {trial.error}"
    text = trial.state
    if trial.validation_loss is not None:
        text = f"validation loss {trial.validation_loss:.5g}"
    if was_done:
        text = f"already done; {text}"
    return text
