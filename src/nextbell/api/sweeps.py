"""`sweep`: every combination of the values given, and their leaderboard."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from nextbell import api
from nextbell.api.request import Folder, Request, composer_for
from nextbell.api.searches import SearchCommand, check_grid_size, in_sweepers_words
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.hydra_internals import combinations, context_of, error_of
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import in_quotes, key_of, quoted, typed

if TYPE_CHECKING:
    from nextbell.api.comparing import Comparison
    from nextbell.api.runs import Run

SEARCH = "nextbell.tuning.search.Search"


@dataclass(frozen=True)
class Launch:
    """What one command did in a sweep's folder.

    Attributes:
        folder: The sweep's.
        attempt: The name under which this command's failures are recorded.
        cut_short: Why the launcher gave up, if it did.
        winner: The run of the best trial, if the sweep was a search.
    """

    folder: Path
    attempt: str
    cut_short: str = ""
    winner: "Run | None" = None


def sweep(*overrides: str, config_dir: Folder | None = None) -> "Comparison | Run":
    """Run every combination of the values given, or search among them, as `nextbell train -m` does.

    A job that fails is listed in the result's `unfinished`, and the others go on. With the
    `hydra.sweep.dir` of an earlier sweep, only what is missing or out of date is run.

    Args:
        overrides: Those of the command line, such as `"model=lstm,gru"` and `"seed=0,1,2"`.
        config_dir: A folder of your own options.

    Returns:
        The comparison of all the runs in the sweep's folder, which is also saved there. With
        `hydra/sweeper=optuna` it is the winner's run, which has `tuned`, `trials` and `study`.

    Example:
        >>> nextbell.sweep("model=ridge,logistic", "seed=0,1", "hydra.sweep.dir=study").table
    """
    launched = launch(overrides, composer_for(config_dir))
    if launched.winner:
        return launched.winner
    if launched.cut_short:
        notice(f"{launched.cut_short} {to_go_on(launched.folder)}")
    comparison = api.comparing.compare([launched.folder])
    comparison.save(launched.folder)
    return comparison


def launch(overrides: Sequence[str], composer: Composer) -> Launch:
    """Run those jobs of a grid, or those trials of a search, that are not done yet."""
    cfg, attempt = composer.compose_sweep(overrides), uuid.uuid4().hex
    if "hydra.run.dir" in map(key_of, overrides):
        notice("hydra.run.dir did nothing: the folder of a sweep is hydra.sweep.dir.")
    with as_user_errors():
        folder = Path(cfg.hydra.sweep.dir).expanduser().absolute()
        cfg.hydra.sweep.dir = str(folder)
        cfg.hydra.overrides.hydra.append(quoted(f"hydra.sweep.dir={folder}"))
        context, given = context_of(composer.loader, cfg), _overrides(cfg, composer)
    try:
        if cfg.hydra.sweeper._target_ == SEARCH:
            winner = _search(cfg, composer, context, given)
            configs = [OmegaConf.create(winner.origin.config)]
            api.folders.keep_source(folder, overrides, composer, configs)
            return Launch(folder, attempt, winner=winner)
        jobs, read = _jobs(cfg, composer, given), dict[str, Any]()
        requests = {job_folder: request for request, job_folder, _ in jobs}
        api.folders.require_grid_folder(folder, requests)
        api.folders.keep_source(folder, overrides, composer, [job[0].cfg for job in jobs])
        waiting = [job[1:] for job in jobs if not api.sweep_job.is_done(job[0], job[1], read)]
        swept = [one.key_or_group for one in given if one.is_sweep_override()]
        trading = any(key.startswith(("backtest", "portfolio")) for key in swept)
        task = api.sweep_job.SweepJob(composer, Path.cwd(), attempt, len(waiting), trading)
        return Launch(folder, attempt, _launch(cfg, context, task, waiting) if waiting else "")
    except KeyboardInterrupt as interrupt:
        if folder.is_dir():
            interrupt.add_note(f"Any job that has finished is kept. {to_go_on(folder)}")
        raise


def _overrides(cfg: DictConfig, composer: Composer) -> list[Override]:
    """Those of `hydra.sweeper.params`, and then those of the command line."""
    if not cfg.hydra.sweeper._target_.endswith((".BasicSweeper", SEARCH)):
        raise UserError(
            "hydra/sweeper must be basic or optuna. Another would choose by the test score."
        )
    params = [quoted(f"{key}={value}") for key, value in (cfg.hydra.sweeper.params or {}).items()]
    lines: Any = OmegaConf.to_container(cfg.hydra.overrides.task)
    return OverridesParser.create(composer.loader).parse_overrides([*params, *lines])


def _search(
    cfg: DictConfig, composer: Composer, context: HydraContext, given: list[Override]
) -> "Run":
    command = SearchCommand.of(cfg, composer, given)
    tuned = command.tuned()
    try:
        command.check(tuned)
        return api.search_job.search(command, tuned, context)
    except UserError as error:
        raise in_sweepers_words(error) from error


def _jobs(
    cfg: DictConfig, composer: Composer, given: list[Override]
) -> list[tuple[Request, Path, list[str]]]:
    """The request, the folder and the overrides of each job of a grid."""
    if intervals := [one.input_line for one in given if one.is_interval_sweep()]:
        raise UserError(f"{intervals[0]} has no grid. To search it, add hydra/sweeper=optuna.")
    check_grid_size(given)
    jobs = []
    with as_user_errors():  # A misspelt option is refused before any job starts.
        for number, own in enumerate(composer.jobs(cfg, combinations(given))):
            overrides: Any = OmegaConf.to_container(own.hydra.overrides.task)
            own.hydra.job.id, own.hydra.job.num = str(number), number
            # A job's number changes when others are left out, and its folder must not.
            subdir = str(own.hydra.sweep.subdir)
            overrides.append(f"hydra.sweep.subdir={in_quotes(subdir)}")
            jobs.append((Request(own, composer), Path(cfg.hydra.sweep.dir, subdir), overrides))
    return jobs


def _launch(
    cfg: DictConfig,
    context: HydraContext,
    task: "api.sweep_job.SweepJob",
    jobs: list[tuple[Path, list[str]]],
) -> str:
    """Returns why the launcher gave up, or nothing."""
    try:
        with api.launchers.launching(cfg, context, task) as launcher:
            returns = launcher.launch([overrides for _, overrides in jobs], initial_job_idx=0)
    except (UserError, OSError):
        raise
    except Exception as error:  # The jobs record their own errors, so this is the launcher's.
        cause = " ".join(str(error).split())[:400]
        return f"The launcher stopped ({type(error).__name__}: {cause})."
    for (folder, overrides), failure in zip(jobs, map(error_of, returns), strict=True):
        if failure and not isinstance(failure, api.sweep_job.JobFailed):  # Its worker died.
            task.record_failure(failure, typed(overrides), folder)
    return ""


def to_go_on(folder: Path) -> str:
    """The advice on how to resume the sweep in `folder`."""
    return f"To go on, repeat the command with hydra.sweep.dir={folder}"
