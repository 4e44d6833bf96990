"""What a run and a sweep will write, for the guard in `store.folder` to check before they work."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from nextbell.api import repeating
from nextbell.api.request import Request
from nextbell.core.config_tree import scalars
from nextbell.experiment.config.compose import Composer, Config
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


def inputs_of(config: Any) -> list[str]:
    """Each text in a configuration, and so every file that it names."""
    return [value for _, value in scalars(config) if isinstance(value, str)]


def require_run_folder(
    folder: Path, request: Request, config: Config, option: str = "hydra.run.dir"
) -> None:
    """Refuse a folder that the run of `request`, whose values are `config`, cannot be saved in."""
    names = [*EVERY_RUN, *request.stored_files()]
    if "space" in config["tuner"]:
        names += SEARCH_FILES
    if not config["target"]["_target_"].startswith("nextbell."):
        names.append(LOSSES)
    require_free(folder, names, option, inputs_of(config))


def require_sweep_folder(folder: Path, names: Collection[str], requests: Sequence[Request]) -> None:
    """Refuse a folder that cannot take a sweep's own files, and those of `names` at its end."""
    configs = [request.cfg for request in requests]
    source = repeating.own_files(configs, requests[0].composer)
    inputs = {text for cfg in configs for text in inputs_of(OmegaConf.to_container(cfg))}
    require_free(folder, [SWEEP, repeating.COMMAND, *source, *names], SWEEP_DIR, inputs)


def require_grid_folder(folder: Path, jobs: Mapping[Path, Request]) -> None:
    """Refuse a folder that cannot take a grid's leaderboard, or the status of each of its `jobs`.

    A job checks the files of its run itself, so that the others go on if it is refused.
    """
    require_sweep_folder(folder, LEADERBOARD_FILES, list(jobs.values()))
    for job_folder in filter(Path.exists, jobs):
        require_free(job_folder, [STATUS, "traceback.txt"], SWEEP_DIR)


def keep_source(
    folder: Path, overrides: Sequence[str], composer: Composer, configs: list[DictConfig]
) -> None:
    """Keep the user's files in the sweep's folder, and each command that has added to it."""
    line = repeating.command(overrides, composer, sweep=True)
    files = repeating.own_files(configs, composer)
    with replacing(folder, stale="") as staged:
        path = folder / repeating.COMMAND
        earlier = path.read_bytes() if path.exists() else b""
        files[repeating.COMMAND] = earlier if line in earlier else earlier + line
        for name, content in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
