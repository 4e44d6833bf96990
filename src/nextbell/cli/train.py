"""`nextbell train OVERRIDES`: one run, or a sweep."""

import argparse

from nextbell import cli
from nextbell.api.job import Job, composer_for
from nextbell.api.sweeps import launch, to_go_on
from nextbell.api.training import configuration, run_alone
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.config.compose import Composer
from nextbell.experiment.config.hydra_internals import show_info
from nextbell.experiment.config.overrides import quoted


def run(args: argparse.Namespace) -> int:
    """Returns 1 if a job of a sweep did not finish, and otherwise 0."""
    if args.shell_completion:
        print(cli.completion.answer(args.overrides))
        return 0
    if (args.resolve or args.package) and not args.cfg:
        raise UserError("--resolve and -p go with --cfg, as in --cfg job --resolve -p model.")
    composer = composer_for(args.config_dir, args.config_path, args.config_name)
    if args.cfg or args.info:
        cfg = composer.compose(args.overrides)
        if args.info:
            show_info(composer.loader, args.info, composer.name, list(map(quoted, args.overrides)))
        else:
            print(configuration(cfg, args.cfg, args.package, args.resolve), end="")
        return 0
    if args.multirun or "hydra.mode=MULTIRUN" in args.overrides:
        return _sweep(args.overrides, composer)
    result = run_alone(Job.of(args.overrides, composer), save=True)
    cli.terminal.show_result(result)
    print(f"\nSaved in {result.folder}")
    return 0


def _sweep(overrides: list[str], composer: Composer) -> int:
    launched = launch(overrides, composer)
    if launched.winner:
        cli.terminal.show_result(launched.winner)
    else:
        cli.report.summarise(launched.folder)
    if launched.trials:
        print(
            f"\nThe trials are in {launched.resumed_in}, and the winner's test in its folder best."
        )
        print(f"To run the winner, alone or under any arm:\n\n{launched.next_command}")
    if launched.cut_short:
        notice(f"Error: {launched.cut_short} {to_go_on(launched.resumed_in)}")
    return int(bool(launched.cut_short or launched.failed))
