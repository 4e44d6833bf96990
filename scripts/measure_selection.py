"""Whether TabLSTM finds factors that are planted among an index's real ones.

A planted factor is the 30-bar label plus noise, which is drawn anew for each seed.

    python scripts/measure_selection.py sp500 dja model=gbdt --kinds linear size product
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score

from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.loop import step
from nextbell.features.columns import Columns

HORIZON = 30
KINDS = ("linear", "size", "product")


def planted(kind: str, rises: np.ndarray, auc: float, seed: int) -> list[np.ndarray]:
    """One factor whose value or `size` has this ROC-AUC, or two whose `product` has it."""
    rng = np.random.default_rng(seed)
    score = np.sqrt(2) * ndtri(auc) * (rises - 0.5) + rng.normal(size=len(rises))
    sign = rng.choice([-1, 1], len(rises))
    if kind == "linear":
        return [score]
    if kind == "size":  # Bell-shaped, as other factors are.
        return [sign * ndtri(0.5 + ndtr(score / score.std()) / 2)]
    root = sign * np.sqrt(np.abs(score))
    return [root, root * np.sign(score)]


def measure(overrides: list[str], kind: str, auc: float, seed: int) -> tuple[float, list[int]]:
    """One fit's ROC-AUC on the test rows, and each planted factor's place in its ranking."""
    config = compose(["experiment=tablstm", "split.refit_every=null", f"seed={seed}", *overrides])
    setup = build_setup(settle(config))
    close = setup.universe.market.close
    move = (close.shift(-HORIZON) - close).to_numpy()
    factors = {f"planted_{i}": one for i, one in enumerate(planted(kind, move > 0, auc, seed))}
    universe = setup.universe.with_markets(
        lambda market: replace(market, bars=market.bars.assign(**factors))
    )
    setup = replace(setup, universe=universe)
    setup.forecaster.features["planted"] = Columns(list(factors))
    taken = step(setup, setup.folds()[0])
    forecasts = taken.forecasts[np.isfinite(move[taken.forecasts.index])]
    area = roc_auc_score(move[forecasts.index] > 0, forecasts["probability"])
    selector = taken.fitted.inputs_.selector_
    scores = dict(zip(selector.names_, selector.scores_, strict=True))
    return area, [int(np.sum(selector.scores_ >= scores[name])) for name in factors]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("arguments", nargs="+", metavar="DATASET|KEY=VALUE")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--auc", type=float, default=0.85)
    parser.add_argument("--seeds", type=int, default=10, metavar="N")
    args = parser.parse_args()
    extra = [argument for argument in args.arguments if "=" in argument]
    for name in [argument for argument in args.arguments if "=" not in argument]:
        for kind in args.kinds:
            overrides = [f"dataset={name}", *extra]
            fits = [measure(overrides, kind, args.auc, seed) for seed in range(args.seeds)]
            areas, places = zip(*fits, strict=True)
            figures = f"lowest ROC-AUC {min(areas):.3f}, mean {np.mean(areas):.3f}"
            print(f"{name}, {kind}: {figures}; places {places}", flush=True)
