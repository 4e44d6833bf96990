"""How format_2.tar.xz was made. It needs nextbell 0.2.0 on the path, and is not run by the tests.

    cd EMPTY_FOLDER && python make_format_2.py
    tar -cJf format_2.tar.xz runs

All prices are simulated. Beside each bundle, expected.csv holds what 0.2.0 forecast from it on the
last five dates. A run on a file keeps it with five more dates as `later.csv`, and its log has
the forecasts of the first three.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

SMALL = "dataset=planted dataset.rows=330 budget=smoke split.test_fraction=0.1 report=false"
CHEAP = "denoiser=none features=returns feature_selector=none model=ridge window=5"
STOCKS = "dataset=planted_universe dataset.stocks=6 target=rank cross_section=rank"
CASES = {
    "default": None,
    "one_stock": "dataset=csv dataset.path=stock.csv model=logistic",
    "universe": "dataset=universe dataset.path=stocks.csv dataset.members=members.csv target=rank",
    "tuned": "model=decision_tree tuner=random",
    "sweep": "model=ridge,mlp seed=0,1 bundle=true",
    "alpha158": f"{STOCKS} features=alpha158 model=lightgbm_qlib window=1",
    "ranking_ensemble": f"{STOCKS} features=[candles,styles] model=ranking_ensemble",
    "pooled_trend": "dataset=planted_universe dataset.stocks=4 target=trend model=tcn denoiser=ssa",
    "return": "target=return model=transformer denoiser=vmd",
    "path": "target=path target.horizon=3 model=per_component",
    "garch": "target=volatility model=garch dataset.clustering=0.9",
    "dae": "target=price model=dlinear denoiser=dae",
    "tabnet": "model=tabnet feature_selector=tabnet feature_selector.keep=3",
    "components": "model=patchtst features=components denoiser=ceemdan window=20",
}
GROUPS = (
    "dataset denoiser decomposition features cross_section scaler feature_selector row_filter "
    "model tuner target split"
)
NEEDS = {
    "csv": ["dataset.path=stock.csv"],
    "universe": ["dataset.path=stocks.csv"],
    "yahoo": ["dataset.ticker=ACME"],
    "yahoo_universe": ["dataset.tickers=[ACME,ZENITH]"],
    "change_point": ["model=ridge"],
}
DAYS = pd.bdate_range("2005-01-03", periods=335)


def write_prices(days):
    from nextbell.data.simulated import simulate

    simulate(DAYS, 0)[:days].rename_axis("date").to_csv("stock.csv")
    tickers = ["000001", "NA", "=A", "B", "C", "D"]
    bars = {name: simulate(DAYS, seed)[:days] for seed, name in enumerate(tickers)}
    bars["D"] = bars["D"].drop(DAYS[305:310])
    pd.concat(bars, names=["ticker", "date"]).to_csv("stocks.csv")
    starts = [DAYS[0]] * 5 + [DAYS[100]]
    pd.DataFrame({"ticker": tickers, "start": starts, "end": None}).to_csv(
        "members.csv", index=False
    )


def make(name):
    from nextbell.cli.main import main
    from nextbell.live.predict import predict
    from nextbell.store import bundle

    words = SMALL.split() + ([*CHEAP.split(), *CASES[name].split()] if CASES[name] else [])
    overrides = {word.partition("=")[0]: word for word in words}
    file = overrides.get("dataset.path", "").partition("=")[2]
    if file:
        del overrides["dataset.rows"]
    folder = Path("runs", name)
    place = ["-m", f"hydra.sweep.dir={folder}"] if name == "sweep" else [f"hydra.run.dir={folder}"]
    write_prices(330)
    assert main(["train", *place, *overrides.values()]) == 0
    for about in folder.rglob("bundle.json"):
        run = about.parents[1]
        loaded = bundle.load(run)
        market = loaded.setup.market
        rows = np.arange(len(market) - 5, len(market))
        loaded.fitted.predict(market, rows).to_csv(run / "expected.csv", index_label="row")
    for days in (331, 332, 333) if file else ():
        write_prices(days)
        noon = DAYS[days].tz_localize("UTC") + pd.Timedelta(hours=12)
        assert predict(folder, Path(file), now=noon).logged
    if file:
        write_prices(335)
        shutil.copy(file, folder / "later.csv")
    # Hydra's own files name the folder that the command ran in. Pages and locks are not read back.
    for pattern in ("hydra.yaml", "multirun.yaml", "*.lock", "*.html", "*.png", "*.pdf", "*.svg"):
        for path in folder.rglob(pattern):
            path.unlink()
    shutil.rmtree(folder / "figures", ignore_errors=True)


def write_options():
    """Every built-in option as a configuration, with whatever a bundle would hold of it."""
    from nextbell.config.compose import compose, options, settle
    from nextbell.core.errors import UserError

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
    for case in CASES:
        make(case)
    write_options()
