"""`train`: one run, from the overrides of the command line."""

from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.utils import run_job
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nextbell.api.request import Folder, Request, composer_for
from nextbell.core.errors import UserError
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
        >>> result = nextbell.train("model=lstm", "target=price", prices=frame)
        >>> result.metrics
    """
    return run_of(Request.of(overrides, composer_for(config_dir), prices, name), save)


def run_of(request: Request, save: bool) -> "Run":
    """The one run that `request` describes."""
    if request.cfg.hydra.mode == RunMode.MULTIRUN:
        raise UserError("This configuration is a sweep. Add -m (in Python, call nextbell.sweep).")
    if any(line.lstrip("+").startswith(SWEEPER) for line in request.cfg.hydra.overrides.hydra):
        raise UserError(
            "A sweeper does nothing in one run. Add -m (in Python, call nextbell.sweep)."
        )
    if (
        save
        or request.cfg.get("tracker")
        or "hydra.run.dir" in map(key_of, request.cfg.hydra.overrides.hydra)
    ):
        return _as_hydra_job(request)
    return request.job().run_alone()


def configuration(cfg: DictConfig, part: str, package: str | None, resolve: bool) -> str:
    """A configuration as YAML: its `job` part, its `hydra` part, or `all`.

    With `package`, only what stands under that key. With `resolve`, references such as `${seed}`
    are filled in.
    """
    keys = [str(key) for key in cfg if part == "all" or (key == "hydra") == (part == "hydra")]
    with as_user_errors():
        if resolve:
            for key in keys:
                if OmegaConf.is_interpolation(cfg, key):
                    cfg[key] = cfg[key]
                elif not OmegaConf.is_missing(cfg, key) and OmegaConf.is_config(cfg[key]):
                    OmegaConf.resolve(cfg[key])
        if package in (None, "_global_"):
            return OmegaConf.to_yaml(OmegaConf.masked_copy(cfg, keys))
        node = OmegaConf.select(cfg, str(package), default=cfg)
        if node is cfg:
            raise UserError(f"-p {package}: the configuration has no such key.")
        if OmegaConf.is_config(node):
            return f"# @package {package}\n{OmegaConf.to_yaml(node)}"
        return f"{shown(node)}\n"


def _run_and_save(request: Request, folder: Path) -> "Run":
    try:
        job = request.job()
        run = job.run_alone(folder)
    except KeyboardInterrupt as interrupt:
        earlier = f", and the run in {folder} is as it was" if any(folder.glob("*.json")) else ""
        interrupt.add_note(f"Nothing was saved{earlier}.")
        raise
    run.save(folder)
    job.track(run, folder)
    return replace(run, folder=folder)


def _as_hydra_job(request: Request) -> "Run":
    """Through Hydra's own runner, so that its callbacks, logging and `env_set` apply."""
    cfg, started_in = request.cfg, Path.cwd()
    with as_user_errors():
        folder = Path(cfg.hydra.run.dir).expanduser().absolute()
        context = context_of(request.composer.loader, cfg)
    cfg.hydra.run.dir = str(folder)
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]

    def task(_: DictConfig) -> "Run":
        with chdir(started_in):  # hydra.job.chdir must not move the user's relative paths.
            return _run_and_save(request, folder)

    context.callbacks.on_run_start(config=cfg, config_name=request.composer.name)
    try:
        outcome = run_job(task, cfg, "hydra.run.dir", None, context)
    finally:
        for path in new_folders:
            with suppress(OSError):  # Only a folder that stayed empty goes.
                path.rmdir()
    context.callbacks.on_run_end(config=cfg, config_name=request.composer.name, job_return=outcome)
    if error := error_of(outcome):
        raise error
    run: Run = outcome.return_value
    return run
