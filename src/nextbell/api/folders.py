"""What a run and a sweep will write, for the guard in `store.folder` to check before they work."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from nextbell.api import repeating
from nextbell.api.job import Job
from nextbell.core.config_tree import scalars
from nextbell.experiment.config.compose import Composer
from nextbell.runs.store.folder import (
    EVERY_RUN,
    LEADERBOARD_FILES,
    SEARCH_FILES,
    SWEEP,
    replacing,
    require_free,
)
from nextbell.runs.store.records import LOSSES, STATUS

SWEEP_DIR = "hydra.sweep.dir"
TRACEBACK = "traceback.txt"  # Of a grid's job that failed by no mistake of the user's.


def inputs_of(config: Any) -> list[str]:
    """Each text in a configuration, and so every file that it names."""
    return [value for _, value in scalars(config) if isinstance(value, str)]


def require_run_folder(folder: Path, job: Job, option: str = "hydra.run.dir") -> None:
    """Refuse a folder that the job's run cannot be saved in. The key `option` chooses another."""
    config = job.config
    names = [*EVERY_RUN, *job.stored_files]
    if "space" in config["tuner"]:
        names += SEARCH_FILES
    if not config["target"]["_target_"].startswith("nextbell."):
        names.append(LOSSES)
    require_free(folder, names, option, inputs_of(config))


def require_sweep_folder(
    folder: Path, names: Collection[str], configs: Collection[DictConfig], composer: Composer
) -> None:
    """Refuse a folder that cannot take a sweep's own files, and those of `names` at its end."""
    source = repeating.own_files(configs, composer)
    inputs = {text for cfg in configs for text in inputs_of(OmegaConf.to_container(cfg))}
    require_free(folder, [SWEEP, repeating.COMMAND, *source, *names], SWEEP_DIR, inputs)


def require_grid_folder(folder: Path, jobs: Mapping[Path, DictConfig], composer: Composer) -> None:
    """Refuse a folder that cannot take a grid's leaderboard, or the status of each of its `jobs`.

    A job checks the files of its run itself, so that the others go on if it is refused.
    """
    require_sweep_folder(folder, LEADERBOARD_FILES, jobs.values(), composer)
    for job_folder in filter(Path.exists, jobs):
        require_free(job_folder, [STATUS, TRACEBACK], SWEEP_DIR)


def keep_source(
    folder: Path, overrides: Sequence[str], composer: Composer, configs: Collection[DictConfig]
) -> None:
    """Keep the user's files in the sweep's folder, and each command that has added to it."""
    line = repeating.command(overrides, composer, sweep=True)
    files = repeating.own_files(configs, composer)
    with replacing(folder, stale="") as staged:
        path = folder / repeating.COMMAND
        earlier = path.read_bytes() if path.exists() else b""
        files[repeating.COMMAND] = earlier
        if line not in earlier:
            files[repeating.COMMAND] += line
        for name, content in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
