"""Formulas, factor screening, the optimiser and a walk-forward, each beside its best peer.

The peers need an environment of their own, py-alpha-lib Python 3.12, and KunQuant a C++ compiler:

    python3.12 -m venv peers
    peers/bin/pip install KunQuant py-alpha-lib cvxportfolio alphalens-reloaded "darts[torch]"
    peers/bin/pip install pyarrow
    python scripts/benchmark.py formulas screening optimiser walk_forward --peers peers/bin/python
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_qlib import ONE_THREAD, cost

import nextbell
from nextbell.data.datasets.base import default_data_dir
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.datasets import load_universe
from nextbell.experiment.loop import walk
from nextbell.features.alpha158 import Alpha158
from nextbell.forecaster.feature_table import block

Row = tuple[str, str]
JOBS = Path(__file__).resolve().with_name("peer_jobs.py")
DAYS = 871


def peer(*arguments: object) -> dict[str, float]:
    """What a job of peer_jobs.py prints; nothing if no Python with the peers was named."""
    if not (python := os.environ.get("NEXTBELL_PEERS")):
        return {}
    words, variables = [python, JOBS, *map(str, arguments)], os.environ | ONE_THREAD
    variables["RAYON_NUM_THREADS"] = "1"  # For those in Rust.
    done = subprocess.run(words, env=variables, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def against(ours: float, theirs: float | None, name: str) -> str:
    rest = f"; {name} {theirs:.1f} s; {ours / theirs:.2f} of its time" if theirs else ""
    return f"{ours:.1f} s of CPU{rest}"


def formulas() -> Iterator[Row]:
    prices = default_data_dir() / "universes" / "csi300" / "prices.parquet"
    overrides = ["dataset=universe", f"dataset.path={prices}"]
    universe = load_universe(settle(compose(overrides)))

    def seconds(stage: nextbell.Formulas, data: nextbell.Universe = universe) -> float:
        return min(cpu(lambda: all(1 for _ in stage.transform_panel(data))) for _ in range(3))

    theirs = peer("kunquant", prices).get("seconds")
    yield "Alpha158 for every bar", against(seconds(Alpha158()), theirs, "KunQuant")
    close, volume = universe.table("close"), universe.table("volume")

    def ranks(table: pd.DataFrame) -> pd.DataFrame:
        return table.rank(axis=1, pct=True)

    kinds = {
        "CSRank(Corr($close, $volume, N))": lambda n: ranks(close.rolling(n).corr(volume)),
        "CSRank(Std($close / Ref($close, 1), N))": lambda n: ranks(
            (close / close.shift()).rolling(n).std()
        ),
        "Mean(CSRank($volume), N)": lambda n: ranks(volume).rolling(n).mean(),
        "Rank($volume, N) - CSMean(Rank($volume, N))": lambda n: (
            volume.rolling(n).rank(pct=True).pipe(lambda x: x.sub(x.mean(axis=1), axis=0))
        ),
        "$close / Max($close, N)": lambda n: close / close.rolling(n).max(),
    }
    windows = range(5, 105, 5)
    texts = [text.replace("N", str(n)) for text in kinds for n in windows]
    in_pandas = cpu(lambda: all(len(kind(n)) for kind in kinds.values() for n in windows))
    ours = seconds(nextbell.Formulas(texts))
    yield "100 other formulas", against(ours, in_pandas, "pandas")
    theirs = peer("alpha_lib", prices, *windows).get("seconds")
    yield "the same", against(ours, theirs, "py-alpha-lib")
    quotes = f"dataset.attributes=[{prices.with_name('daily_extras.parquet')}]"
    quoted = load_universe(settle(compose([*overrides, quotes])))
    ours = seconds(nextbell.Formulas(texts), quoted)
    yield "the same, at each day's quoted level", against(ours, theirs, "py-alpha-lib")


def screening() -> Iterator[Row]:
    chain = "dataset=csi300", "features=alpha158", "split.test_start=2017-01-01"
    seconds, gigabytes = cost(
        [sys.executable, "-m", "nextbell", "factors", *chain, "hydra.run.dir=f"], Path()
    )
    yield "Alpha158 on the CSI 300", f"{seconds:.0f} s of CPU, {gigabytes:.2f} GB"
    ours = pd.read_csv("f/factors.csv").set_index(["factor", "horizon"]).loc["ROC20", 5]
    universe = load_universe(settle(compose(["dataset=csi300", "dataset.end=2016-12-31"])))
    frame, rows = block("a", Alpha158().transform_panel, universe), nextbell.Rows.on(universe)
    keys = {"date": universe.dates[rows.days], "asset": rows.tickers()["ticker"]}
    table = pd.DataFrame(keys | {"factor": frame.values[:, frame.names.index("ROC20")]})
    table[rows.days > Alpha158().warmup].set_index(list(keys)).to_parquet("factor.parquet")
    universe.table("close").to_parquet("closes.parquet")
    for key, theirs in peer("alphalens", "factor.parquet", "closes.parquet").items():
        yield f"{key} of ROC20 over 5 bars", f"{ours[key]:.6f}; alphalens {theirs:.6f}"


def optimiser() -> Iterator[Row]:
    """Stocks with ten common factors, and scores that have an IC of 0.05."""
    dates, rng, seconds = (
        pd.bdate_range("2015-01-05", periods=DAYS + 260),
        np.random.default_rng(0),
        {},
    )
    for stocks in (300, 3000):
        own = rng.normal(0, 0.018, (len(dates), stocks))
        moves = pd.DataFrame(
            own + rng.normal(0, 0.004, (len(dates), 10)) @ rng.normal(size=(10, stocks)), dates
        ).add_prefix("S")
        scores = 0.05 * np.roll(own, -2, axis=0) / 0.018 + rng.normal(size=own.shape)
        closes = (1 + moves).cumprod()
        universe = nextbell.Universe.of_bars({k: v.to_frame("close") for k, v in closes.items()})
        rows = nextbell.Rows.on(universe, np.arange(len(dates) - DAYS, len(dates)))
        signal = rows.pick(pd.DataFrame(scores, dates, moves.columns)[universe.tickers])
        views = pd.DataFrame({"signal": signal, **rows.tickers()}, rows.days)
        backtest = nextbell.Backtest(cost_bps=10, slippage_bps=0, policy=nextbell.Optimized())
        seconds[stocks] = cpu(lambda: backtest.run(universe, views, 1, 1))  # noqa: B023
        if stocks == 300:
            moves.shift(-2).fillna(0).to_parquet("returns.parquet")
            pd.DataFrame(0.05 * 0.018 * scores, dates, moves.columns).to_parquet(
                "forecasts.parquet"
            )
            theirs = peer("cvxportfolio", "returns.parquet", "forecasts.parquet", DAYS)
            yield (
                f"{DAYS} days of 300 stocks",
                against(seconds[300], theirs.get("seconds"), "cvxportfolio"),
            )
    yield "3,000 stocks", f"{seconds[3000]:.0f} s, {seconds[3000] / seconds[300]:.1f} times as long"


def walk_forward() -> Iterator[Row]:
    """Whole processes on one thread: five fits on 5,000 bars, at nextbell's default sizes.

    nextbell stops each fit early, as it does by default. Darts has no such default, so it is given
    the number of epochs that each of those fits took.
    """
    simulate(pd.bdate_range("2000-01-03", periods=5000), 7).to_csv("index.csv")
    chain = (
        "dataset=csv dataset.path=index.csv target=return denoiser=none features=close "
        "feature_selector=none bundle=false report=false"
    )
    for kind in ("lstm", "tcn"):
        overrides = [f"model={kind}", *chain.split()]
        setup = build_setup(settle(compose(overrides)))
        steps = walk(setup, setup.folds())
        epochs = [len(step.fitted.model_.history_["training loss"]) for step in steps]
        ours, _ = cost([sys.executable, "-m", "nextbell", "train", *overrides], Path())
        theirs = None
        if python := os.environ.get("NEXTBELL_PEERS"):
            theirs, _ = cost([python, JOBS, "darts", "index.csv", kind, *epochs], Path())
        yield f"{kind}, {sum(epochs)} epochs in all", against(ours, theirs, "Darts")
