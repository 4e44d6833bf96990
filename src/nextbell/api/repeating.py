"""What it takes to repeat a run: keeping it in the run's folder, and starting from it."""

import hashlib
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from nextbell.core.class_names import with_keys, with_paths
from nextbell.core.config_tree import scalars
from nextbell.core.errors import UserError
from nextbell.core.source_code import users_files
from nextbell.experiment.config.compose import Composer, Primary, conf_dir
from nextbell.experiment.config.hydra_internals import combinations
from nextbell.experiment.config.messages import as_user_errors
from nextbell.experiment.config.overrides import key_of, quoted
from nextbell.experiment.config.settings import unresolved
from nextbell.experiment.config.tuned import KEPT, as_kept, folders_of
from nextbell.tuning.keys import spelt

SOURCE = "source"  # The folder of the user's own files, in a run's or a sweep's.
COMMAND = f"{SOURCE}/command.txt"


def own_files(configs: Collection[DictConfig], composer: Composer) -> dict[str, bytes]:
    """The user's options, and the code and the winners that these configurations name, by path."""
    files: dict[str, Path] = {}
    if composer.config_dir:
        for path in composer.own_options():
            files[path.relative_to(composer.config_dir).as_posix()] = path
    classes = {
        str(value)
        for cfg in configs
        for key, value in scalars(unresolved(cfg))
        if key.endswith("._target_")
    }
    for package in {name.partition(".")[0] for name in classes}:
        files |= users_files(package)
    if composer.primary and not composer.primary.of_a_run:
        files[composer.primary.file.name] = composer.primary.file
    stored = {f"{SOURCE}/{name}": path.read_bytes() for name, path in sorted(files.items())}
    for folder in {
        folder for cfg in configs for folder in folders_of(unresolved(cfg).get("tuned"))
    }:
        stored[f"{_copy_of(folder)}/{KEPT}"] = as_kept(composer.loader.winners([folder]))
    return stored


def command(overrides: Sequence[str], composer: Composer, sweep: bool = False) -> bytes:
    """The line that repeats a run or a sweep, when it is typed in that one's folder."""
    words = ["nextbell", "train"]
    if sweep:
        words.append("-m")
    words += ["--config-dir", SOURCE]
    primary = composer.primary
    if primary:
        if primary.of_a_run and not sweep:
            return b"nextbell train --config-path .hydra --config-name config\n"
        folder = str(primary.file.parent) if primary.of_a_run else SOURCE
        words += ["--config-path", folder, "--config-name", primary.file.stem]
    kept = [line for line in overrides if key_of(line) not in ("hydra.run.dir", "hydra.sweep.dir")]
    return f"{shlex.join([*words, *map(_with_copied_winners, kept)])}\n".encode()


def _copy_of(tuned: str) -> str:
    """Where a run keeps the winners of the folder `tuned`, so that it repeats without that one."""
    return f"{SOURCE}/tuned/{hashlib.sha256(tuned.encode(errors='replace')).hexdigest()[:8]}"


def _with_copied_winners(line: str) -> str:
    """An override as it is, or for `tuned` with each folder's copy in that folder's place."""
    if not line.startswith("tuned="):
        return line
    parser = OverridesParser.create()
    values = []
    for (one,) in combinations(parser.parse_overrides([quoted(line)])):
        value = parser.parse_override(one).value()
        copies = [_copy_of(folder) for folder in folders_of(value)]
        values.append(str(spelt(copies if len(copies) > 1 else next(iter(copies), None))))
    return f"tuned={','.join(values)}"


def primary_of(folder: Path | None, name: str | None) -> Primary | None:
    """The configuration that `--config-path` and `--config-name` name, if either is given.

    One that a run has stored is whole, and the code that was kept with it is found first. Any other
    is laid over the built-in one.
    """
    stem = (name or "config").removesuffix(".yaml")
    if not folder and stem == "config":
        return None
    file = (folder or Path()).expanduser().absolute() / f"{stem}.yaml"
    if not file.is_file():
        raise UserError(f"{file} does not exist. Check --config-path and --config-name.")
    with as_user_errors():
        content: Any = OmegaConf.to_container(OmegaConf.load(file))
    if not isinstance(content, dict):
        raise UserError(f"{file} must hold keys and their values, such as `window: 30`.")
    if file.parent.name != ".hydra":
        own = [line for line in content.get("defaults", []) if line != "config"]
        place = [] if "_self_" in own else ["_self_"]
        return Primary(file, content | {"defaults": ["config", *place, *own]})
    return _stored_primary(file, content)


def _stored_primary(file: Path, content: dict[str, Any]) -> Primary:
    """A run's `.hydra/config.yaml`, with today's settings of Hydra itself."""
    source = file.parents[1] / SOURCE
    if source.is_dir():
        sys.path.insert(0, str(source))
    shipped: Any = OmegaConf.to_container(OmegaConf.load(conf_dir() / "config.yaml"))
    logging = [line for line in shipped["defaults"] if "hydra/" in str(line)]
    stored = {"portfolio": {}} | with_paths(with_keys(content))  # Classes may have moved since.
    stored["tuned"] = None  # It holds the winning values already.
    return Primary(file, stored | {"defaults": ["_self_", *logging], "hydra": shipped["hydra"]})
