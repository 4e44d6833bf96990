"""`nextbell score FORECASTS OVERRIDES`: judge forecasts made by any other tool."""

import argparse

from nextbell.api.scoring import score
from nextbell.cli.terminal import show_result


def run(args: argparse.Namespace) -> int:
    """Judge the file, save the scores, and show them."""
    result = score(
        args.forecasts,
        *args.overrides,
        config_dir=args.config_dir,
        save=True,
        date_format=args.date_format,
        decimal=args.decimal,
        encoding=args.encoding,
        sheet=args.sheet,
    )

    show_result(result)
    print(f"\nSaved in {result.folder}")
    return 0
