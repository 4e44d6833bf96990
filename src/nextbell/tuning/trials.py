"""The record of a search: its trials, its winner, and what it has to show in a report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.core.findings import Code, Finding
from nextbell.tuning.keys import label, spelt

if TYPE_CHECKING:
    import optuna

WAITING = "waiting"
COMPLETE = "complete"
PRUNED = "pruned"
FAILED = "failed"
ENDING = ("validation_loss", "state", "seconds", "error")  # The columns of trials.csv.
TITLE = "Tuning:"  # Starts the title of each figure of a search.
LOSS = "validation loss"
FEWEST_FOR_IMPORTANCES = 5  # Complete trials.


@dataclass(frozen=True)
class Trial:
    """One configuration that a search tries, from when it is drawn until it has ended.

    Attributes:
        values: By searched key. A key that the trial's options do not have is left out.
        state: `waiting` until it has run, and then `complete`, `pruned` or `failed`.
        validation_loss: The target's objective on the held-out samples, if it completed.
        seconds: The time that it took.
        error: Why it failed.
        prune_above: By epoch, the validation loss above which a network is pruned. Empty for none.
        curve: A network's best validation loss up to each epoch.
    """

    values: dict[str, Any]
    state: str = WAITING
    validation_loss: float | None = None
    seconds: float = 0.0
    error: str = ""
    # Only a search that is under way needs these two, so a run does not store them.
    prune_above: list[float] = field(default_factory=list, compare=False)
    curve: list[float] = field(default_factory=list, compare=False)

    def failed(self, error: BaseException, seconds: float = 0.0) -> Self:
        """This trial, as having raised `error`."""
        cause = str(error)
        if not isinstance(error, UserError):
            cause = f"{type(error).__name__}: {cause}"
        return replace(self, state=FAILED, seconds=seconds, error=" ".join(cause.split()))

    def plain(self) -> dict[str, Any]:
        """Its values and how it ended, as JSON can hold them."""
        return {"values": plain_values(self.values)} | {key: getattr(self, key) for key in ENDING}


@dataclass(frozen=True)
class Trials:
    """One search, as plain values.

    Attributes:
        space: Each searched key with Optuna's distribution of it, as JSON.
        rows: The trials, in the order of their numbers.
        dates: The first and the last of the dates that score them, in ISO form.
        points: How many points its grid has, and 0 if it was no grid search.
        through: The date of the last bar that any trial saw, in ISO form; empty if not recorded.
        cases: The datasets and seeds that each trial ran on, if there were several.
    """

    space: dict[str, str]
    rows: list[Trial]
    dates: list[str]
    points: int = 0
    through: str = ""
    cases: list[str] = field(default_factory=list)

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        """The inverse of `plain`."""
        rows = [Trial(**row) for row in plain["rows"]]
        later_fields = {key: plain[key] for key in ("points", "through", "cases") if key in plain}
        return cls(plain["space"], rows, plain["dates"], **later_fields)

    def plain(self) -> dict[str, Any]:
        """As JSON can hold it."""
        return vars(self) | {"rows": [trial.plain() for trial in self.rows]}

    @property
    def best(self) -> Trial:
        """The first trial with the lowest loss."""
        complete = [trial for trial in self.rows if trial.state == COMPLETE]
        return min(complete, key=lambda trial: trial.validation_loss or 0.0)

    def table(self) -> pd.DataFrame:
        """A row a trial: its number, its values, and how it ended."""
        values = [[trial.values.get(key, "") for key in self.space] for trial in self.rows]
        cells = pd.DataFrame(values, columns=list(self.space), dtype=object).map(spelt)
        ends = pd.DataFrame(self.rows)[list(ENDING)]
        table = pd.concat([cells, ends.astype({"validation_loss": float})], axis="columns")
        return table.rename_axis("trial").reset_index()

    def study(self) -> "optuna.Study":
        """The trials as an Optuna study, for its tables and plots."""
        import optuna  # A run that was not tuned does without it.

        states = optuna.trial.TrialState
        named = {COMPLETE: states.COMPLETE, PRUNED: states.PRUNED, FAILED: states.FAIL}
        space = {k: optuna.distributions.json_to_distribution(v) for k, v in self.space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study()
        study.add_trials(
            optuna.trial.create_trial(
                state=named[trial.state],
                value=trial.validation_loss,
                params={key: label(value) for key, value in trial.values.items()},
                distributions={key: space[key] for key in trial.values},
            )
            for trial in self.rows
        )
        return study

    def sentence(self) -> str:
        """What the search chose, and how."""
        counts = Counter(trial.state for trial in self.rows)
        others = ", ".join(f"{counts[key]:,} {key}" for key in (PRUNED, FAILED) if counts[key])
        if others:
            others = f" ({others})"
        if self.cases:
            others += f", each a mean of {len(self.cases):,} runs"
        first, last = (date[:10] for date in self.dates)
        return (
            f"The search chose {as_overrides(self.best.values)}. Its validation loss, "
            f"{self.best.validation_loss:.4g} on {first} to {last}, is the lowest of "
            f"{len(self.rows):,} trials{others}."
        )

    def warnings(self) -> list[str]:
        """That trials failed or all tied, or that a grid was cut short."""
        warnings = []
        errors = [trial.error for trial in self.rows if trial.state == FAILED]
        if errors:
            count = f"{len(errors):,} of the search's {len(self.rows):,} trials failed."
            warnings.append(f"{count} The last said: {errors[-1]}")
        complete = [trial for trial in self.rows if trial.state == COMPLETE]
        tried = {as_overrides(trial.values) for trial in complete}
        if len(tried) > 1 and len({trial.validation_loss for trial in complete}) == 1:
            warnings.append(f"All trials tied, so {', '.join(self.space)} made no difference.")
        if len(self.rows) < self.points:
            warnings.append(
                f"The search tried {len(self.rows):,} of its grid's {self.points:,} points, since "
                "the number of trials was set. Set it to null to try them all."
            )
        return [Finding(text, Code.SEARCH) for text in warnings]

    def diagnostics(self) -> list[Diagnostic]:
        """The best parameters, and the loss by trial and by parameter, for the report.

        Once five trials have completed and differ, also how much each parameter mattered.
        """
        study = self.study()
        done = [trial for trial in study.get_trials(deepcopy=False) if trial.value is not None]
        numbers = pd.Index([trial.number for trial in done], name="trial")
        params = pd.DataFrame([trial.params for trial in done], index=numbers)
        losses = pd.Series([trial.value for trial in done], index=numbers, name=LOSS)
        states = pd.Series([trial.state for trial in self.rows]).value_counts()
        note = f"Trials: {', '.join(f'{count:,} {state}' for state, count in states.items())}."
        best = pd.DataFrame(
            {"value": {key: str(value) for key, value in study.best_params.items()}}
        )
        history = pd.DataFrame({"trial": losses, "best so far": losses.cummin()})
        diagnostics = [
            Diagnostic(f"{TITLE} best parameters", "table", best, note=note),
            Diagnostic(f"{TITLE} trial history", "points", history, LOSS),
        ]
        for key, values in params.items():
            has_key = [key in trial.params for trial in done]  # Not every option has every key.
            by_value = losses.set_axis(values.astype(object).fillna("none").to_list())[has_key]
            table = by_value.rename_axis(key).to_frame()
            diagnostics.append(Diagnostic(f"{TITLE} score by {key}", "points", table, LOSS))
        varied = params.loc[:, params.nunique() > 1]
        if len(done) >= FEWEST_FOR_IMPORTANCES and varied.size and losses.nunique() > 1:
            diagnostics += _importances(study, varied, losses)
        return diagnostics


def table_of(searches: Sequence[Trials]) -> pd.DataFrame:
    """The rows of trials.csv. Where each fold has its own search, a first column numbers them."""
    tables = pd.concat([trials.table() for trials in searches], keys=range(len(searches)))
    numbered = tables.rename_axis(["fold", None]).reset_index("fold", drop=len(searches) == 1)
    return numbered.reset_index(drop=True)


def plain_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's values as JSON can hold them: any Python object among them becomes its text."""
    return {k: v if isinstance(v, list | dict) else label(v) for k, v in values.items()}


def as_overrides(values: Mapping[str, Any]) -> str:
    """Values as one would type them, with four significant digits for each fraction."""
    cells = {k: f"{v:.4g}" if isinstance(v, float) else spelt(v) for k, v in values.items()}
    return " ".join(f"{key}={cell}" for key, cell in cells.items())


def _importances(
    study: "optuna.Study", params: pd.DataFrame, losses: pd.Series
) -> list[Diagnostic]:
    from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

    weights = get_param_importances(study, evaluator=PedAnovaImportanceEvaluator())
    importances = pd.DataFrame({"importance": weights})
    correlations = pd.get_dummies(params).join(losses).corr("spearman")
    return [
        Diagnostic(f"{TITLE} parameter importances", "bars", importances, "share"),
        Diagnostic(f"{TITLE} correlations", "heatmap", correlations, "rank correlation"),
    ]
