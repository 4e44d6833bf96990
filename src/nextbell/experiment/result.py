"""What a run gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from nextbell.core.diagnostic import Diagnostic
from nextbell.experiment.evaluation.verdict import Scores
from nextbell.forecaster.chain import Forecaster
from nextbell.portfolio.statement import Leader
from nextbell.targets.base import Target
from nextbell.tuning.keys import as_tuned, label
from nextbell.tuning.trials import Trials, table_of

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Origin:
    """The configuration behind a run.

    Attributes:
        job: A digest of its data, parameters and code.
        arm: A digest of its configuration without the seed. The seeds of one arm share it.
        seed: The run's seed.
        overrides: What the user typed, by key.
        choices: The option of each group.
        reference: The settings of the arm that a sweep compares the others with.
        config: The whole configuration, with every reference filled in.
        data: A digest of its data alone.
        code: A digest of its code alone.
        sources: A digest of each piece of that code and of each of the user's YAML files, by name.
        asked: The dotted keys and the groups that the user, an experiment or an arm has set.
        idle: Those of them that did not reach `config`, each with the reason as a clause.
        tuned: The values that it took from other runs' searches, with `tuned=`, by key.
        tuned_trials: How many trials those searches had; 0 if they were for another model.
        tuned_through: The date of the last bar that they saw, in ISO form.
    """

    job: str = ""
    arm: str = ""
    seed: int = 0
    overrides: dict[str, str] = field(default_factory=dict)
    choices: dict[str, str] = field(default_factory=dict)
    reference: dict[str, str] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    data: str = ""
    code: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    idle: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)
    tuned_trials: int = 0
    tuned_through: str = ""

    @property
    def identity(self) -> str:
        """What only copies of one run share: its job and what was typed. Empty without a job."""
        return self.job and f"{self.job} {sorted(self.overrides.items())}"


@dataclass(frozen=True)
class Result:
    """A run's forecasts, their outcomes and their verdict.

    Attributes:
        dataset: The data's name.
        target: What was forecast.
        scores: The metrics, the tests and the verdict.
        predictions: A row for each scored forecast: `date`, `ticker` in a universe, `target_date`,
            `fold`, `y_true`, `y_pred` and the target's other columns. A class is given by its
            position in `target.classes`.
        baselines: The same table for each naive baseline.
        pending: The forecasts whose outcome the data does not hold.
        backtest: Each strategy's net return by date; None if the target cannot be traded.
        positions: Each strategy's holdings after each date's fills.
        trades: Its fills, at quoted prices, with their costs.
        leader: The benchmark and the turnover of the first strategy.
        regimes: By test date, whether the market was `rising` and `wild`, judged from its past.
        validation_loss: The target's objective on the first fit's validation dates, which lie
            before the test span.
        parameters: How many numbers the last fit's model has learned; None where not counted.
        outcomes: Figures of the test span.
        stages: Figures of the last fold's stages.
        findings: How the data was read, and what was left out.
        warnings: What bears on the result. Every output shows these first.
        idle: The user's settings that did nothing, each with the reason. `warnings` names them.
        seconds: The time spent in each stage.
        lookahead: The switches that were on, or the look-ahead that the run found.
        checked: False if the forecasts could not be checked for look-ahead.
        random: Whether another seed could give other forecasts; True where that is not known.
        origin: The configuration behind the run.
        searches: The record of its search; with `tuner.when=every_fold`, one for each fit.
        signals: The forecasts as the backtest traded them. A bundle holds them.
        fitted: The last fold's forecaster. It is not saved.
        final: The forecaster fitted on all the data, if that was asked for. A bundle holds it.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> method = nextbell.Forecaster(
        ...     nextbell.Direction(), LogisticRegression(), [nextbell.Returns()], window=1
        ... )
        >>> result = nextbell.run(prices, method)
        >>> list(result.predictions.columns[:5])
        ['date', 'target_date', 'fold', 'y_true', 'y_pred']
        >>> "majority" in result.scores.baselines
        True
    """

    dataset: str
    target: Target
    scores: Scores
    predictions: pd.DataFrame
    baselines: dict[str, pd.DataFrame]
    pending: pd.DataFrame
    backtest: pd.DataFrame | None = None
    outcomes: list[Diagnostic] = field(default_factory=list)
    stages: list[Diagnostic] = field(default_factory=list)
    findings: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    idle: dict[str, str] = field(default_factory=dict, kw_only=True)
    seconds: dict[str, float] = field(default_factory=dict)
    lookahead: tuple[str, ...] = ()
    checked: bool = True
    random: bool = True
    origin: Origin = field(default_factory=Origin)
    searches: tuple[Trials, ...] = ()
    positions: pd.DataFrame | None = None
    trades: pd.DataFrame | None = None
    leader: Leader = field(default_factory=Leader)
    regimes: pd.DataFrame | None = None
    validation_loss: float | None = None
    parameters: int | None = None
    signals: pd.DataFrame | None = None
    fitted: Forecaster | None = None
    final: Forecaster | None = None

    @property
    def withheld(self) -> str:
        """Why the run gets no verdict, as a clause; empty if it gets one."""
        return self.scores.withheld

    @property
    def tuned(self) -> dict[str, Any]:
        """The values that its search chose, by key; empty if it had no search."""
        if not self.searches:
            return {}
        return dict(self.searches[-1].best.values)

    @property
    def chosen(self) -> dict[str, Any]:
        """All its values that a search chose, by key: its own, or one that `tuned=` names."""
        return self.origin.tuned | self.tuned

    @property
    def tuning_trials(self) -> int:
        """How many trials went into the `chosen` values. It is 0 for a run that was not tuned."""
        return self.origin.tuned_trials + sum(len(search.rows) for search in self.searches[-1:])

    @property
    def trials(self) -> pd.DataFrame | None:
        """The rows of trials.csv; None if it had no search."""
        if not self.searches:
            return None
        return table_of(self.searches)

    @property
    def study(self) -> "optuna.Study | None":
        """Its search as an Optuna study; None if it had none."""
        if not self.searches:
            return None
        return self.searches[-1].study()

    @property
    def config(self) -> dict[str, Any]:
        """The configuration that was fitted: that of `origin`, with the `tuned` values."""
        return as_tuned(self.origin.config, self.tuned)

    @property
    def options(self) -> dict[str, str]:
        """The option of each group that was fitted, also where a search chose it."""
        chosen = {key: str(label(value)) for key, value in self.tuned.items()}
        return {group: chosen.get(group, name) for group, name in self.origin.choices.items()}

    def __repr__(self) -> str:
        return f"<Result on {self.dataset}: {self.scores.verdict}>"
