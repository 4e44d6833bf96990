"""A job: one run, from its configuration to its folder.

A command's single run, each run of a grid and a search's winner are all one `Job`. A mistake in an
override must be refused at once, so this module imports the slow ones only where it needs them.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from omegaconf import DictConfig, OmegaConf

from nextbell import api
from nextbell.api import repeating
from nextbell.core.errors import UserError
from nextbell.core.findings import Code, Finding, Severity
from nextbell.core.own_code import find_own_code
from nextbell.experiment.config.compose import Composer, Config, settle, task_overrides
from nextbell.experiment.config.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from nextbell.api.runs import Run
    from nextbell.data.universe import Universe
    from nextbell.experiment.result import Origin
    from nextbell.experiment.setup import Setup
    from nextbell.experiment.trackers import Wandb
    from nextbell.tuning.trials import Trials

Folder = str | PathLike[str]

SMOKE = Finding(
    "budget=smoke: every stage ran at a tiny size, to see that the configuration works. "
    "The scores mean nothing.",
    Code.SMOKE_TEST,
    Severity.VOID,
)


@dataclass(frozen=True, eq=False)
class Job:
    """One run that is asked for.

    It is prepared in steps, each slower than the last, and each on its first use: `config` checks
    the values, `setup` reads the data and builds the stages, and `origin` fingerprints them. Then
    `run` gives the result, or `ensure` makes sure that a folder holds it.

    Attributes:
        cfg: The configuration as Hydra composed it, with Hydra's own node.
        composer: What composed it.
        prices: A table that takes the place of the dataset's source.
        in_grid: Whether it is one run of many, which gets a page or a bundle only if asked.
        shares_fits: Whether it fits the model once for all jobs that differ only in how they trade.
        chosen_by: The search whose winner it is.
        datasets: Those that other jobs have read already. This one's is added.
    """

    cfg: DictConfig
    composer: Composer
    prices: "pd.DataFrame | None" = None
    in_grid: bool = False
    shares_fits: bool = False
    chosen_by: "Trials | None" = None
    datasets: "dict[str, Universe] | None" = None

    @classmethod
    def of(
        cls,
        overrides: Sequence[str],
        composer: Composer,
        prices: "pd.DataFrame | pd.Series | None" = None,
        name: str | None = None,
    ) -> Self:
        """Compose `overrides`, with the dataset that reads `prices` if they are given."""
        if name and prices is None:
            raise UserError("name= goes with prices=. For a dataset, set dataset.name.")
        if prices is None:
            return cls(composer.compose(overrides), composer)
        frame = api.frames.as_frame(prices)
        overrides = api.frames.dataset_overrides(frame, overrides, name)
        return cls(composer.compose(overrides), composer, frame)

    @cached_property
    def config(self) -> Config:
        """The configuration as plain, checked values."""
        self.composer.complete(self.cfg)  # A sweep's job was composed by Hydra alone.
        return settle(self.cfg)

    @cached_property
    def setup(self) -> "Setup":
        """The data and the stages."""
        config = self.config
        datasets = {} if self.datasets is None else self.datasets
        source = json.dumps([config["dataset"], config["issued"], config["data_dir"]], default=str)
        if source not in datasets:
            datasets[source] = api.frames.universe_of(config, self.prices)
        universe = api.frames.with_benchmark(datasets[source], config, self.prices)

        from nextbell.experiment.config.build import build_setup, refuse_seen_dates

        setup = build_setup(config, universe)
        refuse_seen_dates(setup, Settings.of(self.cfg).tuned_through)
        return setup

    @cached_property
    def origin(self) -> "Origin":
        """What identifies the run. Its `job` changes with the values, the data and the code."""
        setup = self.setup
        return api.runs.origin_from(self.cfg, self.config, setup)

    @cached_property
    def tracker(self) -> "Wandb | None":
        """Where the result is logged, besides its folder."""
        from nextbell.experiment.config.instantiate import build

        tracker: Wandb | None = build(self.config, "tracker")
        return tracker

    def prepare(self) -> None:
        """Build all that the run needs, so that a mistake is refused before any training."""
        _ = self.setup, self.tracker

    def run(self, outputs: Collection[str] = ()) -> "Run":
        """Test the forecaster, and fit it on all the data if a bundle is wanted. Nothing is saved.

        Args:
            outputs: Which of `report` and `bundle` to make even if the configuration wants none.
        """
        self.prepare()
        with_bundle = self.wants("bundle") or "bundle" in outputs
        shared = self.setup.forecaster.cache if self.shares_fits else None
        run = api.runs.tested(self.setup, self.origin, with_bundle, self.config["workers"], shared)
        if self.origin.choices.get("budget") == "smoke":
            run = replace(run, warnings=(SMOKE, *run.warnings))
        return self._as_saved(run, outputs)

    def ensure(self, folder: Path) -> tuple["Run", bool]:
        """Make sure that `folder`, within a sweep's, holds this job's run.

        A folder that had a bundle or a page gets one again.

        Returns:
            The run, and whether it was there already.
        """
        run = self.done_in(folder)
        if run:
            return run, True
        self.prepare()
        api.folders.require_run_folder(folder, self, api.folders.SWEEP_DIR)
        run = self.run(api.runs.outputs_in(folder))
        run.save(folder)
        self.track(run, folder, self._sweep_name)
        return replace(run, folder=folder), False

    def done_in(self, folder: Path) -> "Run | None":
        """The run in `folder`, if it is this job's. It gets any page or record that it lacks."""
        earlier = api.runs.finished_in(folder)
        if not earlier or earlier.origin.job != self.origin.job:
            return None
        outputs = api.runs.outputs_in(folder)
        if self.wants("bundle") and "bundle" not in outputs and not earlier.lookahead:
            return None  # Only a run that is made again can give a bundle.
        run = self._as_saved(replace(earlier, origin=self.origin), outputs)
        lacks_page = run.with_page and "report" not in outputs
        if lacks_page or (run.origin, run.searches) != (earlier.origin, earlier.searches):
            run.update(folder)
        if self.tracker and not self.tracker.has(run, folder):
            self.track(run, folder, self._sweep_name)
        return replace(run, folder=folder)

    def wants(self, output: str) -> bool:
        """Whether the configuration asks for the output `report` or `bundle`."""
        if self.config[output] == "auto":
            return not self.in_grid
        return bool(self.config[output])

    def track(self, run: "Run", folder: Path, group: str | None = None) -> None:
        """Log a saved run with the tracker, if there is one."""
        if self.tracker:
            self.tracker.log(run, run.figures(), folder, group)

    @cached_property
    def stored_files(self) -> dict[str, bytes]:
        """Hydra's files, the user's own and the command, by their paths within a run's folder."""
        own = [str(key) for key in self.cfg if key != "hydra"]
        nodes = {
            "config": OmegaConf.masked_copy(self.cfg, own),
            "hydra": OmegaConf.masked_copy(self.cfg, ["hydra"]),
            "overrides": self.cfg.hydra.overrides.task,
        }
        files = {f".hydra/{k}.yaml": OmegaConf.to_yaml(node).encode() for k, node in nodes.items()}
        if self.prices is None:  # A table cannot be named on the command line.
            files[repeating.COMMAND] = repeating.command(task_overrides(self.cfg), self.composer)
        return files | repeating.own_files([self.cfg], self.composer)

    def _as_saved(self, run: "Run", outputs: Collection[str]) -> "Run":
        if self.chosen_by:
            run = run.with_search(self.chosen_by)
        with_page = self.wants("report") or "report" in outputs
        return replace(run, extra_files=self.stored_files, with_page=with_page)

    @property
    def _sweep_name(self) -> str:
        return Path(self.cfg.hydra.sweep.dir).name

    def __getstate__(self) -> dict[str, Any]:
        # A worker in a new process reads the data itself.
        return {field.name: getattr(self, field.name) for field in fields(self)}


def composer_for(
    config_dir: Folder | None = None, config_path: Path | None = None, name: str | None = None
) -> Composer:
    """The composer of one command. From now on, the user's own code can be named.

    Args:
        config_dir: `--config-dir`, a folder of the user's own options.
        config_path: `--config-path`, the folder of a primary configuration.
        name: `--config-name`, its name. Without `config_path` it is looked for in `config_dir`.
    """
    folder = Path(config_dir).expanduser() if config_dir else None
    primary = repeating.primary_of(config_path or (folder if name else None), name)
    if primary and not primary.of_a_run:
        folder = folder or config_path
    find_own_code(Path.cwd(), folder)
    return Composer(folder, primary)
