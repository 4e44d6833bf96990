"""One job of a sweep: whether it is done, and the task that a launcher's worker runs."""

import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig, open_dict

from nextbell.api.folders import SWEEP_DIR, require_run_folder
from nextbell.api.job import Job
from nextbell.api.request import Request
from nextbell.core.errors import UserError
from nextbell.core.own_code import find_own_code
from nextbell.core.progress import notice, show_log
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.overrides import typed
from nextbell.experiment.result import Result
from nextbell.runs.store import bundle, records
from nextbell.runs.store.folder import PAGE

TRACEBACK = "traceback.txt"


class JobFailed(UserError):
    """What Hydra and its callbacks are given for a job whose failure is recorded in its folder."""


@dataclass(frozen=True)
class LauncherTask:
    """What a launcher calls for each job of one command.

    Attributes:
        composer: The command's.
        started_in: The user's current folder.
    """

    composer: Composer
    started_in: Path

    @contextmanager
    def request(self, cfg: DictConfig) -> Iterator[Request]:
        """The job's request, with the user's code and files to be found as where they typed it."""
        # A launcher's worker may be a new process, and Hydra may have moved into the job's folder.
        show_log()
        find_own_code(self.started_in, self.composer.config_dir)
        with open_dict(cfg):
            cfg.hydra = HydraConfig.get()
        with chdir(self.started_in):
            yield Request(cfg, self.composer)


@dataclass(frozen=True)
class SweepJob(LauncherTask):
    """Makes one run of a grid.

    status.json stands in the job's folder until the job has finished, and says why if it did not.

    Attributes:
        attempt: Names this command, under which its failures are recorded.
        jobs: How many jobs it launches.
        shares_fits: Whether some of them differ only in how they trade.
    """

    attempt: str
    jobs: int
    shares_fits: bool = False

    def __call__(self, cfg: DictConfig) -> None:
        with self.request(cfg) as request:
            node = request.cfg.hydra
            folder, settings = Path(node.runtime.output_dir), typed(node.overrides.task)
            count = f"[{node.job.num + 1}/{self.jobs}]"
            status = records.Unfinished(folder.name, settings, "stopped", "", self.attempt)
            records.write_json(folder / records.STATUS, asdict(status))
            (folder / TRACEBACK).unlink(missing_ok=True)
            try:
                job = request.job()
                outcome = _kept(job, folder) or _made(job, folder, self.shares_fits)
                notice(f"{count} {_line(settings, outcome)}")
            except (Exception, SystemExit) as error:
                cause = self.record_failure(error, settings, folder)
                notice(f"{count} {_line(settings, f'FAILED: {cause}')}")
                raise JobFailed(cause) from error

    def record_failure(self, error: BaseException, settings: dict[str, str], folder: Path) -> str:
        """Write why a job failed into its folder, and return that cause."""
        foreseen = isinstance(error, UserError)
        cause = str(error) if foreseen else f"{type(error).__name__}: {error}"
        status = records.Unfinished(folder.name, settings, "failed", cause, self.attempt)
        records.write_json(folder / records.STATUS, asdict(status))
        if not foreseen:
            (folder / TRACEBACK).write_text("".join(traceback.format_exception(error)), "utf-8")
        return cause


def is_done(request: Request, folder: Path, read: dict[str, Any]) -> bool:
    """Whether `folder` holds this job's run, so that the job need not be launched."""
    node = request.cfg.hydra
    # A job that cannot be built here is launched. It may have a GPU there, or else it records why.
    with suppress(Exception), env_override(node.job.env_set):
        if (folder / records.METRICS).exists() and (outcome := _kept(request.job(read), folder)):
            notice(_line(typed(node.overrides.task), outcome))
            return True
    return False


def _kept(job: Job, folder: Path) -> str | None:
    """If the run in `folder` has the job's fingerprint, give it what it lacks and say its score."""
    earlier = records.finished(folder)
    if not earlier or earlier.origin.job != job.origin.job:
        return None
    if job.wants("bundle", by_default=False) and not (earlier.lookahead or bundle.exists(folder)):
        return None  # Only a run that is made again can give a bundle.
    run = replace(job.kept(earlier), with_page=_with_page(job, folder))
    if job.origin != earlier.origin or run.with_page != (folder / PAGE).exists():
        run.update(folder)
    if job.tracker and not job.tracker.has(run, folder):
        job.track(run, folder, _sweep_name(job))
    (folder / records.STATUS).unlink(missing_ok=True)
    return f"already done; {_score(run)}"


def _made(job: Job, folder: Path, shares_fits: bool) -> str:
    """Make the run and say its score. A job that had a bundle or a page gets one again."""
    require_run_folder(folder, job.request, job.config, SWEEP_DIR)
    run = job.run(job.wants("bundle", by_default=False) or bundle.exists(folder), shares_fits)
    replace(run, with_page=_with_page(job, folder)).save(folder)
    job.track(run, folder, _sweep_name(job))
    (folder / records.STATUS).unlink(missing_ok=True)
    return _score(run)


def _with_page(job: Job, folder: Path) -> bool:
    return job.wants("report", by_default=False) or (folder / PAGE).exists()


def _sweep_name(job: Job) -> str:
    return Path(job.request.cfg.hydra.sweep.dir).name


def _line(settings: dict[str, str], outcome: str) -> str:
    return f"{' '.join(f'{key}={value}' for key, value in settings.items())}: {outcome}"


def _score(result: Result) -> str:
    key = result.target.headline
    score = f"{key} {result.scores.model[key]:.4g}"
    return f"LOOK-AHEAD {score}" if result.lookahead else score
