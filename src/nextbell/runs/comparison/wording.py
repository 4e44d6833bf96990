"""A leaderboard's verdict and notices, in words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nextbell.core.text import count
from nextbell.experiment.evaluation.verdict import lookahead_warning
from nextbell.runs.comparison.arms import named
from nextbell.runs.comparison.duplicates import alike, differ_only_in_trading
from nextbell.runs.comparison.groups import ComparisonGroup

Remarks = Mapping[str, set[str]]  # By arm, what the target remarks on its seeds' forecasts.


def verdict_of(
    group: ComparisonGroup,
    table: pd.DataFrame,
    baselines: pd.DataFrame,
    remarks: Remarks,
    judged_groups: int,
) -> str:
    """Whether any configuration shows skill, and which is the best or which tie for it.

    Args:
        group: The configurations.
        table: Their scores and tests, best first.
        baselines: The baselines' metrics.
        remarks: On degenerate forecasts, such as those of one class.
        judged_groups: The number of comparison groups that the p-values are corrected for.
    """
    if group.first.lookahead:
        return f"{lookahead_warning(group.first.lookahead)} It gets no verdict."
    tested = table[table["withheld"] == ""]
    if tested.empty:
        return f"No verdict: {table['withheld'].iloc[0]}."

    skilled = tested[tested["skill"]]
    candidates = tested if skilled.empty else skilled
    metric = group.first.target.headline
    best = candidates.iloc[0]
    tied = candidates.index[_equal(candidates[metric], best[metric])]
    tied = tied.union([best.name], sort=False)  # Even where its score is NaN.
    p_values = _p_values(candidates.loc[tied], len(tested), judged_groups)
    score = f"{metric} {best[metric]:.4g} ({p_values})"

    sentences = [_on_skill(len(skilled), len(tested))]
    if len(tested) == 1:
        sentences.append(f"The only one here has {score}.")
    else:
        sentences.append(_on_the_best(group, list(tied), score, among_skilled=not skilled.empty))
    equal_baselines = list(baselines.index[_equal(baselines[metric], best[metric])])
    if equal_baselines:
        sentences.append(f"That equals the {metric} of the baseline {named(equal_baselines)}.")
    of_all_seeds = set().union(*(remarks[name] for name in tied))
    if len(of_all_seeds) == 1:
        sentences += filter(None, of_all_seeds)
    return " ".join(sentences)


def notices_of(group: ComparisonGroup, remarks: Remarks) -> list[str]:
    """Sentences on too few seeds, on degenerate forecasts, and on runs that share few rows."""
    notices = []
    with_one_seed = [arm.label for arm in group.arms.values() if arm.lone_seed]
    if with_one_seed and len(group.arms) > 1:
        notices.append(
            f"{named(with_one_seed)}: with one seed of a method that may be random, a difference "
            "cannot be told from the luck of that seed, so it is not tested. Sweep seed=0,1,2,3,4."
        )
    for remark in sorted(set().union(*remarks.values()) - {""}):
        labels = [
            arm.label if len(remarks[name]) == 1 else f"{arm.label} (some seeds)"
            for name, arm in group.arms.items()
            if remark in remarks[name]
        ]
        notices.append(f"{named(labels)}: {remark}")
    common = len(group.first.predictions)
    if common < group.longest / 2:
        notices.append(
            f"The runs share only {common:,} forecasts, of up to {group.longest:,}. "
            "Give them the same split and split.test_start to compare them on more."
        )
    return notices


def _on_skill(skilled: int, tested: int) -> str:
    if not skilled:
        return "No skill shown: no configuration beats every naive baseline."
    verb = "beats" if skilled == 1 else "beat"
    return f"Skill: {skilled:,} of {tested:,} {verb} every naive baseline."


def _p_values(tied: pd.DataFrame, tested: int, judged_groups: int) -> str:
    """The best rows' p-value, alone and corrected for all that was tried."""
    tried = count(tested, "configuration")
    if judged_groups > 1:
        tried += f" and {judged_groups:,} comparison groups"
    name = "p" if len(tied) == 1 else "the lowest p"
    alone = tied["p_value"].min()
    corrected = tied["p_corrected"].min()
    return f"{name} = {alone:.2g} alone, {corrected:.2g} corrected for {tried}"


def _on_the_best(group: ComparisonGroup, tied: list[str], score: str, among_skilled: bool) -> str:
    labels = named([group.arms[name].label for name in tied])
    best = "best of those" if among_skilled else "best"
    if len(tied) == 1:
        return f"The {best} is {labels}, with {score}."
    if differ_only_in_trading(list(group.arms.values())):
        return f"All have {score}, and differ only in how they trade."
    if any(set(tied) <= set(names) for names in alike(group)):
        return f"The {best} are the same forecasts, with {score}: {labels}."
    return f"There is a tie of {len(tied)} for the {best}, at {score}: {labels}."


def _equal(values: pd.Series, value: float) -> np.ndarray:
    return np.isclose(values.to_numpy(float), value, rtol=1e-9, atol=0)
