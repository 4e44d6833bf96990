"""A sweeper's search at work: its trials through a launcher, and then the test of the winner."""

import textwrap
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from nextbell.api.folders import SWEEP_DIR, require_run_folder, require_sweep_folder
from nextbell.api.launchers import launching
from nextbell.api.request import Request
from nextbell.api.runs import Run
from nextbell.api.searches import SearchCommand
from nextbell.api.sweep_job import JobFailed, LauncherTask
from nextbell.core.errors import UserError
from nextbell.core.findings import Code, with_code
from nextbell.core.progress import notice
from nextbell.experiment.config.hydra_internals import error_of
from nextbell.experiment.leakage.switches import rewrite
from nextbell.runs.store import bundle, records, searches
from nextbell.runs.store.documents import read_json, write_json
from nextbell.runs.store.folder import SEARCH_FILES, replacing
from nextbell.tuning.search import Search
from nextbell.tuning.summary import TITLE, summarise
from nextbell.tuning.trial import Attempt, Outcome, Problem
from nextbell.tuning.trials import FAILED, Trials, as_overrides

BEST, TRIALS, RECORD = "best", "trials", "trial.json"


@dataclass(frozen=True)
class TrialJob(LauncherTask):
    """Runs one trial. Its folder's trial.json holds the attempt, and gets the outcome.

    Attributes:
        tuned: The search, as a tuner's request.
        command: Names the command that launches it. A job can outlive that, as in a cluster's
            queue, and must then leave the trials of a later search in the folder alone.
    """

    tuned: Request
    command: str

    def __call__(self, cfg: DictConfig) -> float | None:
        with self.request(cfg) as request:
            outcome = self.attempt(Path(request.cfg.hydra.runtime.output_dir, RECORD))
        if outcome.state == FAILED:
            raise JobFailed(outcome.error)
        return outcome.validation_loss

    def attempt(self, path: Path) -> Outcome:
        """Run the attempt in this file, and add its outcome."""
        record = read_json(path)
        if record["command"] != self.command:
            return Outcome.failed(UserError("A later search has taken over this trial's folder."))
        outcome = self.search[1].outcome(Attempt(**record["attempt"]))
        if read_json(path)["key"] == record["key"]:
            write_json(path, record | {"outcome": asdict(outcome)})
        return outcome

    @cached_property
    def search(self) -> tuple[Search, Problem]:
        """The search and its first fold. Each process builds them once, unless it is a fork."""
        setup = rewrite(self.tuned.job().setup)
        fold, search = setup.folds()[0], setup.tuner
        assert isinstance(search, Search)
        past = setup.universe.known_at(fold.cutoff)
        return search, search.problem(setup.forecaster, past, fold.train_rows)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "search"}


def search(command: SearchCommand, tuned: Request, context: HydraContext) -> Run:
    """Run the trials that the sweep's folder lacks, and test the winner in its `best/`."""
    cfg = command.cfg
    task = TrialJob(command.composer, Path.cwd(), tuned, uuid.uuid4().hex)
    folder = Path(cfg.hydra.sweep.dir)
    with env_override(cfg.hydra.job.env_set):
        require_sweep_folder(folder, SEARCH_FILES, [tuned])
        require_run_folder(folder / BEST, tuned, tuned.settled(), SWEEP_DIR)
        tuner, problem = task.search
        count = tuner.count(problem)
        with searches.only_search(folder), launching(cfg, context, task) as launcher:
            runner = _Runner(command, task, launcher, count)
            for trials in tuner.batches(problem, runner):
                # An earlier search's best.yaml must not stand beside these trials.
                with replacing(folder, stale=SEARCH_FILES) as staged:
                    searches.write_trials(staged, [trials])
            with replacing(folder, stale="") as staged:
                searches.write(staged, [trials])
            return _tested(command.request(trials.best.values), trials, folder)


@dataclass(frozen=True)
class _Runner:
    command: SearchCommand
    task: TrialJob
    launcher: Launcher
    trials: int

    def __call__(self, attempts: Sequence[Attempt]) -> list[Outcome]:
        """Each attempt's outcome: from its folder if it was done before, and else launched."""
        outcomes = {attempt.number: self._stored(attempt) for attempt in attempts}
        waiting = [a for a in attempts if not (o := outcomes[a.number]) or o.state == FAILED]
        for attempt in waiting:
            record = {"key": self.task.search[1].key(attempt), "attempt": asdict(attempt)}
            write_json(self._path(attempt), record | {"command": self.task.command})
        if waiting:
            outcomes |= zip((a.number for a in waiting), self._launched(waiting), strict=True)
        for attempt in attempts:
            self._tell(attempt, outcomes[attempt.number], attempt not in waiting)
        return list(filter(None, outcomes.values()))

    def _launched(self, attempts: Sequence[Attempt]) -> list[Outcome]:
        node = self.command.cfg.hydra
        if node.launcher._target_.endswith(".BasicLauncher") and not node.callbacks:
            # Hydra would compose each trial for nobody to see, which takes longer than a small fit.
            return [self.task.attempt(self._path(attempt)) for attempt in attempts]
        jobs = [
            [*self.command.overrides(one.values), f"hydra.sweep.subdir={TRIALS}/{one.number}"]
            for one in attempts
        ]
        try:
            returns = self.launcher.launch(jobs, initial_job_idx=attempts[0].number)
        except (UserError, OSError):
            raise
        except Exception as error:
            # Other launchers than ours give up at the first job that is killed, and do not say
            # which it was. So each trial that has no outcome is launched again, alone.
            if len(attempts) == 1:
                cause = textwrap.shorten(f"{type(error).__name__}: {error}", 400)
                lost = UserError(f"Its job was killed, or could not be started ({cause}).")
                return [self._stored(attempts[0]) or Outcome.failed(lost)]
            return [self._stored(one) or self._launched([one])[0] for one in attempts]
        silent = UserError("The launcher ended its job without an outcome.")
        return [
            self._stored(attempt) or Outcome.failed(error_of(end) or silent)
            for attempt, end in zip(attempts, returns, strict=True)
        ]

    def _stored(self, attempt: Attempt) -> Outcome | None:
        """The outcome in the attempt's folder, if it is of this very attempt."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = read_json(self._path(attempt))
            if record["key"] == self.task.search[1].key(attempt):
                return Outcome(**record["outcome"])
        return None

    def _tell(self, attempt: Attempt, outcome: Outcome | None, done_before: bool) -> None:
        assert outcome
        end = f"FAILED: {outcome.error}" if outcome.state == FAILED else outcome.state
        if outcome.validation_loss is not None:
            end = f"validation loss {outcome.validation_loss:.5g}"
        count = f"[{attempt.number + 1}/{self.trials}]"
        notice(f"{count} {as_overrides(attempt.values)}: {'already done; ' * done_before}{end}")

    def _path(self, attempt: Attempt) -> Path:
        return Path(self.command.cfg.hydra.sweep.dir, TRIALS, str(attempt.number), RECORD)


def _tested(winner: Request, trials: Trials, folder: Path) -> Run:
    """The winner's run, with the search's record. If it was tested before, that test stands."""
    job, best = winner.job(), folder / BEST
    earlier, with_bundle = records.finished(best), job.wants("bundle", by_default=True)
    if earlier and earlier.origin.job == job.origin.job and with_bundle <= bundle.exists(best):
        run = _with_search(job.kept(earlier), trials)
        if (earlier.searches, earlier.origin) != (run.searches, run.origin):
            run.update(best)
        elif not job.tracker or job.tracker.has(run, best):
            return replace(run, folder=best)
    else:
        run = _with_search(job.run(with_bundle), trials)
        run.save(best)
    job.track(run, best, folder.name)
    return replace(run, folder=best)


def _with_search(run: Run, trials: Trials) -> Run:
    """With the record, the warnings and the figures of this search, in place of a shorter one's."""
    stale = with_code(Code.SEARCH, run.warnings)
    figures = [figure for figure in run.stages if not figure.title.startswith(TITLE)]
    return replace(
        run,
        searches=(trials,),
        warnings=(*(text for text in run.warnings if text not in stale), *trials.warnings()),
        stages=[
            *figures,
            *summarise(trials),
        ],
    )
