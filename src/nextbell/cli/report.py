"""`nextbell report DIR...`: one report from runs and sweeps."""

import argparse
from datetime import datetime
from pathlib import Path

from nextbell import api
from nextbell.api.comparing import Comparison
from nextbell.cli.terminal import show_result, show_table, show_text
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.runs.comparison.leaderboard import Standing, standings
from nextbell.runs.comparison.paper_table import PaperTable, TableOptions, paper_tables
from nextbell.runs.live.track_record import track_record
from nextbell.runs.report import board_warnings, boards, paper_formats, sweep_page
from nextbell.runs.report.pdf import write_each_runs_figures
from nextbell.runs.store.folder import LEADERBOARD_FILES, PAGE, replacing, require_free
from nextbell.runs.store.records import METRICS, Unfinished, find, load


def run(args: argparse.Namespace) -> int:
    """Write the report, and print its tables."""
    reference = _pairs(args.reference, "--reference", "KEY=VALUE, such as model=lstm")
    names = _pairs(args.names, "--names", "NAME=TEXT, such as lstm=LSTM")
    metrics = [metric for given in args.metrics for metric in given.split(",") if metric]

    options = TableOptions(tuple(metrics), names, args.label, args.caption, args.decimals)
    folders = list({folder.resolve(): folder for folder in args.folders}.values())
    out = args.out or folders[0]
    if len(folders) > 1 and not args.out:
        out = Path("multirun_outputs", f"report_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    if args.by:
        _by_period(api.comparing.compare(folders, reference), out, args.by, options)
        if args.pdf:
            notice("--pdf did nothing: --by writes only tables.")
        return 0
    if len(folders) == 1 and (folders[0] / METRICS).exists() and options == TableOptions():
        _rebuild_run_page(folders[0], out, args.pdf)
        return 0
    results, unfinished = find(folders)
    if not results and not unfinished:
        raise UserError(
            f"There is no run in {', '.join(map(str, folders))}. "
            "Give a folder that `nextbell train` or `nextbell score` wrote."
        )
    require_free(out, LEADERBOARD_FILES, "--out")
    leaderboards = standings(results, reference)
    sweep_page.write_sweep(leaderboards, unfinished, out, options)
    if args.pdf:
        with replacing(out, stale="") as staged:
            write_each_runs_figures(results, staged / "figures")
    _show(leaderboards, unfinished, out, options)
    return 0


def summarise(folder: Path) -> None:
    """Bring the report of the sweep in `folder` up to date, and print it."""
    results, unfinished = find([folder])
    leaderboards = standings(results)
    if not sweep_page.is_up_to_date(leaderboards, unfinished, folder):
        require_free(folder, LEADERBOARD_FILES, "--out")
        sweep_page.write_sweep(leaderboards, unfinished, folder)
    _show(leaderboards, unfinished, folder, TableOptions())


def _pairs(given: list[str], flag: str, form: str) -> dict[str, str]:
    for pair in given:
        if not all(pair.partition("=")):
            raise UserError(f"{flag} {pair} must be {form}.")
    return dict(pair.split("=", 1) for pair in given)


def _by_period(comparison: Comparison, out: Path, by: str, options: TableOptions) -> None:
    leaderboards = comparison.standings
    tables = sweep_page.write_periods(
        leaderboards, comparison.unfinished, out, by, options, option="--out"
    )
    for warning in comparison.warnings():
        show_text(f"{warning}\n")
    for table in tables:
        _show_periods(table, options)
    print(f"Saved with 95% intervals in {out / f'by_{by}.csv'}, .md and .tex")
    api.comparing.notice_doubtful_names(leaderboards, options)


def _show_periods(table: PaperTable, options: TableOptions) -> None:
    rows = paper_formats.rows_of(table, options)
    for block in table.blocks:
        own = [row for row in rows if row.block is block]
        lines = [[row.name, *(cell.number for cell in row.cells)] for row in own]
        print(f"{table.standings[0].group.title}; {block.title}\n")
        show_table(["", *table.column_names], lines)
        print()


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


def _show(
    leaderboards: list[Standing], unfinished: list[Unfinished], out: Path, options: TableOptions
) -> None:
    """Print the warnings and each table, then the notices, any unused names and the lost jobs."""
    for warning in board_warnings.of_board(leaderboards):
        show_text(f"{warning}\n")
    for standing in leaderboards:
        _show_standing(standing)
    for table in paper_tables(leaderboards, options):
        for sentence in paper_formats.overall_in_words(table):
            show_text(f"{sentence}\n")
    print(f"Saved in {out}" if leaderboards else f"No run finished. Saved in {out}", flush=True)
    for standing in leaderboards:
        for remark in standing.notices:
            notice(f"{standing.group.title}: {remark}")
    api.comparing.notice_doubtful_names(leaderboards, options)
    for job in unfinished:
        notice(f"{job.state.upper()} {sweep_page.job_name(job)}: {sweep_page.cause(job)}")


def _show_standing(standing: Standing) -> None:
    print(f"{standing.group.title}; {boards.span(standing)}\n")
    table = boards.brief(standing, metrics=1).reset_index(allow_duplicates=True)
    show_table(list(table.columns), table.to_numpy().tolist())
    tuned = boards.tuned_values(standing).reset_index(allow_duplicates=True)
    if len(tuned):
        print()
        show_table(list(tuned.columns), tuned.to_numpy().tolist())
    sentences = [standing.verdict, *standing.choices]
    if len(standing.table) > 1:
        sentences.append(boards.reference(standing))
    sentences += [metric.definition for metric in boards.leading_metrics(standing, 1).values()]
    show_text("\n".join(["", *sentences, ""]))
