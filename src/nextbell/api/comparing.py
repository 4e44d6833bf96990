"""`compare`: a leaderboard of runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from nextbell.api.display import block
from nextbell.api.job import Folder
from nextbell.core.errors import UserError
from nextbell.core.progress import notice
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import spelling
from nextbell.runs.comparison.leaderboard import Standing, standings
from nextbell.runs.comparison.names import LATEX, is_unmarked_latex
from nextbell.runs.comparison.paper_table import TableOptions, paper_tables, unused_names
from nextbell.runs.comparison.periods import by_period
from nextbell.runs.report import board_warnings, boards, paper_formats
from nextbell.runs.report.sweep_page import write_periods, write_sweep
from nextbell.runs.store import records
from nextbell.runs.store.folder import LEADERBOARD_FILES, require_free


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Runs side by side, on the dates that they share. In a notebook it shows its leaderboards.

    Attributes:
        standings: One for each set of runs that forecast the same outcomes, with its `verdict`.
        unfinished: The jobs in the given folders that failed or were stopped, with the cause.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> comparison = nextbell.compare([nextbell.train("model=ridge", *inputs, prices=prices)])
        >>> comparison.by("year")["year"].unique().tolist()
        ['2016']
    """

    standings: Sequence[Standing]
    unfinished: Sequence[records.Unfinished] = ()

    @property
    def table(self) -> pd.DataFrame:
        """A row a configuration, with the columns of leaderboard.csv."""
        return boards.leaderboard(self.standings)

    def by(self, periods: str) -> pd.DataFrame:
        """A row for each configuration or baseline and each `year`, or each `regime`.

        `METRIC_low` and `METRIC_high` bound a metric's 95% interval.
        """
        return by_period(self.standings, periods)

    def save(
        self,
        folder: Folder,
        names: Mapping[str, str] | None = None,
        metrics: Sequence[str] | str = (),
        *,
        by: str | None = None,
        label: str = TableOptions.label,
        caption: str = "",
        decimals: int | None = None,
    ) -> Path:
        r"""Write the page, the tables and the figures, as `nextbell report` does.

        Args:
            folder: Where to write. Its path is returned.
            names: Display names in the order of the rows and columns, such as `{"lstm": "LSTM"}`.
                One that starts with `latex:` is LaTeX, as in `r"latex:$\alpha$-Net"`.
            metrics: The table's metrics, such as `["accuracy", "sharpe"]`; by default the leading.
            by: `year` or `regime`, to write the tables by that period instead.
            label: For LaTeX's `\label`. By default `tab:results`, or such as `tab:by_year`.
            caption: The caption's first sentence.
            decimals: Those of every number.
        """
        out = Path(folder).expanduser()
        if isinstance(metrics, str):
            metrics = metrics.split(",")
        texts = {spelling("", key): str(name) for key, name in (names or {}).items()}
        options = TableOptions(tuple(metrics), texts, label, caption, decimals)
        if by:
            write_periods(self.standings, self.unfinished, out, by, options)
        else:
            require_free(out, LEADERBOARD_FILES, option="")
            write_sweep(self.standings, self.unfinished, out, options)
        notice_doubtful_names(self.standings, options)
        return out

    def __repr__(self) -> str:
        verdicts = [f"{standing.group.title}: {standing.verdict}" for standing in self.standings]
        return "\n".join([*self.warnings(), *verdicts, *self._overall()])

    def _repr_html_(self) -> str:
        blocks = [block(self.warnings(), self._overall(), [])]
        for standing in self.standings:
            lines = [standing.group.title, standing.verdict, *standing.choices, *standing.notices]
            tables = [boards.brief(standing, metrics=3), boards.tuned_values(standing)]
            blocks.append(block([], lines, filter(len, tables)))
        return "".join(blocks)

    def warnings(self) -> list[str]:
        """What must be read before its tables."""
        lost = [f"{job.state.upper()} {job.folder}: {job.error}" for job in self.unfinished]
        return [*board_warnings.of_board(self.standings), *lost]

    def _overall(self) -> list[str]:
        tables = paper_tables(self.standings, TableOptions())
        return [sentence for table in tables for sentence in paper_formats.overall_in_words(table)]


def notice_doubtful_names(leaderboards: Sequence[Standing], options: TableOptions) -> None:
    """Tell the user of display names for what no table has, and of LaTeX that was set as text."""
    if unused := unused_names(leaderboards, options):
        notice(f"Nothing in the table is called {', '.join(unused)}.")
    for words in filter(is_unmarked_latex, [*options.names.values(), options.caption]):
        notice(f"{words} is printed as it is typed. To have it set as LaTeX, write {LATEX}{words}")


def compare(
    runs: Iterable[Result | Folder] | Folder, reference: Mapping[str, object] | None = None
) -> Comparison:
    """Rank runs, and test them against the baselines and each other, as `nextbell report` does.

    Runs that differ only in `seed` count as one configuration.

    Args:
        runs: Results, and folders of runs or of sweeps.
        reference: The settings of the configuration that the others are compared with, such as
            `{"model": "lstm"}`.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> models = "model=ridge", "model=logistic"
        >>> runs = [nextbell.train(model, *inputs, prices=prices) for model in models]
        >>> sorted(nextbell.compare(runs).table["model"])
        ['logistic', 'ridge']
    """
    given = [runs] if isinstance(runs, str | PathLike | Result) else list(runs)
    folders = [Path(run).expanduser() for run in given if not isinstance(run, Result)]
    results, unfinished = records.find(folders)
    results += [run for run in given if isinstance(run, Result)]
    # A result and its saved folder are one run, not two seeds.
    distinct = {result.origin.identity or i: result for i, result in enumerate(results)}
    if not distinct and not unfinished:
        raise UserError("There is no run to compare. Give results, or folders that hold runs.")
    settings = {key: str(value) for key, value in (reference or {}).items()}
    return Comparison(standings(list(distinct.values()), settings), unfinished)
