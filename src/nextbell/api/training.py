"""`train`: one run, from the overrides of the command line."""

from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.utils import run_job
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nextbell import api
from nextbell.api.job import Folder, Job, composer_for
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.config.checks import shown
from nextbell.experiment.config.hydra_internals import context_of, error_of
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of

if TYPE_CHECKING:
    import pandas as pd

    from nextbell.api.runs import Run

SWEEPER = ("hydra/sweeper", "hydra.sweeper.")


def train(
    *overrides: str,
    prices: "pd.DataFrame | pd.Series | None" = None,
    name: str | None = None,
    config_dir: Folder | None = None,
    save: bool = False,
) -> "Run":
    """Test one configuration by walking forward, and fit it on all the data for live forecasts.

    Args:
        overrides: Any override of `nextbell train`, such as `"model=lstm"`.
        prices: A table to use in place of a dataset, read by the same rules as a price file. One
            with several tickers is a universe. `dataset.calendar`, `.start` and `.end` apply.
        name: What reports call `prices`. The default is their ticker, if the table gives it.
        config_dir: A folder of your own options.
        save: Write the run's folder under `outputs/`, as the command line does. An override of
            `hydra.run.dir`, or a tracker, implies it. Otherwise nothing is written until you call
            the result's `save`.

    Raises:
        UserError: For a mistake in the overrides or the data.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> result = nextbell.train("model=logistic", *inputs, prices=prices)
        >>> len(result.predictions)
        99
    """
    return run_alone(Job.of(overrides, composer_for(config_dir), prices, name), save)


def run_alone(job: Job, save: bool) -> "Run":
    """Run a command's one job. It is saved if `save`, a tracker or `hydra.run.dir` asks for it."""
    hydra_keys = [key_of(line) for line in job.cfg.hydra.overrides.hydra]
    if job.cfg.hydra.mode == RunMode.MULTIRUN:
        raise UserError("This configuration is a sweep. Add -m (in Python, call nextbell.sweep).")
    if any(key.startswith(SWEEPER) for key in hydra_keys):
        raise UserError(
            "A sweeper does nothing in one run. Add -m (in Python, call nextbell.sweep)."
        )
    if save or job.cfg.get("tracker") or "hydra.run.dir" in hydra_keys:
        return _as_hydra_job(job)
    return _run(job)


def configuration(cfg: DictConfig, part: str, package: str | None, resolve: bool) -> str:
    """A configuration as YAML: its `job` part, its `hydra` part, or `all`.

    With `package`, only what stands under that key. With `resolve`, references such as `${seed}`
    are filled in.
    """
    keys = [str(key) for key in cfg if part == "all" or (key == "hydra") == (part == "hydra")]
    with as_user_errors():
        if resolve:
            for key in keys:
                _resolve(cfg, key)
        if package in (None, "_global_"):
            return OmegaConf.to_yaml(OmegaConf.masked_copy(cfg, keys))
        node = OmegaConf.select(cfg, str(package), default=cfg)
        if node is cfg:
            raise UserError(f"-p {package}: the configuration has no such key.")
        if OmegaConf.is_config(node):
            return f"# @package {package}\n{OmegaConf.to_yaml(node)}"
        return f"{shown(node)}\n"


def _resolve(cfg: DictConfig, key: str) -> None:
    if OmegaConf.is_interpolation(cfg, key):
        cfg[key] = cfg[key]
    elif not OmegaConf.is_missing(cfg, key) and OmegaConf.is_config(cfg[key]):
        OmegaConf.resolve(cfg[key])


def _run(job: Job, folder: Path | None = None) -> "Run":
    """The job's run. A `folder` that it could not be saved in is refused before any training."""
    job.prepare()
    if folder:
        api.folders.require_run_folder(folder, job)
    if job.setup.lookahead:
        notice(f"Running with lookahead=[{','.join(job.setup.lookahead)}].")
    return job.run()


def _run_and_save(job: Job, folder: Path) -> "Run":
    try:
        run = _run(job, folder)
    except KeyboardInterrupt as interrupt:
        if any(folder.glob("*.json")):
            interrupt.add_note(f"Nothing was saved, and the run in {folder} is as it was.")
        else:
            interrupt.add_note("Nothing was saved.")
        raise
    run.save(folder)
    job.track(run, folder)
    return replace(run, folder=folder)


def _as_hydra_job(job: Job) -> "Run":
    """Through Hydra's own runner, so that its callbacks, logging and `env_set` apply."""
    cfg = job.cfg
    started_in = Path.cwd()
    with as_user_errors():
        folder = Path(cfg.hydra.run.dir).expanduser().absolute()
        context = context_of(job.composer.loader, cfg)
    cfg.hydra.run.dir = str(folder)
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]

    def task(_: DictConfig) -> "Run":
        with chdir(started_in):  # hydra.job.chdir must not move the user's relative paths.
            return _run_and_save(job, folder)

    context.callbacks.on_run_start(config=cfg, config_name=job.composer.name)
    try:
        outcome = run_job(task, cfg, "hydra.run.dir", None, context)
    finally:
        for path in new_folders:
            with suppress(OSError):  # Only a folder that stayed empty goes.
                path.rmdir()
    context.callbacks.on_run_end(config=cfg, config_name=job.composer.name, job_return=outcome)
    error = error_of(outcome)
    if error:
        raise error
    run: Run = outcome.return_value
    return run
