"""Whether a date's forecast is the same whichever other dates are forecast with it.

A fold's test dates are forecast together, for speed. Each sample ends at its own bar, but the next
sample holds the next bar, so a stage that mixes samples can read the future.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nextbell.data.rows import Rows
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import cache_check
from nextbell.forecaster.chain import Forecaster

Probe = Callable[[Rows], np.ndarray]

FEWEST_DATES, MOST_DATES, MOST_SAMPLES = 8, 128, 2400  # Of a fold, that are forecast again.
TOLERANCE = 1e-3  # Of the forecasts' spread. Single precision rounds differently in each batch.
NOT_REPEATABLE = (
    "the {part}'s forecast for a date changes from call to call, or with the earlier dates that "
    "are forecast with it, so it cannot be checked, and `predict` would give another. Make each "
    "forecast from its own sample alone"
)


def provenance(fitted: Forecaster, tested: Rows) -> Provenance:
    """What a verdict may say of `fitted`, which forecast the samples `tested` in one call."""
    days = np.unique(tested.days)
    count = np.clip(MOST_SAMPLES * len(days) // len(tested), FEWEST_DATES, MOST_DATES)
    rows = tested[tested.days <= days[:count][-1]]
    probes: dict[str, Probe] = {
        "model": partial(fitted.outputs, unscaled=fitted.inputs_.unscaled(rows.universe))
    }
    if cache_check.is_plug_in(fitted.target):
        probes["target"] = lambda part: (
            fitted.forecast(part).select_dtypes("number").to_numpy(float)
        )
    with cache_check.rechecking(fitted) as caches:
        for part, probe in probes.items():
            if found := _dependence(part, probe, rows):
                return found
    return cache_check.provenance({k: v for k, v in caches.items() if k == cache_check.MODEL})


def _dependence(part: str, probe: Probe, rows: Rows) -> Provenance | None:
    together, days = probe(rows), np.unique(rows.days)
    slack = TOLERANCE * np.nanstd(together, axis=0) + 1e-6 * np.abs(together)

    def same(chosen: np.ndarray) -> bool:
        kept = np.isin(rows.days, chosen)
        try:
            apart = probe(rows[kept])
        except Exception:  # It needed the samples that are gone, and may fail in any way.
            return False
        return (
            apart.shape == together[kept].shape
            and not (np.abs(apart - together[kept]) > slack[kept]).any()
        )

    alone = days[[0, len(days) // 2, -1]]
    if len(days) < 2 or all(map(same, [days[::2], *alone[:, None]])):
        return None
    ends = np.unique(np.linspace(0, len(days) - 2, FEWEST_DATES).astype(int))
    if same(days) and not all(same(days[: end + 1]) for end in ends):
        return Provenance([f"found in the {part}, which reads later dates of its batch"])
    return Provenance(withheld=NOT_REPEATABLE.format(part=part))
