"""A sweeper's search at work: its trials through a launcher, and then the test of the winner.

Each trial has a folder under `trials/`, which is named by a digest of all that its loss depends on.
Its trial.json tells the worker what to run, and then holds the result. So a search resumes from
its folder alone, and a job that outlives its search cannot touch the trials of another.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from nextbell.api.folders import SWEEP_DIR, require_run_folder, require_sweep_folder
from nextbell.api.job import Job
from nextbell.api.launchers import JobFailed, launching
from nextbell.api.runs import Run
from nextbell.api.searches import SearchCommand
from nextbell.core.errors import UserError
from nextbell.core.fingerprint import value_fingerprint
from nextbell.core.progress import notice
from nextbell.experiment.config.hydra_internals import error_of
from nextbell.experiment.leakage.switches import rewrite
from nextbell.runs.store import searches
from nextbell.runs.store.documents import read_json, write_json
from nextbell.runs.store.folder import SEARCH_FILES, replacing
from nextbell.tuning.problem import Problem
from nextbell.tuning.search import Search
from nextbell.tuning.trials import FAILED, WAITING, Trial, as_overrides

BEST = "best"
TRIALS = "trials"
RECORD = "trial.json"


def run_search(command: SearchCommand, as_tuner: DictConfig, context: HydraContext) -> Run:
    """Run the trials that the sweep's folder lacks, and test the winner in its `best/`.

    Args:
        command: What is searched.
        as_tuner: The configuration of the same search by a tuner, from which it is built.
        context: What Hydra's launchers need.
    """
    sweep = command.cfg
    folder = Path(sweep.hydra.sweep.dir)
    with env_override(sweep.hydra.job.env_set):
        tuned = Job(as_tuner, command.composer)
        require_sweep_folder(folder, SEARCH_FILES, [as_tuner], command.composer)
        require_run_folder(folder / BEST, tuned, SWEEP_DIR)
        tuned.prepare()
        worker = TrialWorker(tuned)
        search, problem = worker.search
        count = search.count(problem)
        with (
            searches.only_search(folder),
            launching(sweep, command.composer, context, worker) as launcher,
        ):
            for trials in search.batches(problem, _Runner(command, worker, launcher, count)):
                # An earlier search's best.yaml must not stand beside these trials.
                with replacing(folder, stale=SEARCH_FILES) as staged:
                    searches.write_trials(staged, [trials])
            with replacing(folder, stale="") as staged:
                searches.write(staged, [trials])
            winner = Job(command.compose(trials.best.values), command.composer, chosen_by=trials)
            run, _ = winner.ensure(folder / BEST)
            return run


@dataclass(frozen=True)
class TrialWorker:
    """Runs trials, here or in a launcher's worker.

    Attributes:
        tuned: The same search by a tuner.
    """

    tuned: Job

    @cached_property
    def search(self) -> tuple[Search, Problem]:
        """The search and its first fold. Each process builds them once, unless it is a fork."""
        setup = rewrite(self.tuned.setup)
        assert isinstance(setup.tuner, Search)
        fold = setup.folds()[0]
        past = setup.universe.known_at(fold.cutoff)
        return setup.tuner, setup.tuner.problem(setup.forecaster, past, fold.train_days)

    def run(self, folder: Path) -> Trial:
        """Run the trial that waits in `folder`, and leave its result there."""
        _, problem = self.search
        trial = problem.run(Trial(**read_json(folder / RECORD)))
        write_json(folder / RECORD, asdict(trial))
        return trial

    def __call__(self, _: Job, folder: Path) -> float | None:
        """`run` as a launched job, whose loss or failure Hydra's callbacks see."""
        trial = self.run(folder)
        if trial.state == FAILED:
            raise JobFailed(trial.error)
        return trial.validation_loss

    def __getstate__(self) -> dict[str, Any]:
        return {"tuned": self.tuned}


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
        _, problem = self.worker.search
        name = value_fingerprint(problem.key(trial))[:16]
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
