"""The checks that every run makes of its inputs and its model, once the folds are done."""

from collections.abc import Sequence

from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import batch_check, levels, spot_checks
from nextbell.experiment.loop import Step


def provenance(steps: Sequence[Step], universe: Universe) -> Provenance:
    """What the checks have to say of the forecasts that `steps` made on `universe`."""
    fitted, past = steps[-1].fitted, universe.known_at(steps[-1].fold.cutoff)
    longest = max(steps, key=lambda step: len(step.fold.test_rows))
    tested = Rows(universe, longest.forecasts.index.to_numpy())
    return (
        spot_checks.provenance(fitted, past, universe)
        | levels.provenance(fitted, past)
        | batch_check.provenance(longest.fitted, tested)
    )
