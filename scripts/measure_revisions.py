"""What `lookahead=[revisions]` alone adds to TabLSTM's ROC-AUC, on the same test rows.

The arguments are the datasets, and any further overrides, such as `dja sse seed=1`.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.run import evaluate
from nextbell.numerics.stats.comparison import interval, resamples

HORIZON = 30


def forecasts(*overrides: str) -> pd.DataFrame:
    setup = build_setup(settle(compose(["experiment=tablstm", *overrides])))
    return evaluate(setup).predictions.set_index("date")


def row(market: str, overrides: list[str]) -> str:
    causal = forecasts(f"dataset={market}", *overrides)
    revised = forecasts(f"dataset={market}", "lookahead=[revisions]", *overrides)
    assert causal.index.equals(revised.index)
    truth = causal["y_true"].to_numpy()

    def areas(rows: np.ndarray) -> list[float]:
        if len(set(truth[rows])) < 2:
            return [np.nan, np.nan]
        return [roc_auc_score(truth[rows], run["score"].iloc[rows]) for run in (causal, revised)]

    before, after = areas(np.arange(len(truth)))
    low, high = interval([np.diff(areas(rows))[0] for rows in resamples(len(truth), HORIZON)])
    gain = f"{after - before:+.3f} ({low:+.3f} to {high:+.3f})"
    return f"| {market} | {len(truth)} | {before:.3f} | {after:.3f} | {gain} |"


if __name__ == "__main__":
    overrides = [argument for argument in sys.argv[1:] if "=" in argument]
    for name in [argument for argument in sys.argv[1:] if "=" not in argument] or ["dja"]:
        print(row(name, overrides), flush=True)
