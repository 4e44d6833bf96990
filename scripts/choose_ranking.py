"""Print what each part of experiment=csi300_traded is worth, outside its two test spans.

Usage: python scripts/choose_ranking.py [SPAN ...], with any of before_2017, 2020_to_2022 and us.
It needs the extra `all`, and the universes in the data folder. A span takes 15 to 40 minutes.
"""

import sys

import nextbell
from nextbell.data.datasets.base import default_data_dir

UNIVERSES = default_data_dir() / "universes"
LATER = UNIVERSES / "csi300_2018_2026"
SPANS = {
    "before_2017": [
        "split.test_start=2013-01-01",
        "dataset.end=2016-12-31",
        "split.train_bars=1215",
    ],
    "2020_to_2022": [
        "dataset=universe",
        f"dataset.path={LATER / 'prices.parquet'}",
        f"dataset.members={LATER / 'members.csv'}",
        "dataset.calendar=XSHG",
        "dataset.region=china",
        "split.test_start=2020-09-01",
        "dataset.end=2022-12-31",
    ],
    "us": [
        "dataset=universe",
        f"dataset.path={UNIVERSES / 'sp500_wiki' / 'prices.parquet'}",
        "split.test_start=2015-07-01",
    ],
}
# One feed-forward network stands in for the ensemble, where a part is the same for all members.
ALONE = " ".join(f"model.members.{name}=null" for name in ("gru", "mlp", "trees", "low_volatility"))
TRAINER = "model.members.mlp_with_habits.trainer"
CANDIDATES = {
    "one network alone": ALONE,
    "with the label of one day": f"{ALONE} target.horizon=1 target.shorter=[]",
    "with the label of five days only": f"{ALONE} target.shorter=[]",
    "without replay": f"{ALONE} {TRAINER}.replay=0",
    "without updates": f"{ALONE} split.update_every=null",
    "without habits": f"{ALONE} ~features.habits ~features.market_state",
    "the whole": "",
    "the whole without low volatility": "model.members.low_volatility=null",
    "the whole, with weights that follow their record closely": "model.prior=100",
}


def figures(overrides: list[str]) -> list[str]:
    """One run's rank IC at one day and at five, and its top 50's excess return in percent."""
    run = nextbell.train("experiment=csi300_traded", "portfolio=simple", "bundle=false", *overrides)
    by_horizon = next(one.table for one in run.outcomes if one.title == "IC by horizon")
    excess = run.backtest["top_k"] - run.backtest["equal_weight"]
    rank_ics = [f"{by_horizon['rank IC'][days]:.3f}" for days in (1, 5)]
    years = (excess.index[-1] - excess.index[0]).days / 365.25
    return [*rank_ics, f"{100 * excess.sum() / years:.1f}"]


if __name__ == "__main__":
    print("| span | forecaster | rank IC, 1 day | 5 days | top 50 over equal weights, % |")
    print("|---|---|---|---|---|")
    for span in sys.argv[1:] or SPANS:
        for name, overrides in CANDIDATES.items():
            cells = figures([*SPANS[span], *overrides.split()])
            print(f"| {span} | {name} | {' | '.join(cells)} |", flush=True)
