"""`nextbell audit OVERRIDES`: test a configuration for look-ahead, stage by stage."""

import argparse

from nextbell import api, cli
from nextbell.api.job import composer_for
from nextbell.experiment.config.compose import settle


def run(args: argparse.Namespace) -> int:
    """Returns 1 if look-ahead was found, and otherwise 0."""
    settle(composer_for(args.config_dir).compose(args.overrides))  # Before the slow imports.
    report = api.auditing.audit(
        *args.overrides, config_dir=args.config_dir, simulations=args.simulations
    )
    print(report)
    if len(report.on_noise):
        print("\nThe score that pure noise gets:")
        cli.terminal.show_table(["market", *report.on_noise.columns], report.on_noise.itertuples())
    return int(bool(report.leaks))
