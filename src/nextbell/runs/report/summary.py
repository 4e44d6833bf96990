"""The report of many run folders: writing it, and what there is to say about it.

Nothing here imports the figures or the statistical tests until a report has to be made.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import nextbell
from nextbell.core.files import write_text
from nextbell.runs.store import records
from nextbell.runs.store.folder import LEADERBOARD_FILES, replacing, require_free
from nextbell.runs.store.records import Unfinished

if TYPE_CHECKING:
    from nextbell.runs.comparison.leaderboard import Standing
    from nextbell.runs.comparison.paper_table import TableOptions

RECEIPT = ".report.json"  # The summary, with the state of the files that it stands for.


@dataclass(frozen=True)
class Board:
    """One panel of a leaderboard, as text.

    Attributes:
        title: Its heading.
        header: The names of its table's columns.
        rows: That table's cells.
        sentences: What is said below it.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    sentences: list[str]


@dataclass(frozen=True)
class Summary:
    """What a terminal shows of a report.

    Attributes:
        warnings: To be shown first.
        boards: One for each panel.
        notices: Remarks on single panels, on the options, and on the jobs that did not finish.
        unfinished: Those jobs.
    """

    warnings: list[str]
    boards: list[Board]
    notices: list[str]
    unfinished: list[Unfinished]

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        boards = [Board(**board) for board in plain["boards"]]
        unfinished = [Unfinished(**job) for job in plain["unfinished"]]
        return cls(plain["warnings"], boards, plain["notices"], unfinished)


def write_report(
    folders: list[Path],
    out: Path,
    reference: Mapping[str, str] | None = None,
    options: "TableOptions | None" = None,
    pdf: bool = False,
) -> Summary:
    """Write the report of all runs under `folders` to `out`.

    Args:
        folders: Of runs or sweeps.
        out: Any folder but a run's.
        reference: The settings of the configuration that the others are compared with.
        options: For the paper's table.
        pdf: Whether to save each run's own figures too.
    """
    from nextbell.runs.comparison.leaderboard import standings
    from nextbell.runs.comparison.paper_table import TableOptions, unused_names
    from nextbell.runs.report import boards
    from nextbell.runs.report.pdf import write_each_runs_figures
    from nextbell.runs.report.sweep_page import cause, job_name, write_sweep

    require_free(out, LEADERBOARD_FILES, "--out")
    options, sources = options or TableOptions(), _sources(folders)
    results, unfinished = records.find(folders)
    panels = standings(results, reference)
    write_sweep(panels, unfinished, out, options)
    if pdf:
        with replacing(out, stale="") as staged:
            write_each_runs_figures(results, staged / "figures")
    notices = [f"{panel.panel.title}: {notice}" for panel in panels for notice in panel.notices]
    if unused := unused_names(panels, options):
        notices.append(f"Nothing in the table is called {', '.join(unused)}.")
    notices += [f"{job.state.upper()} {job_name(job)}: {cause(job)}" for job in unfinished]
    summary = Summary(boards.warnings(panels), list(map(_board, panels)), notices, unfinished)
    receipt = {"sources": sources, "outputs": _outputs(out), "summary": asdict(summary)}
    write_text(out / RECEIPT, json.dumps(receipt))
    return summary


def update_report(folders: list[Path], out: Path) -> Summary:
    """As `write_report`, but a report whose runs, code and files have not changed is left alone."""
    try:
        receipt = json.loads((out / RECEIPT).read_bytes())
        if (receipt["sources"], receipt["outputs"]) == (_sources(folders), _outputs(out)):
            return Summary.from_plain(receipt["summary"])
    except (OSError, ValueError, KeyError, TypeError):
        pass  # No report yet, or a damaged receipt.
    return write_report(folders, out)


def has_runs(folders: list[Path]) -> bool:
    """Whether any run, finished or not, is under `folders`."""
    return bool(_run_folders(folders))


def _board(standing: "Standing") -> Board:
    from nextbell.runs.report import boards

    table = boards.brief(standing, metrics=1).reset_index(allow_duplicates=True)
    sentences = [standing.verdict, *standing.choices]
    if len(standing.table) > 1:
        sentences.append(boards.reference(standing))
    sentences += [metric.definition for metric in boards.leading_metrics(standing, 1).values()]
    title = f"{standing.panel.title}; {boards.span(standing)}"
    return Board(title, list(table.columns), table.to_numpy().tolist(), sentences)


def _run_folders(folders: Sequence[Path]) -> set[Path]:
    names = records.METRICS, records.STATUS
    return {file.parent for folder in folders for name in names for file in folder.rglob(name)}


def _sources(folders: Sequence[Path]) -> str:
    stored = [file for run in _run_folders(folders) for file in run.iterdir()]
    code = Path(nextbell.__file__).parent.rglob("*")
    return _state(file for file in (*stored, *code) if file.suffix in (".csv", ".json", ".py"))


def _outputs(out: Path) -> str:
    patterns = "report.html", "leaderboard.*", "table.*", "figures/*.pdf"
    return _state(file for pattern in patterns for file in out.glob(pattern))


def _state(files: Iterable[Path]) -> str:
    """A digest that changes when any of `files` is written, added or removed."""
    stats = {str(file.absolute()): file.stat() for file in files}
    state = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items())
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()
