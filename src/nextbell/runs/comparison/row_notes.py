"""The lettered notes on a table's rows: what voids a row, how it was tuned, and why it is a copy.

Other warnings stay out of a paper's table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from string import ascii_lowercase

from nextbell.core.findings import Finding, Severity
from nextbell.experiment.evaluation.verdict import lookahead_warning
from nextbell.runs.comparison.arms import Arm
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.comparison.names import Name


@dataclass(frozen=True)
class Note:
    """A sentence under a table.

    Attributes:
        letter: The mark after the names of its `rows`.
        words: The sentence.
        rows: The display names of the rows that it is about.
    """

    letter: str
    words: Name
    rows: list[str]


def row_notes(
    standings: Sequence[Standing], rows: Sequence[Mapping[str, Name]], markets: Sequence[Name]
) -> list[Note]:
    """The notes of a table. One that holds in only some of a row's columns names them.

    Args:
        standings: One for each column.
        rows: For each column, the display name of each arm.
        markets: Each column's name.
    """
    holds: dict[tuple[Name, str], list[int]] = {}  # By sentence and row, the columns.
    for column, (standing, names) in enumerate(zip(standings, rows, strict=True)):
        for key, arm in standing.group.arms.items():
            sentences = [*map(Name, [*voiding(arm), *_tuning(arm)]), *_copies(standing, key, names)]
            for sentence in sentences:
                holds.setdefault((sentence, names[key]), []).append(column)

    noted: dict[Name, list[str]] = {}
    for (sentence, row), columns in holds.items():
        if len(columns) < sum(row in names.values() for names in rows):
            where = Name.joined([markets[column] for column in columns], "; ")
            sentence = Name.joined([where, sentence], ": ")
        noted.setdefault(sentence, []).append(row)
    return [Note(letter, *note) for letter, note in zip(_letters(), noted.items(), strict=False)]


def voiding(arm: Arm) -> list[str]:
    """Each reason why an arm's scores cannot be taken as a result, in a sentence."""
    reasons = []
    if arm.runs[0].lookahead:
        reasons.append(lookahead_warning(arm.runs[0].lookahead))
    if arm.withheld:
        reasons.append(f"No verdict: {arm.withheld}.")
    warnings = [Finding.of(warning) for run in arm.runs for warning in run.warnings]
    reasons += [warning.text for warning in warnings if warning.severity == Severity.VOID]
    return list(dict.fromkeys(reasons))


def _tuning(arm: Arm) -> list[str]:
    trials = [run.tuning_trials for run in arm.runs]
    if not max(trials):
        borrows = any(run.chosen for run in arm.runs)
        return ["Has values that were tuned for another model."] if borrows else []
    number = f"{max(trials):,}"
    if min(trials) < max(trials):
        number = f"{min(trials):,} to {number}"
    return [f"Tuned on validation data, with {number} {'trial' if number == '1' else 'trials'}."]


def _copies(standing: Standing, key: str, names: Mapping[str, Name]) -> list[Name]:
    """Of arms with the same forecasts, all but the first get a note that names the first."""
    return [
        Name.joined(["Same forecasts as ", names[equal.names[0]], f". {equal.reason}"])
        for equal in standing.duplicates
        if key in equal.names[1:]
    ]


def _letters() -> Iterator[str]:
    """a to z, and then aa, ab and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_lowercase, repeat=length))
