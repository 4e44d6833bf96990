"""`nextbell inspect FILE`: how a price file reads."""

import argparse
import json
import re
from datetime import date
from typing import Any

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.readers.prices import read_prices
from nextbell.readers.stamps import time_zone


def run(args: argparse.Namespace) -> int:
    """Print the file's span, its warnings and how each column was read."""
    if not all("=" in pair for pair in args.columns):
        raise UserError("--columns takes ROLE=NAME, such as --columns close=Kurs.")
    time_zone(args.timezone, "--timezone")
    start, end = _day(args.start, "--start"), _day(args.end, "--end")
    try:
        prices = read_prices(
            args.file,
            ticker=args.ticker,
            date_format=args.date_format,
            decimal=args.decimal,
            columns=dict(pair.split("=", 1) for pair in args.columns),
            sheet=args.sheet,
            encoding=args.encoding,
            timezone=args.timezone,
            start=start,
            end=end,
        )
    except UserError as error:
        raise UserError(f"{error}{_flags(str(error))}") from error
    close = prices.bars["close"] if prices.plain_close is None else prices.plain_close
    summary = {
        "rows": len(close),
        "first_date": f"{close.index[0]:%Y-%m-%d}",
        "last_date": f"{close.index[-1]:%Y-%m-%d}",
        "first_close": float(close.iloc[0]),
        "last_close": float(close.iloc[-1]),
    }
    if args.json:
        notes = {"findings": prices.findings, "warnings": prices.warnings}
        print(json.dumps({**summary, "columns": list(prices.bars), **notes}))
        return 0
    if prices.warnings:
        print("warnings", *prices.warnings, sep="\n  ", end="\n\n")
    for name, value in summary.items():
        print(f"{name.replace('_', ' '):<12} {value}")
    print(
        "\nfindings", *(line for line in prices.findings if line not in prices.warnings), sep="\n  "
    )
    return 0


def _day(text: str | None, flag: str) -> Any:
    try:
        return None if text is None else pd.Timestamp(date.fromisoformat(text))
    except ValueError as error:
        raise UserError(f"{flag} {text} is not a date. Write it as YYYY-MM-DD.") from error


def _flags(message: str) -> str:
    """This command's flags for the config keys that a message names."""
    keys = re.findall(
        r"dataset\.(ticker|date_format|decimal|columns|sheet|encoding|calendar|start|end)", message
    )
    special = {"calendar": "--timezone ZONE", "columns": "--columns ROLE=NAME"}
    flags = [special.get(key, "--" + key.replace("_", "-")) for key in dict.fromkeys(keys)]
    return f" (With inspect: {', '.join(flags)}.)" if flags else ""
