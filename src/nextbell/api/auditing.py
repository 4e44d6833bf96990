"""`audit`: testing a configuration for look-ahead."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from nextbell.api.display import block
from nextbell.api.job import Folder, Job, composer_for
from nextbell.core.errors import UserError
from nextbell.experiment.leakage import audit as checks
from nextbell.experiment.leakage.audit import Leak
from nextbell.experiment.run import evaluate
from nextbell.experiment.setup import Setup


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport:
    """What an audit found. Printed, or in a notebook, it says so in sentences.

    Attributes:
        leaks: The stages that look ahead, in the order of the pipeline, each with how.
        passed: The stages in which none was found.
        notes: Findings that are not look-ahead.
        switches: The look-ahead that the configuration asks for.
        on_noise: A row for each market of pure noise: the model's leading score, the best
            baseline's, and the p-value of skill.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> leaky = "model=ridge", "lookahead=[scaler]"
        >>> report = nextbell.audit(*leaky, *inputs, prices=prices, simulations=0)
        >>> [leak.stage for leak in report.leaks]
        ['scaler']
    """

    leaks: Sequence[Leak]
    passed: Sequence[str]
    notes: Sequence[str]
    switches: Sequence[str]
    on_noise: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join([*self._leaks(), *self._rest()])

    def _repr_html_(self) -> str:
        if self.on_noise.empty:
            return block(self._leaks(), self._rest(), [])
        lines = [*self._rest(), "The score that pure noise gets:"]
        return block(self._leaks(), lines, [self.on_noise])

    def _leaks(self) -> list[str]:
        return [
            f"{'Also' if i else 'LOOK-AHEAD first'} in {leak.stage}: {leak.text}."
            for i, leak in enumerate(self.leaks)
        ]

    def _rest(self) -> list[str]:
        lines = []
        if self.switches and not self.leaks:
            names = ",".join(self.switches)
            lines.append(f"lookahead=[{names}] changes nothing in this configuration.")
        if not self.leaks:
            lines.append(f"No look-ahead found in: {', '.join(self.passed)}.")
        return [*lines, *(f"Note: {note}" for note in self.notes)]


def audit(
    *overrides: str,
    prices: pd.DataFrame | pd.Series | None = None,
    config_dir: Folder | None = None,
    simulations: int = 3,
) -> AuditReport:
    """Test a configuration for look-ahead, stage by stage, as `nextbell audit` does.

    - For side data, membership, the split and the labels, all that follows a date is replaced with
      random data, at 12 dates. A label must also be open when its forecast is issued.
    - For the denoiser and the feature sets, the history is cut short at over 600 bars for a stage
      of your own, and over 100 for a built-in one. In a universe, the stock with the longest
      history is used.
    - A denoiser is fitted on a random walk, and must say nothing of that walk's next five returns.
    - The scaler, the selector and the model are fitted again with another future.

    A leak that touches one row in a hundred, at random, slips through about once in 400 audits. A
    stage that reads its own file is named as not checked.

    Args:
        overrides: As for `train`.
        prices: As for `train`.
        config_dir: As for `train`.
        simulations: On how many markets of pure noise the configuration is also run.

    Example:
        >>> inputs = "denoiser=none", "features=returns", "feature_selector=none", "window=1"
        >>> len(nextbell.audit("model=ridge", *inputs, prices=prices, simulations=0).leaks)
        0
    """
    if simulations < 0:
        raise UserError(f"The number of simulations must be 0 or more, not {simulations}.")
    setup = Job.of(overrides, composer_for(config_dir), prices).setup
    findings = checks.audit(setup)
    table = _scores_on_noise(setup, simulations)
    return AuditReport(findings.leaks, findings.passed, findings.notes, setup.lookahead, table)


def _scores_on_noise(setup: Setup, simulations: int) -> pd.DataFrame:
    target = setup.forecaster.target
    metric = target.headline
    best = max if target.higher_is_better else min
    rows = {}
    for number, noise in enumerate(checks.on_noise(setup, simulations), 1):
        scores = evaluate(noise).scores
        naive = best(metrics[metric] for metrics in scores.baselines.values())
        rows[f"random walk {number}"] = [scores.model[metric], naive, scores.p_value]
    return pd.DataFrame.from_dict(rows, orient="index", columns=[metric, "best baseline", "p"])
