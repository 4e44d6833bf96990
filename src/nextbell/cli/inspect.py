"""`nextbell inspect PATH`: how prices of one stock or many, or a list of members, are read."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from nextbell.cli.arguments import pairs
from nextbell.core.errors import UserError, listing
from nextbell.data import calendars
from nextbell.data.datasets.base import parse_date
from nextbell.data.datasets.own import UniverseFiles
from nextbell.data.datasets.quotes import scaled_with_hindsight
from nextbell.data.readers.dates import time_zone
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.members import lists_members, read_members
from nextbell.data.readers.prices.price_file import PriceFile, PriceReading
from nextbell.data.readers.prices.read import all_prices_in, prices_in, read_all_prices, tickers_in

SETTINGS = "ticker", "date_format", "decimal", "sheet", "encoding", "adjusted", "volume_unit"
Report = dict[str, Any]


def run(args: argparse.Namespace) -> int:
    """Print the warnings, the span, and how each column was read."""
    time_zone(args.timezone, "--timezone")
    options = {key: getattr(args, key) for key in (*SETTINGS[1:], "timezone")}
    options["columns"] = pairs(args.columns, "--columns", "close=Kurs")
    options["where"] = pairs(args.where, "--where", "SERIES=EQ")
    for key in "start", "end":
        options[key] = getattr(args, key) and parse_date(getattr(args, key), f"--{key}")
    try:
        report = _report(args, options)
    except UserError as error:
        raise UserError(f"{error}{_flags(str(error))}") from error
    if args.json:
        print(json.dumps(report))
        return 0
    warnings = report.pop("warnings")
    if warnings:
        print("warnings", *warnings, sep="\n  ", end="\n\n")
    findings = [line for line in report.pop("findings") if line not in warnings]
    for name, value in report.items():
        print(f"{name.replace('_', ' '):<12} {listing(value) if type(value) is list else value}")
    if findings:
        print("\nfindings", *findings, sep="\n  ")
    return 0


def _report(args: argparse.Namespace, options: dict[str, Any]) -> Report:
    path = args.file.expanduser()
    reading = PriceReading(**options)
    table = None if path.is_dir() else open_table(path, reading)
    if table and lists_members(table):
        return _of_members(read_members(path, reading))
    if table and (args.ticker or (not args.members and len(tickers_in(table)) <= 1)):
        return _of_one(prices_in(table, reading, args.ticker))
    dataset = UniverseFiles(
        path=str(path),
        members=args.members,
        tickers=args.ticker and [args.ticker],
        start=args.start,
        end=args.end,
    )
    intervals = dataset.chosen_intervals(dataset.spells(Path()))
    wanted = dataset.wanted(intervals)
    if table:
        prices = all_prices_in(table, wanted, reading)
    else:
        prices = read_all_prices(path, tickers=wanted, ignored=[Path(str(args.members))], **options)
    universe = dataset.universe(prices, intervals, "close")
    if args.ticker:
        return _of_one(prices.files[universe.tickers[0]])
    return {
        "tickers": universe.tickers,
        "dates": len(universe),
        "rows": sum(map(len, universe.markets.values())),
        **_span(universe.dates),
        "columns": list(universe.markets[universe.tickers[0]].bars),
        "findings": ["It holds several tickers. --ticker NAME shows one.", *universe.findings],
        "warnings": universe.warnings,
    }


def _of_one(prices: PriceFile) -> Report:
    close = prices.bars["close"] if prices.plain_close is None else prices.plain_close
    scaled = scaled_with_hindsight([prices.bars])
    return {
        "rows": len(close),
        **_span(close.index),
        "first_close": float(close.iloc[0]),
        "last_close": float(close.iloc[-1]),
        "columns": list(prices.bars),
        "findings": [*scaled, *prices.findings],
        "warnings": [*scaled, *prices.warnings],
    }


def _of_members(intervals: pd.DataFrame) -> Report:
    joins = intervals["start"]
    leaves = intervals["end"].dropna() + calendars.DAY
    counts = joins.value_counts().sub(leaves.value_counts(), fill_value=0).sort_index().cumsum()
    warnings = []
    if leaves.empty:
        warnings.append("No stock ever leaves. A list that was chosen today flatters the past.")
    finding = (
        f"A list of members, for dataset.members. It has {counts.iloc[0]:,.0f} at first, "
        f"{counts.max():,.0f} at most, and {counts.iloc[-1]:,.0f} at last."
    )
    return {
        "tickers": sorted(set(intervals["ticker"])),
        "spells": len(intervals),
        **_span(counts.index),
        "findings": [*warnings, finding],
        "warnings": warnings,
    }


def _span(dates: pd.Index) -> Report:
    return {"first_date": f"{dates[0]:%Y-%m-%d}", "last_date": f"{dates[-1]:%Y-%m-%d}"}


def _flags(message: str) -> str:
    """This command's flags for the config keys that a message names."""
    flags = {key: "--" + key.replace("_", "-") for key in (*SETTINGS, "start", "end")}
    flags |= {"calendar": "--timezone ZONE", "columns": "--columns ROLE=NAME"}
    flags |= {"where": "--where COLUMN=VALUE"}
    keys = dict.fromkeys(re.findall(r"dataset\.(\w+)", message))
    named = [flags[key] for key in keys if key in flags]
    return f" (With inspect: {', '.join(named)}.)" if named else ""
