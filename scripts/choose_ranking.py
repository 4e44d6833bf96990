"""Print what each part of experiment=csi300_updated is worth, on dates before 2017 alone.

It needs the extra `all`, and the universes in the data folder. It takes about 20 minutes.
"""

import nextbell
from nextbell.data.datasets.base import default_data_dir

EARLY = "dataset.end=2016-12-31 bundle=false portfolio=simple"
CSI = "split.test_start=2013-01-01 split.train_bars=1215"
UPDATED = f"experiment=csi300_updated {CSI}"
OTHERS = "lstm_by_date lstm_of_bars mlp trees reversal momentum low_volatility"
ALONE = " ".join([UPDATED, *(f"model.members.{name}=null" for name in OTHERS.split())])
ELSEWHERE = "experiment=csi300_updated split.test_start=2015-07-01 dataset=universe dataset.path="
UNIVERSES = default_data_dir() / "universes"
RUNS = {
    "the whole": UPDATED,
    "`experiment=csi300`": f"experiment=csi300 {CSI}",
    "its first LSTM alone": ALONE,
    "without updates": f"{ALONE} split.update_every=null refit_on_validation=false",
    "with ranks as labels": f"{ALONE} target.label=rank",
    "with z-scores as labels": f"{ALONE} target.label=zscore",
    "without VWAP, turnover, size and sectors": f"{ALONE} ~features.activity ~features.context",
    "without large moves and locked bars": f"{ALONE} ~features.extremes",
    "with the correlation as its loss": (
        f"{ALONE} model.members.lstm.loss=correlation model.members.lstm.trainer.batches=by_date"
    ),
    **{
        f"the whole, on {name}": f"{ELSEWHERE}{UNIVERSES / name / 'prices.parquet'}"
        for name in ("sp500_wiki", "nasdaq")
    },
}

if __name__ == "__main__":
    print("| forecaster | IC | rank IC | best naive rule | p |\n|---|---|---|---|---|")
    for name, overrides in RUNS.items():
        scores = nextbell.train(*overrides.split(), *EARLY.split()).scores
        naive = max(rule["rank_ic"] for rule in scores.baselines.values())
        figures = (f"{x:.3f}" for x in (scores.model["ic"], scores.model["rank_ic"], naive))
        print(f"| {name} | {' | '.join(figures)} | {scores.p_value:.2g} |", flush=True)
