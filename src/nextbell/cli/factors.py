"""`nextbell factors OVERRIDES`: every feature on its own, with no model."""

import argparse

from nextbell.api.screening import factors
from nextbell.cli.terminal import show_table, show_text
from nextbell.runs.report.factors_page import SHOWN, brief


def run(args: argparse.Namespace) -> int:
    """Save the page and factors.csv, and print the most significant factors."""
    options = {"horizons": args.horizons, "with_test": args.with_test}
    result = factors(*args.overrides, **options, config_dir=args.config_dir, save=True)
    show_text(f"{result!r}\n")
    table = brief(result).head(SHOWN)
    show_table(["factor", *table.columns], table.itertuples())
    print(f"\nSaved in {result.folder}")
    return 0
