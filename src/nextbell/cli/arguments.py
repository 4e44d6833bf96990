"""Each command's arguments. They stand apart from its module, so that `--help` answers at once."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from nextbell.core.errors import UserError

INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def train(parser: argparse.ArgumentParser, words: Sequence[str] = ()) -> None:
    """Add the arguments of `nextbell train`, and list the options, with any in `words`."""
    _overrides(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="show the configuration and stop"
    )
    parser.add_argument("--resolve", action="store_true", help="with --cfg, fill in references")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, show only this part")
    parser.add_argument(
        "-i", "--info", nargs="?", const="all", choices=INFO, help="show how Hydra composes it"
    )
    parser.add_argument("--config-name", "-cn", metavar="NAME", help="a primary configuration")
    parser.add_argument(
        "--config-path", "-cp", type=Path, metavar="DIR", help="its folder, such as RUN/.hydra"
    )
    parser.add_argument(
        "--shell-completion",
        "-sc",
        action="store_true",
        help='to complete overrides: eval "$(nextbell train -sc install=bash)", or zsh',
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    own.add_argument("--config-dir", "-cd", type=Path, nargs="?")
    parser.epilog = _groups(own.parse_known_args(words)[0].config_dir)


def factors(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell factors`."""
    _overrides(parser)
    parser.add_argument(
        "--horizons", type=_whole_numbers, default=(1, 5, 20), metavar="1,5,20", help="in bars"
    )
    parser.add_argument(
        "--with-test", action="store_true", help="look at the test span too, and so spend it"
    )


def report(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell report`."""

    def several(flag: str, metavar: str, meaning: str) -> None:
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar=metavar, help=meaning
        )

    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="the folder of a run or of a sweep"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where to write (default: DIR; for several, a new folder in multirun_outputs)",
    )
    several("--reference", "KEY=VALUE", "settings of the configuration to compare the others with")
    parser.add_argument("--by", choices=["year", "regime"], help="the scores of each, as tables")
    parser.add_argument("--pdf", action="store_true", help="save every run's figures as PDF")
    several("--metrics", "METRIC", "the metrics of table.tex, .md and .csv (default: the leading)")
    several("--names", "NAME=TEXT", "display names, in order, as in lstm=LSTM 'a=latex:$x^2$'")
    parser.add_argument(
        "--label", default="", help="its label (default: tab:results, or tab:by_year)"
    )
    parser.add_argument("--caption", default="", help="the first sentence of its caption")
    parser.add_argument("--decimals", type=int, metavar="N", help="the decimals of its numbers")


def reproduce(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell reproduce`."""
    from nextbell.runs.papers.paper import paper_names

    parser.add_argument("paper", choices=paper_names(), metavar="PAPER", help="one of %(choices)s")
    parser.add_argument(
        "overrides", nargs="*", metavar="OVERRIDE", help="for every job, as in hydra/launcher=local"
    )
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: multirun_outputs/reproduce_PAPER"
    )


def audit(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell audit`."""
    _overrides(parser)
    parser.add_argument(
        "--simulations", type=int, default=3, metavar="N", help="markets of pure noise (default: 3)"
    )


def score(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell score`."""
    parser.add_argument(
        "forecasts", type=Path, metavar="FORECASTS", help="a table of dated forecasts"
    )
    _overrides(parser)
    parser.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    parser.add_argument("--encoding", help="such as cp1252 (default: UTF-8)")
    parser.add_argument("--sheet", help="a workbook's sheet")


def predict(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell predict`."""
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="OVERRIDE",
        help="portfolio. and backtest. keys for the orders, such as backtest.top_k=30",
    )
    parser.add_argument("--prices", type=Path, metavar="FILE", help="instead of the run's source")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--refit", action="store_true", help="retrain if the tested schedule is due"
    )
    parser.add_argument(
        "--holdings", type=Path, metavar="FILE", help="tickers and shares, to get orders for"
    )
    parser.add_argument(
        "--holdings-columns",
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="its columns' names or numbers, such as ticker=Code,shares=Held",
    )
    parser.add_argument("--holdings-decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    parser.add_argument("--holdings-encoding", metavar="NAME", help="such as cp1252 or gbk")
    parser.add_argument("--holdings-sheet", metavar="SHEET", help="a workbook's sheet")
    parser.add_argument("--cash", type=float, metavar="AMOUNT", help="default: the file's row CASH")
    parser.add_argument(
        "--rebalance", action="store_true", help="order today, whatever the schedule says"
    )
    parser.add_argument(
        "--orders",
        type=Path,
        metavar="FILE",
        help="where to save them (default: RUN_DIR/orders.csv)",
    )
    parser.add_argument("--as-of", metavar="TIME", help="replay a past day or moment")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="default: the run's")
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE",
        help="allow a module, URL or encoder that the bundle names",
    )


def inspect(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell inspect`, which mirror a price file's `dataset.` keys."""
    parser.add_argument(
        "file", type=Path, metavar="PATH", help="a file or a folder of prices, or a list of members"
    )
    parser.add_argument("--members", metavar="FILE", help="a list of members, for many stocks")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--ticker", help="which ticker, in a file of several")
    parser.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    parser.add_argument(
        "--columns",
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="a column's name or number, such as close=Kurs; may be repeated",
    )
    parser.add_argument(
        "--where", action="append", default=[], metavar="COLUMN=VALUE", help="the rows to keep"
    )
    parser.add_argument("--adjusted", action="store_true", help="every jump is a real move")
    parser.add_argument(
        "--volume-unit", type=float, metavar="SHARES", help="in one unit of volume, such as 100"
    )
    parser.add_argument("--sheet", help="a workbook's sheet, by name or by number from 1")
    parser.add_argument("--encoding", help="such as cp1252 or gbk (default: detected)")
    parser.add_argument("--timezone", metavar="ZONE", help="the exchange's, such as Asia/Tokyo")
    parser.add_argument("--start", metavar="YYYY-MM-DD", help="the first day to read")
    parser.add_argument("--end", metavar="YYYY-MM-DD", help="the last day to read")


def cache(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `nextbell cache`."""
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument("--cache-dir", type=Path, metavar="DIR", help="default: $NEXTBELL_CACHE")


def pairs(given: list[str], flag: str, example: str) -> dict[str, str]:
    """The `KEY=VALUE` pairs of a flag, which may be repeated or hold several between commas."""
    found = [pair for text in given for pair in re.split(r",\s*(?=\w+=)", text)]
    if not all("=" in pair for pair in found):
        raise UserError(f"{flag} takes KEY=VALUE, such as {example}.")
    return dict(pair.split("=", 1) for pair in found)


def _groups(config_dir: Path | None) -> str:
    """Each group with its options, a line a group. Those in `config_dir` come last."""
    from nextbell.experiment.config.compose import groups, options  # Only this needs Hydra.

    lines = ["groups:"]
    for group in [*sorted(set(groups()) - {"hydra", "parts"}), "hydra/launcher", "hydra/sweeper"]:
        names = options(group)
        if config_dir:
            names += sorted(path.stem for path in config_dir.glob(f"{group}/*.yaml"))
        lines.append(f"  {group}: {', '.join(names)}")
    return "\n".join(lines)


def _whole_numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def _overrides(parser: argparse.ArgumentParser) -> None:
    """Add Hydra's overrides, and the folder of a user's own options."""
    parser.add_argument(
        "overrides", nargs="*", metavar="OVERRIDE", help="such as dataset=ftse or window=30"
    )
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own YAML options"
    )
