"""What must be read before a leaderboard: look-ahead, lost jobs, and the runs' own warnings."""

from collections.abc import Sequence

from nextbell.core.findings import Code, Finding, Severity, with_code
from nextbell.core.text import count
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import Arm, named
from nextbell.runs.comparison.leaderboard import Standing
from nextbell.runs.report import text
from nextbell.runs.store.records import Unfinished

MOST_SHOWN = 8  # Of the runs' own warnings, at the top of a page or a table.
OUT_OF_DATE = "Repeat the whole sweep, or remove the runs that are out of date."

Lost = Sequence[Unfinished]  # The jobs of a sweep that failed or were stopped.


def of_board(standings: Sequence[Standing], lost: Lost = ()) -> list[Finding]:
    """All that any output of these standings must say first, the gravest first."""
    return on_lookahead(standings) + _on_lost_jobs(standings, lost) + of_runs(standings)


def of_row(standing: Standing, name: str) -> list[Finding]:
    """The warnings that bear on one arm, by its name in the standing."""
    duplicates = [Finding(one.warning) for one in standing.duplicates if name in one.names]
    return duplicates + _of_arm(standing.group.arms[name])


def on_lookahead(standings: Sequence[Standing]) -> list[Finding]:
    """The warnings of look-ahead, and of forecasts that were not checked for it."""
    warnings = []
    groups = [standing.group for standing in standings]
    looking_ahead = [group for group in groups if group.first.lookahead]
    if looking_ahead:
        switches = dict.fromkeys(name for group in looking_ahead for name in group.first.lookahead)
        words = (
            f"{text.mark(list(switches))} in {len(looking_ahead):,} of "
            f"{count(len(groups), 'comparison group')}: nobody could have had those results on "
            "the day. They stand apart, with no verdict."
        )
        warnings.append(Finding(words, Code.LOOKAHEAD, Severity.VOID))
    if not all(run.checked for group in groups for run in group.runs):
        words = f"{text.NOT_CHECKED}: another tool made the forecasts marked (not checked)."
        warnings.append(Finding(words, Code.NOT_CHECKED))
    return warnings


def of_runs(standings: Sequence[Standing]) -> list[Finding]:
    """The runs' own warnings. One that only some have names their datasets or configurations."""
    arms = [arm for standing in standings for arm in standing.group.arms.values()]
    duplicates = [one for standing in standings for one in standing.duplicates]
    left_out = _expected_idle_settings([run for arm in arms for run in arm.runs])
    left_out |= {cause for one in duplicates for cause in one.causes}  # Those say it already.
    holders: dict[Finding, list[Arm]] = {}
    for arm in arms:
        for warning in _of_arm(arm):
            if warning not in left_out:
                holders.setdefault(warning, []).append(arm)

    warnings = list(dict.fromkeys(Finding(one.warning) for one in duplicates))
    for warning in sorted(holders, key=lambda warning: -len(holders[warning])):
        warnings.append(warning.reworded(_whose(holders[warning], arms) + warning))
    if len(warnings) <= MOST_SHOWN:
        return warnings
    shown = warnings[: MOST_SHOWN - 1]
    return [*shown, Finding(f"leaderboard.csv has {len(warnings) - len(shown):,} more warnings.")]


def _of_arm(arm: Arm) -> list[Finding]:
    warnings = []
    if arm.withheld:
        warnings.append(Finding(f"No verdict: {arm.withheld}.", Code.NO_VERDICT, Severity.VOID))
    differs = set(arm.differs)
    if arm.edited:
        differs.discard("code")
        words = (
            f"The runs had different versions of {named(arm.edited)}, and each row is marked with "
            f"its own. {OUT_OF_DATE}"
        )
        warnings.append(Finding(words))
    if differs:
        words = (
            f"Runs with the same settings had different {' and '.join(arm.differs)}, and are "
            f"listed apart. {OUT_OF_DATE}"
        )
        warnings.append(Finding(words))
    warnings += [Finding.of(warning) for run in arm.runs for warning in run.warnings]
    return list(dict.fromkeys(warnings))


def _expected_idle_settings(runs: Sequence[Result]) -> set[Finding]:
    """The warnings of a seed, or of a setting that an arm replaced, that counted in other runs."""
    counted = {
        (key, value)
        for run in runs
        for key, value in run.origin.overrides.items()
        if key not in run.idle
    }
    expected = set()
    for run in runs:
        typed = run.origin.overrides
        keys = {key for key in (*run.origin.idle, "seed") if (key, typed.get(key)) in counted}
        idle = with_code(Code.IDLE_SETTING, run.warnings)
        expected |= {warning for warning in idle if keys.issuperset(warning.settings)}
    return expected


def _on_lost_jobs(standings: Sequence[Standing], lost: Lost) -> list[Finding]:
    """Names the jobs that did not finish, by the settings that not all jobs share."""
    if not lost:
        return []
    typed = [run.origin.overrides for standing in standings for run in standing.group.runs]
    typed += [job.overrides for job in lost]
    keys = {key for overrides in typed for key in overrides} - {"seed"}
    varying = {key for key in keys if len({overrides.get(key) for overrides in typed}) > 1}
    lost_seeds: dict[str, list[str]] = {}
    for job in lost:
        name = " ".join(f"{key}={value}" for key, value in job.overrides.items() if key in varying)
        lost_seeds.setdefault(name, []).append(job.overrides.get("seed", ""))
    names = [
        f"{name} seed={','.join(sorted(seeds))}".strip() if all(seeds) else name
        for name, seeds in lost_seeds.items()
    ]
    jobs = count(len(lost), "job")
    return [Finding(f"No figure includes {jobs} that did not finish: {named(names)}.")]


def _whose(holders: list[Arm], arms: list[Arm]) -> str:
    """The shortest way to name the `holders`: by dataset, by one setting, or one by one."""
    if len(holders) == len(arms):
        return ""
    datasets = list(dict.fromkeys(arm.runs[0].dataset for arm in holders))
    if len(holders) == sum(arm.runs[0].dataset in datasets for arm in arms):
        return f"{named(datasets)}: "
    for key in holders[0].settings:
        values = list(dict.fromkeys(arm.settings.get(key) for arm in holders))
        if len(holders) == sum(arm.settings.get(key) in values for arm in arms):
            return f"{named([f'{key}={value}' for value in values])}: "
    return f"{named([arm.label for arm in holders])}: "
