"""Scores, their intervals, and whether they show skill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextbell.numerics.stats.comparison import diebold_mariano, standard_error
from nextbell.targets.base import Target
from nextbell.targets.baselines import RULES
from nextbell.targets.presentation import Sensitivity
from nextbell.targets.tables import columns_of

LEVEL = 0.05
POWER = 2.49  # Standard errors of an edge that a one-sided test at 5% shows four times in five.
# No honest forecast of a market has less than this share of the best baseline's loss.
NEARLY_PERFECT = 0.2
FEWEST_DATES = 20  # That show it.
# Where closes bounce or lag, a flexible model gets up to a fifth more from that than a linear rule.
MARGIN = 1 / 3  # A share of that rule's edge over the other baselines.
PLAIN_EDGE = 0.01  # The p-value that shows such an edge.
BY_MARGIN = (
    "These closes bounce or lag, which nobody can trade, so skill means beating {rule} by a third "
    "of its own lead over the other rules."
)
TOO_GOOD = (
    "the forecasts match the outcomes almost perfectly, so their dates may be off by one, or an "
    "input may hold the outcome"
)

Losses = Mapping[str, np.ndarray]  # By the loss's name, one value a date.


@dataclass(frozen=True)
class Scores:
    """How good a set of forecasts was, beside the naive baselines on the same rows.

    Attributes:
        model: The forecasts' metrics.
        intervals: The 95% interval of each.
        baselines: Each baseline's metrics.
        comparisons: For each baseline, the p-value that the model is no better.
        n_test: How many forecasts were scored.
        p_value: The largest of `comparisons`.
        skill: Whether the model beats every baseline, and nothing speaks against a verdict.
        verdict: All that, in words.
        pesaran_timmermann: The p-value of that side test, where it applies. It decides nothing.
        withheld: Why there is no verdict, as a clause; empty if there is one.
        detectable: The smallest edge that the test would usually show, in words.
    """

    model: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    baselines: dict[str, dict[str, float]]
    comparisons: dict[str, float]
    n_test: int
    p_value: float
    skill: bool
    verdict: str
    pesaran_timmermann: float | None
    withheld: str = ""
    detectable: str = ""


@dataclass(frozen=True)
class Provenance:
    """What is known of how forecasts were made, which limits what a verdict may say.

    Attributes:
        lookahead: The switches that were on, or the look-ahead that the run found.
        unchecked: Why the forecasts could not be checked for look-ahead; empty if they were.
        withheld: A reason to give no verdict, as a clause.
        assumptions: What is taken on the user's word, as clauses.
    """

    lookahead: Sequence[str] = ()
    unchecked: str = ""
    withheld: str = ""
    assumptions: Sequence[str] = ()

    def __or__(self, other: "Provenance") -> "Provenance":
        """What the two together allow."""
        return Provenance(
            [*self.lookahead, *other.lookahead],
            self.unchecked or other.unchecked,
            self.withheld or other.withheld,
            [*self.assumptions, *other.assumptions],
        )


def overlap(table: pd.DataFrame) -> int:
    """How many forecast dates in a row share a bar of their outcomes."""
    dates = table[["date", "target_date"]].drop_duplicates("date")
    later = dates["date"].searchsorted(dates["target_date"])
    return int((later - np.arange(len(dates))).max())


def hurdles(baselines: Mapping[str, Losses], lags: int) -> dict[str, Losses]:
    """For each baseline, the losses that a model must be below.

    Those are its own, but for a rule that explains a bounce or a lag. Such a rule is linear and
    estimated, so a model can improve on it and still know nothing else. Where it plainly beats the
    other baselines, `MARGIN` of that edge is taken off its loss.
    """
    plain = [losses for name, losses in baselines.items() if not name.startswith(RULES)]

    def lowered(key: str, loss: np.ndarray) -> np.ndarray:
        best = min((losses[key] for losses in plain), key=np.mean, default=loss)
        if diebold_mariano(loss, best, lags) < PLAIN_EDGE:
            return loss - MARGIN * np.mean(best - loss)
        return loss

    needed = dict(baselines)
    for name, losses in baselines.items():
        if name.startswith(RULES):
            needed[name] = {key: lowered(key, loss) for key, loss in losses.items()}
    return needed


def judge(
    target: Target,
    forecasts: pd.DataFrame,
    baselines: Mapping[str, pd.DataFrame],
    provenance: Provenance | None = None,
    intervals: bool = True,
) -> Scores:
    """Score the forecasts, and test them against each baseline on one loss a date.

    Args:
        target: Gives the losses and the metrics.
        forecasts: With `date`, `target_date` and the truth, in order of date.
        baselines: The same for each naive baseline, on the same rows.
        provenance: What limits the verdict.
        intervals: Whether to bootstrap the metrics, which takes most of the time.
    """
    provenance = provenance or Provenance()
    lags = overlap(forecasts)
    model = columns_of(forecasts)
    rivals = {name: columns_of(table) for name, table in baselines.items()}
    metrics = target.metrics(model)
    rival_metrics = {name: target.metrics(table) for name, table in rivals.items()}

    # Skill is a lower loss than every baseline's, on every loss, so the largest p-value counts.
    ours = target.daily_losses(model)
    theirs = {name: target.daily_losses(table) for name, table in rivals.items()}
    needed = hurdles(theirs, lags)
    comparisons = {
        name: max(diebold_mariano(ours[key], loss, lags) for key, loss in losses.items())
        for name, losses in needed.items()
    }
    hardest = max(comparisons, key=comparisons.__getitem__)
    p_value = comparisons[hardest]
    withheld = provenance.withheld
    if not withheld and _too_good(ours, theirs):
        withheld = TOO_GOOD
    skill = p_value < LEVEL and not provenance.lookahead and not withheld

    key = target.headline
    figures = (
        f"{key} {metrics[key]:.4g} against {rival_metrics[hardest][key]:.4g} for {hardest}, "
        f"the hardest to beat; p = {p_value:.2g}, {len(forecasts):,} forecasts"
    )
    main_loss = next(iter(ours))
    our_loss = ours[main_loss]
    their_loss = theirs[hardest][main_loss]
    detectable = _detectable(target, our_loss, their_loss, lags)
    if provenance.lookahead:
        withheld = ""  # The look-ahead is the reason.
        warning = lookahead_warning(provenance.lookahead)
        sentences = [warning, f"It gets no verdict ({figures}).", target.remark(model)]
    elif withheld:
        sentences = [f"No verdict: {withheld} ({figures}).", target.remark(model)]
    elif skill:
        sentences = [f"Skill: the model beats every naive baseline ({figures})."]
    else:
        sentences = [f"No skill shown: the model does not beat every naive baseline ({figures})."]
        has_margin = needed[hardest][main_loss].mean() < their_loss.mean()
        if has_margin and our_loss.mean() < their_loss.mean():
            sentences.append(BY_MARGIN.format(rule=hardest))
        sentences.append(target.remark(model))
        sentences.append(_limit_of_the_test(detectable, np.array_equal(our_loss, their_loss)))

    return Scores(
        model=metrics,
        intervals=target.intervals(model, lags) if intervals else {},
        baselines=rival_metrics,
        comparisons=comparisons,
        n_test=len(forecasts),
        p_value=p_value,
        skill=skill,
        verdict=_with_caveats(sentences, provenance),
        pesaran_timmermann=target.independence(model, lags),
        withheld=withheld,
        detectable=detectable,
    )


def lookahead_warning(switches: Sequence[str]) -> str:
    """The sentence that every output of a run with look-ahead starts with."""
    return f"LOOK-AHEAD ({', '.join(switches)}): nobody could have had this result on the day."


def _with_caveats(sentences: list[str], provenance: Provenance) -> str:
    """The verdict's sentences, with what could not be checked and what is taken on trust."""
    sentences = [sentence for sentence in sentences if sentence]
    if provenance.unchecked:
        sentences.insert(0, f"Not checked for look-ahead: {provenance.unchecked}.")
    if provenance.assumptions and not provenance.lookahead:
        sentences.append(f"This rests on your word that {' and '.join(provenance.assumptions)}.")
    return " ".join(sentences)


def _limit_of_the_test(detectable: str, copies_baseline: bool) -> str:
    if detectable:
        return f"A test of this size would usually miss an edge smaller than {detectable}."
    if copies_baseline:
        return "On every date it scores exactly as that baseline does."
    return "The test span is too short to show any edge."


def _too_good(ours: dict[str, np.ndarray], theirs: dict[str, dict[str, np.ndarray]]) -> bool:
    return all(
        len(loss) >= FEWEST_DATES
        and loss.mean() < NEARLY_PERFECT * min(rival[key].mean() for rival in theirs.values())
        for key, loss in ours.items()
    )


def _detectable(target: Target, ours: np.ndarray, theirs: np.ndarray, lags: int) -> str:
    """The smallest edge over the daily loss `theirs` that the test would usually show, in words."""
    edge = POWER * standard_error(theirs - ours, lags)
    chance = POWER * standard_error(theirs, lags)
    if (np.isnan(edge) and np.isnan(chance)) or not theirs.any():
        return ""
    if np.isnan(edge):  # As when the model copies the baseline.
        edge = np.sqrt(2) * chance  # That of forecasts which are unrelated to the baseline's.
    return target.edge_in_words(Sensitivity(edge, chance, float(theirs.mean())))
