"""`nextbell train OVERRIDES`: one run, or a sweep."""

import argparse

from nextbell import cli
from nextbell.api.request import composer_for
from nextbell.api.sweeps import launch
from nextbell.api.training import configuration, train
from nextbell.core.errors import UserError
from nextbell.core.progress import notice


def run(args: argparse.Namespace) -> int:
    """Returns 1 if a job of a sweep did not finish, and otherwise 0."""
    if args.resolve and not args.cfg:
        raise UserError("--resolve goes with --cfg, as in --cfg job --resolve.")
    if args.cfg:
        text = configuration(
            *args.overrides, part=args.cfg, resolve=args.resolve, config_dir=args.config_dir
        )
        print(text, end="")
        return 0
    if args.multirun or "hydra.mode=MULTIRUN" in args.overrides:
        return _sweep(args)
    result = train(*args.overrides, config_dir=args.config_dir, save=True)
    cli.terminal.show_result(result)
    print(f"\nSaved in {result.folder}")
    return 0


def _sweep(args: argparse.Namespace) -> int:
    launched = launch(args.overrides, composer_for(args.config_dir))
    if launched.winner:
        cli.terminal.show_result(launched.winner)
        print(f"\nThe trials are in {launched.folder}, and the winner's run in its folder best.")
        return 0
    unfinished = cli.report.summarise([launched.folder], launched.folder)
    if launched.cut_short:
        notice(f"Error: {launched.cut_short}")
    return int(bool(launched.cut_short) or launched.attempt in [job.attempt for job in unfinished])
