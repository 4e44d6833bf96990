"""`nextbell predict RUN_DIR`: the forecast after the last known bar."""

import argparse
import json
from pathlib import Path

from nextbell import api
from nextbell.cli.arguments import pairs
from nextbell.cli.terminal import show_table, show_text
from nextbell.core.errors import UserError, quoted
from nextbell.core.progress import notice
from nextbell.core.text import count
from nextbell.data.readers.holdings.book import Holdings
from nextbell.features.titles import readable
from nextbell.portfolio.orders import Orders
from nextbell.runs.live.forecast import Forecast
from nextbell.runs.live.orders import NEEDS_HOLDINGS
from nextbell.runs.live.predict import predict
from nextbell.runs.live.track_record import TrackRecord, track_record
from nextbell.runs.store.folder import replacing, require_free, withdraw
from nextbell.runs.store.tables import write_csv
from nextbell.targets.base import Target

ORDERS = "orders.csv"
FORMS = {
    "shares": ",.10g",
    "price": ",.7g",
    "limit_price": ",.10g",
    "value": ",.2f",
    "cost": ",.2f",
}
ENDS = 10  # How many members are shown from each end of a long ranking.


def run(args: argparse.Namespace) -> int:
    """Print the forecast, and bring the run's page up to date if the track record has grown."""
    saved = _orders_file(args)
    if saved:  # Whatever stops this call, no earlier orders may then pass for its own.
        inputs = filter(None, [args.holdings, args.prices])
        require_free(saved.parent, [saved.name], "--orders", inputs)
        withdraw(saved)
    earlier = track_record(args.run_dir) or TrackRecord()
    holdings = _holdings(args)
    forecast = predict(
        args.run_dir,
        args.prices,
        args.as_of,
        args.refit,
        args.trust,
        args.data_dir,
        holdings=holdings,
        rebalance=args.rebalance,
        overrides=args.overrides,
    )
    if forecast.orders and saved:
        with replacing(saved.parent, stale="") as staged:
            write_csv(staged / saved.name, forecast.orders.table)
    if args.json:
        for warning in forecast.warnings:
            notice(f"Warning: {warning}")
        print(json.dumps(forecast.to_json()), flush=True)
    else:
        _show(forecast)
        if forecast.orders and holdings:
            _show_holdings(holdings, forecast.orders)
            _show_orders(forecast.orders, saved)
    if forecast.record and forecast.record.counted != earlier.counted:
        api.pages.rebuild_page(args.run_dir)
    return 0


def _orders_file(args: argparse.Namespace) -> Path | None:
    """Where the orders are saved; None if none are asked for, or in a replay that names no file."""
    wants_orders = args.holdings is not None or args.cash is not None
    if args.orders and not wants_orders:
        raise UserError(f"--orders has nothing to save. {NEEDS_HOLDINGS}")
    if args.orders:
        return Path(args.orders)
    if wants_orders and not args.as_of:
        return Path(args.run_dir, ORDERS)
    return None


def _holdings(args: argparse.Namespace) -> Holdings | None:
    options = {key: getattr(args, f"holdings_{key}") for key in ("decimal", "encoding", "sheet")}
    options["columns"] = pairs(args.holdings_columns, "--holdings-columns", "shares=Qty")
    given = [key for key, value in options.items() if value]
    if given and not args.holdings:
        raise UserError(f"--holdings-{given[0]} needs --holdings FILE.")
    return Holdings.read(args.holdings, args.cash, **options)


def _show(forecast: Forecast) -> None:
    print(forecast)
    show_text(forecast.basis)
    show_text(f"\nIn its test: {forecast.verdict}")
    if forecast.record:
        _show_record(forecast.record, forecast.target)
    ranking = forecast.values.get("ranking")
    if ranking:
        # A clause after a semicolon explains the forecast, and would repeat on every line.
        words = [forecast.target.in_words(row).partition(";")[0] for row in ranking]
        rows = [
            [row["rank"], row["ticker"], text] for row, text in zip(ranking, words, strict=True)
        ]
        if len(rows) > 2 * ENDS:
            rows[ENDS:-ENDS] = [["...", "", f"{len(rows) - 2 * ENDS:,} more, which --json lists"]]
        print()
        show_table(["rank", "ticker", "forecast"], rows)
    if forecast.drivers:
        print()
        effects = [
            [readable(name, forecast.given_names), f"{effect:+.2g}"]
            for name, effect in forecast.drivers.items()
        ]
        show_table(["what drove it", "effect on the model's output"], effects)


def _show_holdings(holdings: Holdings, orders: Orders) -> None:
    positions = orders.positions
    show_text(
        f"\nYou hold {count(len(positions), 'position')} worth "
        f"{positions['value'].sum():,.2f} and {holdings.cash:,.2f} in cash, a wealth of "
        f"{orders.wealth:,.2f}."
    )
    if len(positions):
        forms = {key: FORMS[key] for key in ("shares", "price", "value")}
        rows = (
            [position["ticker"], *(format(position[key], form) for key, form in forms.items())]
            for position in positions.to_dict("records")
        )
        show_table(["ticker", *forms], rows)
    if holdings.left_out:
        print()
        left_out = ([rows.rows, rows.reason, quoted(rows.text)] for rows in holdings.left_out)
        show_table(["row left out", "taken for", "it begins"], left_out)


def _show_orders(orders: Orders, saved: Path | None) -> None:
    show_text(f"\n{orders.summary} nextbell sends no order anywhere.")
    if len(orders.table):
        rows = (
            [order["side"], order["ticker"], *(format(abs(order[k]), FORMS[k]) for k in FORMS)]
            for order in orders.table.to_dict("records")
        )
        show_table(["", "ticker", *(key.replace("_", " ") for key in FORMS)], rows)
    if saved:
        print(f"\nSaved in {saved}")


def _show_record(record: TrackRecord, target: Target) -> None:
    show_text(f"\nTrack record: {record.summary}")
    if record.counted:
        scores = record.scores[target.headline]
        rows = [[str(name).replace("_", " "), score] for name, score in scores.items()]
        metric = target.explain(target.headline)
        show_table(["", metric.title], rows)
        show_text(metric.definition)
