"""`nextbell train OVERRIDES`: one run, or a sweep."""

import argparse
import os
import sys
import uuid
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from nextbell.cli.arguments import add_overrides
from nextbell.experiment.config import as_user_errors, conf_dir, job_folder, options, refuse_shadows


class KeepSweepConfig(Callback):
    """Hydra tells only the jobs where a sweep lands, and the summary is made in their parent."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        config.hydra.sweep.dir = str(Path(config.hydra.sweep.dir).absolute())
        HydraConfig.instance().set_config(config)


def configure(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="show the configuration and stop"
    )
    parser.add_argument("--resolve", action="store_true", help="with --cfg, fill in references")
    groups = sorted(
        one.name
        for one in conf_dir().iterdir()
        if one.is_dir() and one.name not in ("hydra", "parts")
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "groups:\n" + "\n".join(f"  {one}: {', '.join(options(one))}" for one in groups)


def run(args: argparse.Namespace) -> int:
    flags = ["--multirun"] * args.multirun + ["--resolve"] * args.resolve
    flags += ["--cfg", args.cfg] if args.cfg else []
    attempt = launch(flags, args.overrides, args.config_dir)
    if not HydraConfig.initialized():
        return 0

    from nextbell.cli.report import summarise

    folder = Path(HydraConfig.get().sweep.dir)
    return int(any(job.attempt == attempt for job in summarise([folder], folder)))


def launch(flags: list[str], overrides: list[str], config_dir: Path | None = None) -> str:
    """Hand the jobs to Hydra. Returns the name under which their failures are recorded."""
    if config_dir:
        refuse_shadows(config_dir)
        flags = [*flags, "--config-dir", str(config_dir)]
    attempt, started_in = uuid.uuid4().hex, Path.cwd()

    def task(cfg: DictConfig) -> None:
        from nextbell.cli.job import run_job

        run_job(cfg, attempt, started_in)

    HydraConfig.instance().cfg = None
    OmegaConf.register_new_resolver("job_folder", job_folder, replace=True)
    # Hydra reads its arguments from sys.argv, and prints its own errors unless told to raise them.
    with (
        patch.object(sys, "argv", ["nextbell", *flags, *overrides]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        as_user_errors(),
    ):
        hydra.main(str(conf_dir()), "config", version_base="1.3")(task)()
    return attempt
