"""Print what catching up on the validation rows is worth, on dates before every test span.

It needs the extra `all`, and the markets and the CSI 300 in the data folder. It takes 6 minutes.
"""

import numpy as np

import nextbell

CHAIN = "denoiser=none feature_selector=none bundle=false"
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

if __name__ == "__main__":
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
