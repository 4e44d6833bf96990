"""A leaderboard's verdict and notices, in words."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nextbell.experiment.evaluation.verdict import lookahead_warning
from nextbell.runs.comparison.panels import Panel, differ_only_in_trading, equal_groups, why_equal

NAMED = 3  # In a list; the rest are counted.

Remarks = Mapping[str, set[str]]  # By arm, what the target remarks on its seeds' forecasts.


def verdict_of(
    panel: Panel, table: pd.DataFrame, baselines: pd.DataFrame, remarks: Remarks, judged: int
) -> str:
    """Whether any configuration shows skill, and which is the best or which tie for it.

    Args:
        panel: The configurations.
        table: Their scores and tests, best first.
        baselines: The baselines' metrics.
        remarks: On degenerate forecasts, such as those of one class.
        judged: The number of panels that the p-values are corrected for.
    """
    if panel.first.lookahead:
        return f"{lookahead_warning(panel.first.lookahead)} It gets no verdict."
    tested = table[table["withheld"] == ""]
    if tested.empty:
        return f"No verdict: {table['withheld'].iloc[0]}."
    skilled, key = tested[tested["skill"]], panel.first.target.headline
    candidates = skilled if len(skilled) else tested
    best = candidates.iloc[0]
    tied = candidates.index[_equal(candidates[key], best[key])].union([best.name], sort=False)
    labels = some([panel.arms[name].label for name in tied])
    tried = f"{len(tested):,} configuration{'' if len(tested) == 1 else 's'}"
    if judged > 1:
        tried += f" and {judged:,} panels"
    lowest = candidates.loc[tied, ["p_value", "p_corrected"]].min()
    figures = (
        f"{key} {best[key]:.4g} ({'p' if len(tied) == 1 else 'the lowest p'} = "
        f"{lowest['p_value']:.2g} alone, {lowest['p_corrected']:.2g} corrected for {tried})"
    )
    if skilled.empty:
        sentences, among = ["No skill shown: no configuration beats every naive baseline."], ""
    else:
        beat = f"{len(skilled):,} of {len(tested):,} {'beats' if len(skilled) == 1 else 'beat'}"
        sentences, among = [f"Skill: {beat} every naive baseline."], " of those"
    if len(tested) == 1:
        sentences.append(f"The only one here has {figures}.")
    elif len(tied) == 1:
        sentences.append(f"The best{among} is {labels}, with {figures}.")
    elif differ_only_in_trading(list(panel.arms.values())):
        sentences.append(f"All have {figures}, and differ only in how they trade.")
    elif any(set(tied) <= set(group) for group in equal_groups(panel)):
        sentences.append(f"The best{among} are the same forecasts, with {figures}: {labels}.")
    else:
        sentences.append(
            f"There is a tie of {len(tied)} for the best{among}, at {figures}: {labels}."
        )
    if equals := list(baselines.index[_equal(baselines[key], best[key])]):
        sentences.append(f"That equals the {key} of the baseline {some(equals)}.")
    sentences += sorted(set.intersection(*(remarks[name] for name in tied)) - {""})
    return " ".join(sentences)


def equal_rows(panel: Panel) -> dict[str, str]:
    """By a configuration's name, which others gave the same forecasts, and why."""
    notes: dict[str, str] = {}
    for group in equal_groups(panel):
        arms = [panel.arms[name] for name in group]
        if not differ_only_in_trading(arms):
            labels = some([arm.label for arm in arms])
            notes |= dict.fromkeys(group, f"{labels} gave the same forecasts. {why_equal(arms)}")
    return notes


def notices_of(panel: Panel, remarks: Remarks) -> list[str]:
    """On too few seeds, on degenerate forecasts, and on runs that share few rows."""
    notices = []
    if lone := [arm.label for arm in panel.arms.values() if arm.lone_seed and len(panel.arms) > 1]:
        notices.append(
            f"{some(lone)}: with one seed of a method that may be random, a difference cannot be "
            "told from the luck of that seed, so it is not tested. Sweep seed=0,1,2,3,4."
        )
    for remark in sorted(set().union(*remarks.values()) - {""}):
        labels = [
            arm.label if len(remarks[name]) == 1 else f"{arm.label} (some seeds)"
            for name, arm in panel.arms.items()
            if remark in remarks[name]
        ]
        notices.append(f"{some(labels)}: {remark}")
    if (common := len(panel.first.predictions)) < panel.longest / 2:
        notices.append(
            f"The runs share only {common:,} forecasts, of up to {panel.longest:,}. "
            "Give them the same split and split.test_start to compare them on more."
        )
    return notices


def some(names: Sequence[str]) -> str:
    """The first few of `names`, and how many more there are."""
    if len(names) > NAMED + 1:
        return f"{', '.join(names[:NAMED])} and {len(names) - NAMED:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _equal(values: pd.Series, value: float) -> np.ndarray:
    return np.isclose(values.to_numpy(float), value, rtol=1e-9, atol=0)
