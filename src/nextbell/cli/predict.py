"""`nextbell predict RUN_DIR`: the forecast after the last known bar."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from nextbell.core.progress import notice

if TYPE_CHECKING:
    from nextbell.live.forecast import Forecast
    from nextbell.live.track_record import TrackRecord
    from nextbell.targets.base import Target

ENDS = 10  # How many members are shown from each end of a long ranking.


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument("--prices", type=Path, metavar="FILE", help="instead of the run's source")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--refit", action="store_true", help="retrain if the tested schedule is due"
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


def run(args: argparse.Namespace) -> int:
    """Print the forecast, and bring the run's page up to date if the track record has grown."""
    from nextbell.live.predict import predict
    from nextbell.live.track_record import TrackRecord, track_record

    earlier = track_record(args.run_dir) or TrackRecord()
    forecast = predict(args.run_dir, args.prices, args.as_of, args.refit, args.trust, args.data_dir)
    if args.json:
        for warning in forecast.warnings:
            notice(f"Warning: {warning}")
        print(json.dumps(forecast.to_json()), flush=True)
    else:
        _show(forecast)
    if forecast.record and forecast.record.counted != earlier.counted:
        from nextbell.api.pages import rebuild_page

        rebuild_page(args.run_dir)
    return 0


def _show(forecast: "Forecast") -> None:
    from nextbell.cli.terminal import show_table, show_text
    from nextbell.features.titles import readable

    values = forecast.values
    print(forecast)
    print(
        f"It is made from the bars up to {values['date']}, by a model that was fitted on those up "
        f"to {values['trained_through']}."
    )
    show_text(f"\nIn its test: {forecast.verdict}")
    if forecast.record:
        _show_record(forecast.record, forecast.target)
    if ranking := values.get("ranking"):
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
        effects = [[readable(name), f"{effect:+.2g}"] for name, effect in forecast.drivers.items()]
        show_table(["what drove it", "effect on the model's output"], effects)


def _show_record(record: "TrackRecord", target: "Target") -> None:
    from nextbell.cli.terminal import show_table, show_text

    show_text(f"\nTrack record: {record.summary}")
    if record.counted:
        scores = record.scores[target.headline]
        rows = [[str(name).replace("_", " "), score] for name, score in scores.items()]
        metric = target.explain(target.headline)
        show_table(["", metric.title], rows)
        show_text(metric.definition)
