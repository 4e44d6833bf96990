"""`nextbell report DIR...`: one report from runs and sweeps."""

import argparse
from datetime import datetime
from pathlib import Path

from nextbell import api
from nextbell.cli.terminal import show_result, show_table, show_text
from nextbell.core.errors import UserError
from nextbell.core.files import write_text
from nextbell.core.progress import notice
from nextbell.runs.comparison.paper_table import TableOptions
from nextbell.runs.live.track_record import track_record
from nextbell.runs.report import text
from nextbell.runs.report.summary import Summary, has_runs, update_report, write_report
from nextbell.runs.store.folder import PAGE, replacing, require_free
from nextbell.runs.store.records import METRICS, Unfinished, load


def run(args: argparse.Namespace) -> int:
    """Write the report, and print its tables."""
    reference = _pairs(args.reference, "--reference", "KEY=VALUE, such as model=lstm")
    names = _pairs(args.names, "--names", "NAME=TEXT, such as lstm=LSTM")
    metrics = [metric for given in args.metrics for metric in given.split(",") if metric]

    options = TableOptions(tuple(metrics), names, args.label, args.caption, args.decimals)
    folders = list({folder.resolve(): folder for folder in args.folders}.values())
    new = Path("multirun_outputs", f"report_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    out = args.out or (folders[0] if len(folders) == 1 else new)
    if args.by:
        _by_period(folders, out, args.by, metrics)
        return 0
    if len(folders) == 1 and (folders[0] / METRICS).exists() and options == TableOptions():
        _rebuild_run_page(folders[0], out, args.pdf)
        return 0
    if all(folder.is_dir() for folder in folders) and not has_runs(folders):
        raise UserError(
            f"There is no run in {', '.join(map(str, folders))}. "
            "Give a folder that `nextbell train` or `nextbell score` wrote."
        )
    _show(write_report(folders, out, reference, options, args.pdf), out)
    return 0


def summarise(folders: list[Path], out: Path) -> list[Unfinished]:
    """Bring the report of the runs under `folders` up to date, and print it.

    Returns:
        The jobs that did not finish.
    """
    summary = update_report(folders, out)
    _show(summary, out)
    return summary.unfinished


def _pairs(given: list[str], flag: str, form: str) -> dict[str, str]:
    for pair in given:
        if not all(pair.partition("=")):
            raise UserError(f"{flag} {pair} must be {form}.")
    return dict(pair.split("=", 1) for pair in given)


def _by_period(folders: list[Path], out: Path, by: str, metrics: list[str]) -> None:
    require_free(out, [f"by_{by}.csv"], "--out")
    comparison = api.comparing.compare(folders)
    table = comparison.by(by)
    if unknown := [key for key in metrics if key not in table]:
        raise UserError(f"--by has no metric {unknown[0]}. It has {', '.join(table.columns[5:])}.")
    with replacing(out, stale="") as staged:
        write_text(staged / f"by_{by}.csv", text.csv(table))
    for warning in comparison.warnings():
        show_text(f"{warning}\n")
    for standing in comparison.standings:
        own = table[table["panel"] == standing.panel.title]
        for key in metrics or [standing.metrics[0], *own.columns.intersection(["lead"])]:
            cells = own.pivot_table(key, "label", by, sort=False).dropna(how="all")
            print(f"{standing.panel.title}; {standing.explain(key).label}\n")
            counts = ["dates", *own.groupby(by)["dates"].first()[cells.columns]]
            show_table(["", *cells.columns], [*cells.itertuples(), counts])
            print()
    print(f"Saved in {out / f'by_{by}.csv'}")


def _rebuild_run_page(folder: Path, out: Path, pdf: bool) -> None:
    is_own = out.resolve() == folder.resolve()
    require_free(out, [PAGE, METRICS] if is_own else [PAGE], "--out")
    result = load(folder)
    with replacing(out, stale="") as staged:
        api.pages.write_run_page(result, staged / PAGE, track_record(folder))
        if pdf:
            api.pages.write_run_figures(result, staged / "figures")
    show_result(result)
    print(f"\nSaved in {out / 'report.html'}")
    if pdf:
        print(f"Its figures are in {out / 'figures'}")


def _show(summary: Summary, out: Path) -> None:
    for warning in summary.warnings:
        show_text(f"{warning}\n")
    for board in summary.boards:
        print(f"{board.title}\n")
        show_table(board.header, board.rows)
        show_text("\n".join(["", *board.sentences, ""]))
    print(f"Saved in {out}" if summary.boards else f"No run finished. Saved in {out}", flush=True)
    for remark in summary.notices:
        notice(remark)
