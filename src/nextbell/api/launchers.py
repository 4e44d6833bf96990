"""Where a sweep's jobs run."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from joblib import effective_n_jobs
from omegaconf import DictConfig, OmegaConf, open_dict

from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.own_code import safe_start
from nextbell.core.workers import Workers
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.config.messages import as_user_errors
from nextbell.runs.store.folder import SWEEP, replacing

NumberedJob = tuple[int, Sequence[str]]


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
        self.context, self.task, self.config = hydra_context, task_function, config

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
        lost = JobReturn(job[1], cfg, status=JobStatus.FAILED)
        lost.return_value = error
        self.context.callbacks.on_job_end(config=cfg, job_return=lost)
        return lost


@contextmanager
def launching(cfg: DictConfig, context: HydraContext, task: TaskFunction) -> Iterator[Launcher]:
    """A sweep from its start to its end. Yields the chosen launcher, set up to run `task`."""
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


def _config(context: HydraContext, sweep_cfg: DictConfig, job: NumberedJob) -> DictConfig:
    cfg = context.config_loader.load_sweep_config(sweep_cfg, list(job[1]))
    with open_dict(cfg):
        cfg.hydra.job.id, cfg.hydra.job.num = str(job[0]), job[0]
    return cfg


def _run(
    context: HydraContext, task: TaskFunction, cfg: DictConfig, state: object, job: NumberedJob
) -> JobReturn:
    setup_globals()
    Singleton.set_state(state)
    return run_job(
        task, _config(context, cfg, job), "hydra.sweep.dir", "hydra.sweep.subdir", context
    )
