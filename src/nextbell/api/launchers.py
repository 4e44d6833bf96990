"""Where a sweep's jobs run: Hydra's launchers, and our own for this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from joblib import effective_n_jobs
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.api.job import Job
from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.own_code import find_own_code, safe_start
from nextbell.core.progress import show_log
from nextbell.core.workers import Workers
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.config.messages import as_user_errors
from nextbell.runs.store.folder import SWEEP, replacing

NumberedJob = tuple[int, Sequence[str]]  # With its overrides.
Work = Callable[[Job, Path], object]  # What a worker does for a job, in that job's folder.


class JobFailed(UserError):
    """What Hydra and its callbacks are given for a job whose failure is recorded in its folder."""


@contextmanager
def launching(
    cfg: DictConfig, composer: Composer, context: HydraContext, work: Work
) -> Iterator[Launcher]:
    """A sweep from its start to its end. Yields the chosen launcher, set up to do `work`.

    Args:
        cfg: The sweep's own configuration.
        composer: What composed it.
        context: What Hydra's launchers need.
        work: It must pickle, since a launcher may send it to another machine.
    """
    task = partial(_task, work, composer, Path.cwd())
    with ExitStack() as stack:
        if cfg.hydra.launcher._target_.startswith("nextbell."):
            # Hydra builds only the launchers that lie in its own plug-in package.
            launcher = build({"hydra.launcher": dict(cfg.hydra.launcher)}, "hydra.launcher")
            stack.enter_context(launcher).setup(
                hydra_context=context, task_function=task, config=cfg
            )
        else:
            stack.enter_context(safe_start())
            with as_user_errors():
                launcher = Plugins.instance().instantiate_launcher(context, task, cfg)
        with replacing(Path(cfg.hydra.sweep.dir), stale="") as staged:
            write_text(staged / SWEEP, OmegaConf.to_yaml(cfg))
        context.callbacks.on_multirun_start(config=cfg, config_name=cfg.hydra.job.config_name)
        yield launcher
    context.callbacks.on_multirun_end(config=cfg, config_name=cfg.hydra.job.config_name)


class LocalLauncher(Launcher, ExitStack):
    """Runs jobs in worker processes, which share the cores. A dead worker fails only its own job.

    The workers serve one launch after another, until the launcher is closed.

    Args:
        n_jobs: The number of workers. -1 is one a core, and -2 one fewer.
    """

    def __init__(self, n_jobs: int = -1) -> None:
        if n_jobs == 0:
            raise UserError("hydra.launcher.n_jobs=0 must be 1 or more, or -1 for one a core.")
        ExitStack.__init__(self)
        self.n_jobs = n_jobs
        self.workers: Workers[NumberedJob, JobReturn] | None = None

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        """Keep what each job needs."""
        self.context = hydra_context
        self.task = task_function
        self.config = config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        """Run the jobs. One whose worker died has the status FAILED, and `WorkerDied` as value."""
        if not self.workers:
            work = partial(_run, self.context, self.task, self.config, Singleton.get_state())
            count = min(effective_n_jobs(self.n_jobs), len(job_overrides))
            self.workers = self.enter_context(Workers(work, count))
        jobs = list(enumerate(job_overrides, initial_job_idx))
        return [
            self._lost(job, outcome) if isinstance(outcome, Exception) else outcome
            for job, outcome in zip(jobs, self.workers.outcomes(jobs), strict=True)
        ]

    def _lost(self, job: NumberedJob, error: Exception) -> JobReturn:
        """The job could not tell Hydra's callbacks of its end, so that is done here."""
        cfg = _config(self.context, self.config, job)
        _, overrides = job
        lost = JobReturn(overrides, cfg, status=JobStatus.FAILED)
        lost.return_value = error
        self.context.callbacks.on_job_end(config=cfg, job_return=lost)
        return lost


def _task(work: Work, composer: Composer, started_in: Path, cfg: DictConfig) -> object:
    """Do `work`, with the user's code and files to be found as where they typed the command."""
    # A launcher's worker may be a new process, and Hydra may have moved into the job's folder.
    show_log()
    find_own_code(started_in, composer.config_dir)
    with open_dict(cfg):
        cfg.hydra = HydraConfig.get()
    with chdir(started_in):
        return work(Job(cfg, composer), Path(cfg.hydra.runtime.output_dir))


def _config(context: HydraContext, sweep_cfg: DictConfig, job: NumberedJob) -> DictConfig:
    number, overrides = job
    cfg = context.config_loader.load_sweep_config(sweep_cfg, list(overrides))
    with open_dict(cfg):
        cfg.hydra.job.id = str(number)
        cfg.hydra.job.num = number
    return cfg


def _run(
    context: HydraContext, task: TaskFunction, cfg: DictConfig, state: object, job: NumberedJob
) -> JobReturn:
    setup_globals()
    Singleton.set_state(state)
    return run_job(
        task, _config(context, cfg, job), "hydra.sweep.dir", "hydra.sweep.subdir", context
    )
