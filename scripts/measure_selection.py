"""Whether TabLSTM finds factors that are planted among an index's real ones.

A planted factor is the 30-bar label plus noise. The arguments are the datasets, and any further
overrides, such as `sp500 dja feature_selector.noise=null`.
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

from nextbell.config.build import build_setup
from nextbell.config.compose import compose, settle
from nextbell.experiment.loop import Step, step
from nextbell.features.columns import Columns

HORIZON = 30


def run(overrides: list[str], count: int, auc: float, seed: int) -> tuple[Step, np.ndarray]:
    """One fit with `count` planted factors, each of this ROC-AUC; and the test rows' labels."""
    config = compose(["experiment=tablstm", "split.refit_every=null", f"seed={seed}", *overrides])
    setup = build_setup(settle(config))
    market = setup.universe.clock
    move = market.close.shift(-HORIZON) - market.close
    noise = np.random.default_rng(0).normal(size=(count, len(move)))
    planted = {
        f"planted_{i}": np.sqrt(2) * ndtri(auc) * (move > 0) + e for i, e in enumerate(noise)
    }
    universe = setup.universe.with_markets(
        lambda one: replace(one, bars=one.bars.assign(**planted))
    )
    setup = replace(setup, universe=universe)
    setup.forecaster.features["planted"] = Columns(list(planted))
    taken = step(setup, setup.folds()[0])
    return taken, np.sign(move.to_numpy()[taken.forecasts.index])


def area(overrides: list[str], seed: int) -> float:
    taken, moves = run(overrides, 1, 0.85, seed)
    known = np.isfinite(moves)
    return roc_auc_score(moves[known] > 0, taken.forecasts["probability"][known])


if __name__ == "__main__":
    extra = [argument for argument in sys.argv[1:] if "=" in argument]
    for name in [argument for argument in sys.argv[1:] if "=" not in argument] or ["sp500", "dja"]:
        overrides = [f"dataset={name}", *extra]
        areas = []
        for seed in range(10):
            areas.append(area(overrides, seed))
            print(f"{name}, one factor of 0.85, seed {seed}: ROC-AUC {areas[-1]:.3f}", flush=True)
        print(f"{name}: lowest {min(areas):.3f}, mean {np.mean(areas):.3f}")
        kept = [
            set(run(overrides, 10, 0.7, seed)[0].fitted.inputs_.selector_.kept())
            for seed in range(3)
        ]
        shared = [len(one & other) for one, other in combinations(kept, 2)]
        print(f"{name}, ten factors of 0.7: pairs of seeds share {shared} of 10", flush=True)
