"""A grid at work: launching the jobs that are not done, and recording those that fail.

status.json stands in a job's folder until the job has finished, and says why if it did not.
"""

import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig

from nextbell.api.folders import TRACEBACK
from nextbell.api.job import Job
from nextbell.api.launchers import JobFailed, launching
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.data.universe import Universe
from nextbell.experiment.config.compose import Composer, task_overrides
from nextbell.experiment.config.hydra_internals import error_of
from nextbell.experiment.config.overrides import in_quotes, typed
from nextbell.experiment.result import Result
from nextbell.runs.store import records
from nextbell.tuning.trials import Trials

MOST_KEPT = 2_000_000  # The samples of earlier jobs' datasets that a worker keeps for later ones.


def run_jobs(
    jobs: Mapping[Path, DictConfig],
    sweep: DictConfig,
    composer: Composer,
    context: HydraContext,
    shares_fits: bool,
    chosen_by: Trials | None = None,
) -> tuple[list[records.Unfinished], str]:
    """Launch each job whose folder does not hold its run.

    Args:
        jobs: The configuration of each, by its folder.
        sweep: The sweep's own configuration, which names the launcher.
        composer: What composed them.
        context: What Hydra's launchers need.
        shares_fits: Whether some jobs differ only in how they trade.
        chosen_by: The search whose winner they all are.

    Returns:
        The jobs that were launched and did not finish, and why the launcher gave up, if it did.
    """
    waiting = _not_done(jobs, composer, chosen_by)
    if not waiting:
        return [], ""
    work = partial(
        _run_job, count=len(waiting), shares_fits=shares_fits, chosen_by=chosen_by, datasets={}
    )
    lines = [_launch_overrides(cfg) for cfg in waiting.values()]
    try:
        with launching(sweep, composer, context, work) as launcher:
            returns = launcher.launch(lines, initial_job_idx=0)
    except (UserError, OSError):
        raise
    except Exception as error:  # The jobs record their own errors, so this is the launcher's.
        cause = " ".join(str(error).split())[:400]
        return _unfinished(waiting), f"The launcher stopped ({type(error).__name__}: {cause})."
    for (folder, cfg), failure in zip(waiting.items(), map(error_of, returns), strict=True):
        if failure and not isinstance(failure, JobFailed):  # Its worker died.
            _record_failure(failure, cfg, folder)
    return _unfinished(waiting), ""


def _not_done(
    jobs: Mapping[Path, DictConfig], composer: Composer, chosen_by: Trials | None
) -> dict[Path, DictConfig]:
    waiting = {}
    datasets: dict[str, Universe] = {}
    for folder, cfg in jobs.items():
        job = Job(cfg, composer, in_grid=True, chosen_by=chosen_by, datasets=datasets)
        if not _is_done(job, folder):
            waiting[folder] = cfg
    return waiting


def _is_done(job: Job, folder: Path) -> bool:
    # A job that cannot be built here is launched. It may have a GPU there, or else it records why.
    with suppress(Exception), env_override(job.cfg.hydra.job.env_set):
        run = job.done_in(folder)
        if run:
            (folder / records.STATUS).unlink(missing_ok=True)
            notice(f"{_name(job.cfg)}: {_outcome(run, was_done=True)}")
            return True
    return False


def _launch_overrides(cfg: DictConfig) -> list[str]:
    # A job's number changes when others are left out, and its folder must not.
    return [*task_overrides(cfg), f"hydra.sweep.subdir={in_quotes(str(cfg.hydra.sweep.subdir))}"]


def _run_job(
    job: Job,
    folder: Path,
    count: int,
    shares_fits: bool,
    chosen_by: Trials | None,
    datasets: dict[str, Universe],
) -> None:
    """What a launcher's worker does for one of `count` jobs. `datasets` are those it has read."""
    heading = f"[{job.cfg.hydra.job.num + 1}/{count}] {_name(job.cfg)}"
    _write_status(folder, job.cfg, "stopped")
    (folder / TRACEBACK).unlink(missing_ok=True)
    try:
        job = replace(
            job, in_grid=True, shares_fits=shares_fits, chosen_by=chosen_by, datasets=datasets
        )
        run, was_done = job.ensure(folder)
        (folder / records.STATUS).unlink(missing_ok=True)
        notice(f"{heading}: {_outcome(run, was_done)}")
    except (Exception, SystemExit) as error:
        cause = _record_failure(error, job.cfg, folder)
        notice(f"{heading}: FAILED: {cause}")
        raise JobFailed(cause) from error
    finally:
        _forget_oldest(datasets)


def _forget_oldest(datasets: dict[str, Universe]) -> None:
    """Keep the one that was read last, and as many before it as hold `MOST_KEPT` samples."""
    earlier = list(datasets)[:-1]
    while sum(len(datasets[source].sample_days) for source in earlier) > MOST_KEPT:
        del datasets[earlier.pop(0)]


def _record_failure(error: BaseException, cfg: DictConfig, folder: Path) -> str:
    """Write why a job failed into its folder, and return that cause."""
    if isinstance(error, UserError):
        _write_status(folder, cfg, "failed", str(error))
        return str(error)
    cause = f"{type(error).__name__}: {error}"
    _write_status(folder, cfg, "failed", cause)
    (folder / TRACEBACK).write_text("".join(traceback.format_exception(error)), "utf-8")
    return cause


def _write_status(folder: Path, cfg: DictConfig, state: str, cause: str = "") -> None:
    status = records.Unfinished(folder.name, typed(task_overrides(cfg)), state, cause)
    records.write_json(folder / records.STATUS, asdict(status))


def _unfinished(jobs: Mapping[Path, DictConfig]) -> list[records.Unfinished]:
    folders = [folder for folder in sorted(jobs) if (folder / records.STATUS).exists()]
    _, unfinished = records.find(folders)
    return unfinished


def _name(cfg: DictConfig) -> str:
    return " ".join(f"{key}={value}" for key, value in typed(task_overrides(cfg)).items())


def _outcome(result: Result, was_done: bool) -> str:
    metric = result.target.headline
    text = f"{metric} {result.scores.model[metric]:.4g}"
    if result.lookahead:
        text = f"LOOK-AHEAD {text}"
    if was_done:
        text = f"already done; {text}"
    return text
