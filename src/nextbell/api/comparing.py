"""`compare`: a leaderboard of runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from nextbell.api.display import block
from nextbell.api.job import Folder
from nextbell.core.errors import UserError
from nextbell.experiment.result import Result
from nextbell.runs.comparison.leaderboard import Standing, standings
from nextbell.runs.comparison.periods import by_period
from nextbell.runs.report import board_warnings, boards
from nextbell.runs.report.sweep_page import write_sweep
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
        """A row for each configuration or baseline and each `year`, or each `regime`."""
        return by_period(self.standings, periods)

    def save(self, folder: Folder) -> Path:
        """Write the leaderboard's files and its page into `folder`, and return its path."""
        out = Path(folder).expanduser()
        require_free(out, LEADERBOARD_FILES, option="")
        write_sweep(self.standings, self.unfinished, out)
        return out

    def __repr__(self) -> str:
        verdicts = [f"{standing.group.title}: {standing.verdict}" for standing in self.standings]
        return "\n".join([*self.warnings(), *verdicts])

    def _repr_html_(self) -> str:
        blocks = [block(self.warnings(), [], [])]
        for standing in self.standings:
            lines = [standing.group.title, standing.verdict, *standing.choices, *standing.notices]
            blocks.append(block([], lines, [boards.brief(standing, metrics=3)]))
        return "".join(blocks)

    def warnings(self) -> list[str]:
        """What must be read before its tables."""
        lost = [f"{job.state.upper()} {job.folder}: {job.error}" for job in self.unfinished]
        return [*board_warnings.of_board(self.standings), *lost]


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
