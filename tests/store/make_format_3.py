"""How format_3.tar.xz was made. It needs nextbell 0.3.0 on the path, and is not run by the tests.

    cd EMPTY_FOLDER && python make_format_3.py
    tar -cJf format_3.tar.xz runs

All prices are simulated. Beside each bundle, expected.csv holds what 0.3.0 forecast from it on the
last five dates. A run on a file keeps it with five more dates as `later.csv`, and its log has
the forecasts of the first three. The run `universe` also has the orders for its `holdings.csv`.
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
    "universe": "dataset=universe dataset.path=stocks.csv target=rank cross_section=rank model=gru "
    "split.update_every=10 portfolio=optimized backtest.capital=1000000",
    "search": "-m hydra/sweeper=optuna model.estimator.alpha=0.1,10,1000 denoiser=none,wavelet",
    "sweep": "-m model=ridge,mlp seed=0,1 bundle=true",
    "tuned": "model=decision_tree tuner=random",
    "price": "target=price model=lightgbm",
    "volatility": "target=volatility model=lstm dataset.clustering=0.9",
    "following": f"{STOCKS} model=ranking_following window=20 split.update_every=10 "
    "dataset.rows=450 "
    "features=[alpha158,candles,unranked_candles,styles,activity,context,naive_styles]",
    "formulas": f"{STOCKS} features=formulas features.formulas.expressions.level=Log($close) "
    "features.formulas.expressions.turn=Rank($close,5)",
    "tabnet": "model=lstm_tablstm scaler=none feature_selector=tabnet feature_selector.keep=3",
    "hybrid": "target=price model=mlp_covid feature_selector=hybrid",
}
GROUPS = (
    "dataset denoiser decomposition features cross_section scaler feature_selector row_filter "
    "model tuner target split portfolio"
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
    from nextbell.sources.simulated import simulate

    simulate(DAYS, 0)[:days].rename_axis("date").to_csv("stock.csv")
    tickers = ["000001", "NA", "=A", "B", "C", "D"]
    bars = {
        name: simulate(DAYS, seed, coefficient=0.4, lag=2)[:days]
        for seed, name in enumerate(tickers)
    }
    bars["D"] = bars["D"].drop(DAYS[305:310])
    pd.concat(bars, names=["ticker", "date"]).to_csv("stocks.csv")


def make(name):
    from nextbell.cli.main import main
    from nextbell.live.predict import predict
    from nextbell.store import bundle

    words = SMALL.split() + ([*CHEAP.split(), *CASES[name].split()] if CASES[name] else [])
    overrides = {word.partition("=")[0]: word for word in words if word != "-m"}
    file = overrides.get("dataset.path", "").partition("=")[2]
    if file:
        del overrides["dataset.rows"]
    folder = Path("runs", name)
    place = ["-m", f"hydra.sweep.dir={folder}"] if "-m" in words else [f"hydra.run.dir={folder}"]
    write_prices(330)
    assert main(["train", *place, *overrides.values()]) == 0
    for about in folder.rglob("bundle.json"):
        run = about.parents[1]
        loaded = bundle.load(run)
        universe = loaded.setup.universe
        days = np.arange(len(universe) - 5, len(universe))
        loaded.fitted.predict(universe, days).to_csv(run / "expected.csv", index_label="row")
    for days in (331, 332, 333) if file else ():
        write_prices(days)
        noon = DAYS[days].tz_localize("UTC") + pd.Timedelta(hours=12)
        assert predict(folder, Path(file), now=noon).logged
    if name == "universe":
        holdings = folder / "holdings.csv"
        holdings.write_text("ticker,shares\nB,1000\nC,2000\nCASH,500000\n")
        assert main(["predict", str(folder), "--prices", file, "--holdings", str(holdings)]) == 0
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
