"""How format_1.tar.xz was made. It needs nextbell 0.1.0 on the path, and is not run by the tests.

    cd EMPTY_FOLDER && python make_format_1.py            # every case but the last
    python make_format_1.py ta_lib_0_6                    # with TA-Lib 0.6.5 installed
    tar -cJf format_1.tar.xz runs

All prices and posts are simulated. Beside each bundle, expected.csv holds what 0.1.0 forecast
from it on the last five bars.
"""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

SMALL = "dataset=planted dataset.rows=330 budget=smoke split.test_fraction=0.1 report=false"
CHEAP = "denoiser=none features=returns feature_selector=none model=ridge window=5"
CASES = {
    "default": None,
    "logistic": "model=logistic",
    "return_increase": "target=return_increase model=svm row_filter=small_moves",
    "price": "target=price model=gbdt scaler=minmax",
    "price_levels": "target=price levels=true model=lstm denoiser=dae features=ohlcv",
    "arima": "target=price model=arima",
    "arima_path": "target=change_point target.horizon=5 target.history=60 model=arima",
    "har": "target=volatility model=har dataset.clustering=0.9",
    "change_point": "target=change_point target.horizon=5 target.history=60 model=lightgbm",
    "recursive": "target=change_point target.horizon=5 target.history=60 target.recursive=true",
    "xgboost": "model=xgboost target.horizon=3 denoiser=wavelet",
    "catboost": "model=catboost feature_selector=hybrid",
    "knn": "model=knn features=ta72 feature_selector=pca",
    "tabnet": "model=tabnet feature_selector=tabnet feature_selector.keep=3",
    "cnn": "model=cnn feature_selector=lasso test_noise=0.1",
    "two_stream_gru": "model=two_stream_gru features=covid30 feature_selector=spearman",
    "ensemble": "model=ensemble feature_selector=random_forest",
    "tuned": "model=decision_tree tuner=random",
    "pre_open": "issued=pre_open features=world model=signed_ridge window=1",
    "text": "model=mixer features=[returns,text] features.text.posts.file=posts.csv",
    "lookahead": "lookahead=[scaler]",
    "sweep": "model=ridge,logistic seed=0,1 bundle=true",
    "ta_lib_0_6": "model=logistic features=[ta40,ta72]",
}
GROUPS = "dataset denoiser features scaler feature_selector row_filter model tuner target split"
NEEDS = {
    "csv": ["dataset.path=prices.csv"],
    "yahoo": ["dataset.ticker=ACME"],
    "change_point": ["model=ridge"],
}


def write_side_data():
    from nextbell.sources.simulated import simulate

    days = pd.bdate_range("2005-01-03", periods=330)
    Path("data/prices").mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(
        ["sp500", "ftse", "sse", "nifty", "nikkei", "dax", "russell2000", "vix"], 1
    ):
        simulate(days, seed).rename_axis("date").to_csv(f"data/prices/{name}.csv")
    texts = np.random.default_rng(0).choice(["Buyers are lining up", "Expect a sell-off"], 330)
    stamps = days.tz_localize("UTC") + pd.Timedelta(hours=15)
    pd.DataFrame({"timestamp": stamps, "text": texts}).to_csv("data/posts.csv", index=False)


def make(name):
    from nextbell.cli.main import main
    from nextbell.experiment import bundle

    words = SMALL.split() + ([*CHEAP.split(), *CASES[name].split()] if CASES[name] else [])
    overrides = list({word.partition("=")[0]: word for word in words}.values())
    folder = Path("runs", name)
    place = ["-m", f"hydra.sweep.dir={folder}"] if name == "sweep" else [f"hydra.run.dir={folder}"]
    assert main(["train", *place, *overrides]) == 0
    for about in folder.rglob("bundle.json"):
        run = about.parents[1]
        loaded = bundle.load(run)
        market = loaded.setup.market
        rows = np.arange(len(market) - 5, len(market))
        loaded.fitted.predict(market, rows).to_csv(run / "expected.csv", index_label="row")
        if name != "pre_open":  # Its other markets would be refreshed from their publisher.
            main(["predict", str(run)])
    # Hydra's own files name the folder that the command ran in. Pages and locks are not read back.
    for pattern in ("hydra.yaml", "multirun.yaml", "*.lock", "*.html", "*.png", "*.pdf", "*.svg"):
        for path in folder.rglob(pattern):
            path.unlink()
    shutil.rmtree(folder / "figures", ignore_errors=True)


def write_options():
    """Every built-in option as a configuration, with whatever a bundle would hold of it."""
    from nextbell.core.errors import UserError
    from nextbell.experiment.config import compose, options, settle

    nodes = {}
    for group in GROUPS.split():
        for option in options(group):
            for more in (["dataset=planted"], ["target=price"], ["target=volatility"]):
                typed = [word for word in more if not word.startswith(group)]
                typed += NEEDS.get(option, [])
                with suppress(UserError):
                    config = settle(compose([*typed, f"{group}={option}"]))
                    nodes[f"{group}={option}"] = config[group]
                    break
    Path("runs/options.json").write_text(json.dumps(nodes, default=str))


if __name__ == "__main__":
    write_side_data()
    write_options()
    for case in sys.argv[1:] or list(CASES)[:-1]:
        make(case)
