"""`sweep`: every combination of the values given, and their leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext
from omegaconf import DictConfig

from nextbell import api
from nextbell.api.job import Folder, composer_for
from nextbell.api.searches import SearchCommand, check_grid_size, in_sweepers_words
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.config.compose import Composer, task_overrides
from nextbell.experiment.config.hydra_internals import combinations, context_of
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of, quoted

if TYPE_CHECKING:
    from nextbell.api.comparing import Comparison
    from nextbell.api.runs import Run
    from nextbell.runs.store.records import Unfinished
    from nextbell.tuning.trials import Trials

SEARCH = "nextbell.tuning.search.Search"


@dataclass(frozen=True)
class SweepResult:
    """What one command did in a sweep's folder.

    Attributes:
        folder: The sweep's. For a search it is `best/`, which holds what was tested.
        failed: The jobs of a grid that it launched, and that did not finish.
        cut_short: Why the launcher gave up, if it did.
        winner: The run of the best trial, if the sweep was a search on one dataset and seed.
        trials: The record of the search, if it was one.
        next_command: The command that runs a search's winner.
    """

    folder: Path
    failed: Sequence["Unfinished"] = ()
    cut_short: str = ""
    winner: "Run | None" = None
    trials: "Trials | None" = None
    next_command: str = ""

    @property
    def resumed_in(self) -> Path:
        """The `hydra.sweep.dir` of the command."""
        return self.folder.parent if self.trials else self.folder


def sweep(*overrides: str, config_dir: Folder | None = None) -> "Comparison | Run":
    """Run every combination of the values given, or search among them, as `nextbell train -m` does.

    A job that fails is listed in the result's `unfinished`, and the others go on. With the
    `hydra.sweep.dir` of an earlier sweep, only what is missing or out of date is run.

    Args:
        overrides: Those of the command line, such as `"model=lstm,gru"` and `"seed=0,1,2"`.
        config_dir: A folder of your own options.

    Returns:
        The comparison of all the runs in the sweep's folder, which is also saved there. With
        `hydra/sweeper=optuna` it is the winner's run, which has `tuned`, `trials` and `study`;
        or, for several datasets or seeds, the comparison of the winner's runs.

    Example:
        >>> data = "dataset=planted", "dataset.rows=400", "split=holdout"
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> comparison = nextbell.sweep(*data, *inputs, "model=ridge,logistic")
        >>> sorted(comparison.table["model"])
        ['logistic', 'ridge']
    """
    launched = launch(overrides, composer_for(config_dir))
    if launched.winner:
        return launched.winner
    if launched.cut_short:
        notice(f"{launched.cut_short} {to_go_on(launched.resumed_in)}")
    comparison = api.comparing.compare([launched.folder])
    comparison.save(launched.folder)
    return comparison


def launch(overrides: Sequence[str], composer: Composer) -> SweepResult:
    """Run those jobs of a grid, or those trials of a search, that are not done yet."""
    cfg = composer.compose_sweep(overrides)
    if "hydra.run.dir" in map(key_of, overrides):
        notice("hydra.run.dir did nothing: the folder of a sweep is hydra.sweep.dir.")
    with as_user_errors():
        folder = Path(cfg.hydra.sweep.dir).expanduser().absolute()
        move_sweep(cfg, folder)
        context = context_of(composer.loader, cfg)
        given = _overrides(cfg, composer)
    try:
        if cfg.hydra.sweeper._target_ == SEARCH:
            command = SearchCommand.of(cfg, composer, given)
            as_tuners = command.as_tuners()
            searched = _search(command, as_tuners, context)
            api.folders.keep_source(folder, overrides, composer, as_tuners)
            return searched
        jobs = _grid(cfg, composer, given)
        api.folders.require_grid_folder(folder, jobs, composer)
        api.folders.keep_source(folder, overrides, composer, jobs.values())
        swept = [one.key_or_group for one in given if one.is_sweep_override()]
        shares_fits = any(key.startswith(("backtest", "portfolio")) for key in swept)
        failed, cut_short = api.grid.run_jobs(jobs, cfg, composer, context, shares_fits)
        return SweepResult(folder, failed, cut_short)
    except KeyboardInterrupt as interrupt:
        if folder.is_dir():
            interrupt.add_note(f"Any job that has finished is kept. {to_go_on(folder)}")
        raise


def move_sweep(cfg: DictConfig, folder: Path) -> None:
    """Make `folder` that of the sweep with this configuration, and of each job composed from it."""
    cfg.hydra.sweep.dir = str(folder)
    cfg.hydra.overrides.hydra.append(quoted(f"hydra.sweep.dir={folder}"))


def to_go_on(folder: Path) -> str:
    """The advice on how to resume the sweep in `folder`."""
    return f"To go on, repeat the command with hydra.sweep.dir={folder}"


def _overrides(cfg: DictConfig, composer: Composer) -> list[Override]:
    """Those of `hydra.sweeper.params`, and then those of the command line."""
    if not cfg.hydra.sweeper._target_.endswith((".BasicSweeper", SEARCH)):
        raise UserError(
            "hydra/sweeper must be basic or optuna. Another would choose by the test score."
        )
    params = [quoted(f"{key}={value}") for key, value in (cfg.hydra.sweeper.params or {}).items()]
    return OverridesParser.create(composer.loader).parse_overrides([*params, *task_overrides(cfg)])


def _search(
    command: SearchCommand, as_tuners: list[DictConfig], context: HydraContext
) -> SweepResult:
    try:
        command.check(as_tuners)
        return api.trials.run_search(command, as_tuners, context)
    except UserError as error:
        raise in_sweepers_words(error) from error


def _grid(cfg: DictConfig, composer: Composer, given: list[Override]) -> dict[Path, DictConfig]:
    """The configuration of each job of a grid, by its folder."""
    intervals = [one.input_line for one in given if one.is_interval_sweep()]
    if intervals:
        raise UserError(f"{intervals[0]} has no grid. To search it, add hydra/sweeper=optuna.")
    check_grid_size(given)
    jobs = {}
    with as_user_errors():  # A misspelt option is refused before any job starts.
        for number, job in enumerate(composer.jobs(cfg, combinations(given))):
            job.hydra.job.id = str(number)
            job.hydra.job.num = number
            jobs[Path(cfg.hydra.sweep.dir, str(job.hydra.sweep.subdir))] = job
    return jobs
