"""`nextbell predict RUN_DIR`: the forecast after the last known bar."""

import argparse
import json

from nextbell import api
from nextbell.cli.terminal import show_table, show_text
from nextbell.core.progress import notice
from nextbell.features.titles import readable
from nextbell.live.forecast import Forecast
from nextbell.live.predict import predict
from nextbell.live.track_record import TrackRecord, track_record
from nextbell.targets.base import Target

ENDS = 10  # How many members are shown from each end of a long ranking.


def run(args: argparse.Namespace) -> int:
    """Print the forecast, and bring the run's page up to date if the track record has grown."""
    earlier = track_record(args.run_dir) or TrackRecord()
    forecast = predict(args.run_dir, args.prices, args.as_of, args.refit, args.trust, args.data_dir)
    if args.json:
        for warning in forecast.warnings:
            notice(f"Warning: {warning}")
        print(json.dumps(forecast.to_json()), flush=True)
    else:
        _show(forecast)
    if forecast.record and forecast.record.counted != earlier.counted:
        api.pages.rebuild_page(args.run_dir)
    return 0


def _show(forecast: Forecast) -> None:
    values = forecast.values
    print(forecast)
    show_text(forecast.basis)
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


def _show_record(record: TrackRecord, target: Target) -> None:
    show_text(f"\nTrack record: {record.summary}")
    if record.counted:
        scores = record.scores[target.headline]
        rows = [[str(name).replace("_", " "), score] for name, score in scores.items()]
        metric = target.explain(target.headline)
        show_table(["", metric.title], rows)
        show_text(metric.definition)
