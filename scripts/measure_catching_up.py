"""Print what catching up on the validation rows is worth, on dates before every test span.

It needs the extra `all`, and the markets and the CSI 300 in the data folder. It takes 10 minutes.
"""

import numpy as np

import nextbell

CHAIN = "denoiser=none feature_selector=none bundle=false workers=1"
MARKETS = [f"dataset={name}" for name in ("sp500", "ftse", "sse", "nifty")]
VOLATILITY = (
    "target=volatility features=candles dataset.start=2000-01-01 split.test_start=2006-01-01 "
    "dataset.end=2011-12-31"
)
RANKING = (
    "target=rank features=[candles,styles] cross_section=rank window=10 dataset.start=2008-01-01 "
    "split.test_start=2013-01-01 dataset.end=2016-12-31 split.refit_every=488"
)
TASKS = [
    (VOLATILITY, MARKETS, ("har", "ridge", "lightgbm", "lstm", "mlp"), ("qlike", "coverage")),
    (RANKING, ["dataset=csi300"], ("ridge", "lightgbm", "sequence_mlp"), ("rank_ic",)),
]
SINGLE_FITS = (
    "target=volatility features=candles dataset.start=2000-01-01 split.test_start=2011-01-01 "
    "dataset.end=2016-12-31 split.refit_every=520"
)


def qlike_by_fit(overrides: str) -> np.ndarray:
    """The mean QLIKE of each fold of a run."""
    table = nextbell.train(*overrides.split()).predictions
    ratio = table["y_true"] / table["y_pred"]
    return (ratio - np.log(ratio) - 1).groupby(table["fold"]).mean().to_numpy()


def print_single_fits() -> None:
    """How many fits it made worse, and the mean change of their QLIKE."""
    print("| model | fits made worse | mean change |\n|---|---|---|")
    for model in ("ridge", "lightgbm", "lstm", "mlp"):
        changes = []
        for market in MARKETS:
            line = f"{CHAIN} {SINGLE_FITS} {market} model={model} refit_on_validation="
            changes.extend(qlike_by_fit(line + "true") / qlike_by_fit(line + "false") - 1)
        worse = sum(change > 0 for change in changes)
        print(f"| `{model}` | {worse} of {len(changes)} | {np.mean(changes):+.1%} |", flush=True)


if __name__ == "__main__":
    print_single_fits()
    print("| model | metric | held out | caught up |\n|---|---|---|---|")
    for task, datasets, models, metrics in TASKS:
        for model in models:
            lines = [f"{CHAIN} {task} {data} model={model}".split() for data in datasets]
            scores = [
                [nextbell.train(*line, f"refit_on_validation={on}").scores.model for line in lines]
                for on in (False, True)
            ]
            for metric in metrics:
                means = (f"{np.mean([run[metric] for run in runs]):.4f}" for runs in scores)
                print(f"| `{model}` | {metric} | {' | '.join(means)} |", flush=True)
