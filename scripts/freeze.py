"""Record what some thirty commands show and write, to hold a change that should alter nothing.

    python scripts/freeze.py FOLDER            # before the change: record
    python scripts/freeze.py FOLDER --check    # after it: print what differs

Forecasts, backtests, tables, pages and messages are compared as text, less their timings. Names
after the folder choose cases. Those on real prices run only if NEXTBELL_DATA is set.
"""

import argparse
import contextlib
import difflib
import io
import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from nextbell.cli.main import main
from nextbell.data.datasets.simulation import simulate

SMALL = "budget=smoke workers=1 split.refit_every=100"
CHEAP = f"{SMALL} denoiser=none features=returns feature_selector=none model=ridge window=1"
ONE = f"train {CHEAP} dataset=planted dataset.rows=600 report=false"
MANY = f"train {CHEAP} dataset=universe dataset.path=stocks.csv target=rank"
RUN, SWEEP = "hydra.run.dir=out", "-m hydra.sweep.dir=out"
CASES = {
    "default": [f"train {SMALL} dataset=planted dataset.rows=600 {RUN}"],
    "price": [f"{ONE} target=price model=lightgbm split.update_every=40 denoiser=wavelet {RUN}"],
    "volatility": [f"{ONE} target=volatility model=gru window=8 dataset.clustering=0.9 {RUN}"],
    "path": [f"{ONE} target=path target.horizon=3 model=per_component window=10 {RUN}"],
    "trend": [f"{ONE} target=trend model=garch {RUN}"],
    "change_point": [f"train {SMALL} dataset=planted dataset.rows=1500 model=dae_lstm {RUN}"],
    "selectors": [f"{ONE} features=ta40 feature_selector=hybrid,tabnet,pca denoiser=ssa {SWEEP}"],
    "lookahead": [f"{ONE} denoiser=eemd lookahead=[denoiser,scaler,label] {RUN}"],
    "tuned": [f"{ONE} model=decision_tree tuner=bayesian {RUN}"],
    "search": [f"{ONE} hydra/sweeper=optuna model.estimator.alpha=1,100 denoiser=none,vmd {SWEEP}"],
    "sweep": [
        f"{ONE} dataset=planted,random_walk model=ridge,mlp seed=0,1 {SWEEP}",
        "report out --names ridge=Ridge --metrics accuracy,sharpe --out named",
        "report out --by year --out yearly",
    ],
    "arms": [f"{ONE} arm=full,plstm_no_denoiser,plstm_vs_svm,noise_050 {SWEEP}"],
    "own_file": [
        "inspect stock.csv",
        f"train {CHEAP} dataset=csv dataset.path=stock.csv model=logistic {RUN}",
        "predict out --prices newer_stock.csv",
        "predict out --prices newer_stock.csv --json --refit",
        "score out/predictions.csv dataset=csv dataset.path=stock.csv hydra.run.dir=scored",
    ],
    "ranking": [
        "inspect stocks.csv",
        f"{MANY} features=[alpha158,styles] cross_section=rank model=lightgbm {RUN}",
        "predict out --prices newer_stocks.csv",
    ],
    "orders": [
        f"{MANY} portfolio=optimized backtest.capital=1000000 dataset.attributes=[sectors.csv] "
        f"portfolio.max_sector=0.2 backtest.rebalance=W-FRI {RUN}",
        "predict out --prices newer_stocks.csv --holdings holdings.csv",
    ],
    "across": [
        f"{MANY} model=cross_stock window=5 dataset.attributes=[sectors.csv] cross_section=neutral "
        f"split.update_every=30 report=false {RUN}"
    ],
    "pooled": [f"{MANY} target=direction model=sequence_mlp window=5 test_noise=0.1 {RUN}"],
    "factors": [
        "factors dataset=universe dataset.path=stocks.csv features=formulas "
        "features.formulas.expressions.a=-CSRank(Delta($close,2)/$close) "
        "features.formulas.expressions.b=ts_rank(volume,5) hydra.run.dir=out"
    ],
    "audit": [f"audit {CHEAP} dataset=planted dataset.rows=600 denoiser=wavelet features=ta40"],
    "mistakes": [
        f"{ONE} +windw=5",
        f"{ONE} model=lsmt",
        f"{ONE} window=0",
        f"{ONE} validation=0",
        f"{ONE} dataset.rows=40",
        f"{ONE} backtest.cost_bps=-1",
        f"{ONE} model=lstm model.trainer.lr=abc",
        f"{ONE} target=price model=logistic",
        "inspect holdings.csv",
        "predict nowhere",
    ],
}
REAL = {
    "side_series": [f"train {SMALL} model=tablstm dataset=dja split=holdout report=false {RUN}"],
    "pre_open": [f"train experiment=pre_open workers=1 split.refit_every=null {RUN}"],
    "covid": [f"train experiment=covid_ann_published budget=smoke report=false {RUN}"],
    "quotes": [
        f"train {CHEAP} dataset=universe dataset.path=DATA/universes/qlib_with_factors target=rank "
        f"backtest.capital=1000000 backtest.benchmark=SH000300 {RUN}",
        "predict out --cash 1000000 --as-of 2026-05-07",
    ],
    "exports": [
        f"inspect DATA/exports/{name}"
        for name in ("tushare_600519.csv", "investing_es_ibex35.csv", "bloomberg_spx.xlsx")
    ],
}
COMPARED = (".csv", ".tex", ".md", ".html")
CHANGING = ("seconds", "logged_at")  # In the names of columns and keys.
PROGRESS = r" left\b|\d s\b|^[A-Z][a-z]+ [\d,]+/[\d,]+"  # Lines that only a slow run prints.


def write_inputs() -> None:
    """Simulated files of one stock and of twelve, with three more days in their newer copies."""
    days = pd.bdate_range("2015-01-05", periods=503)
    bars = {f"S{seed:02}": simulate(days, seed, coefficient=0.3, lag=2) for seed in range(12)}
    bars["S03"] = bars["S03"].drop(days[420:430])
    stocks = pd.concat(bars, names=["ticker", "date"]).reset_index()
    for prefix, last in (("", days[-4]), ("newer_", days[-1])):
        known = stocks[stocks["date"] <= last]
        known.to_csv(f"{prefix}stocks.csv", index=False)
        one = known[known["ticker"] == "S00"].drop(columns="ticker")
        one.to_csv(f"{prefix}stock.csv", index=False)
    sectors = {"ticker": list(bars), "date": "2014-01-01", "sector": np.tile(["a", "b", "c"], 4)}
    pd.DataFrame(sectors).to_csv("sectors.csv", index=False)
    Path("holdings.csv").write_text("ticker,shares\nS01,500\nS02,800\nCASH,250000\n")


def timeless(value: object) -> object:
    """JSON without the keys that differ from one run to the next."""
    if not isinstance(value, dict):
        return value
    return {k: timeless(v) for k, v in value.items() if not any(word in k for word in CHANGING)}


def text_of(path: Path) -> str:
    """A written file as text, without timings and pictures."""
    text = path.read_text("utf-8")
    if path.suffix == ".json":
        return json.dumps(timeless(json.loads(text)), indent=1)
    if path.suffix == ".csv":
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        return table.loc[:, ~table.columns.str.contains("|".join(CHANGING))].to_csv(index=False)
    if path.suffix == ".html":
        text = re.sub(r"(?s)<(svg|style|pre).*?</\1>|<[^>]*>", "\n", text)
        lines = [line.strip() for line in text.splitlines()]
        # Its figures, timings among them, stand in the other files too.
        return "\n".join(line for line in lines if re.search(r"[a-z]{3}", line))
    return text


def record(commands: list[str]) -> dict[str, str]:
    """What these commands print and write in an empty folder, by the name of each file."""
    data = os.environ.get("NEXTBELL_DATA", "data")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        inputs = set(Path().iterdir())
        shown = io.StringIO()
        for command in commands:
            errors = io.StringIO()
            with contextlib.redirect_stdout(shown), contextlib.redirect_stderr(errors):
                print(f"$ {command}")
                status = main([word.replace("DATA", data) for word in shlex.split(command)])
                lines = errors.getvalue().splitlines()
                print(*(line for line in lines if not re.search(PROGRESS, line)), sep="\n")
                print(f"status {status}")
        written = [path for path in sorted(Path().rglob("*")) if path not in inputs]
        kept = [one for one in written if one.suffix in COMPARED or one.name == "metrics.json"]
        texts = {"terminal": shown.getvalue()} | {str(path): text_of(path) for path in kept}
    return {name: text.replace(folder, "").replace(data, "DATA") for name, text in texts.items()}


def differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """The first changed lines of each file."""
    report = []
    for name in dict.fromkeys([*before, *after]):
        old = before.get(name, "").splitlines()
        new = after.get(name, "").splitlines()
        if old != new:
            changed = list(difflib.unified_diff(old[:400], new[:400], n=0, lineterm=""))[2:]
            report += [f"  {name}", *(f"    {line[:400]}" for line in changed[:9])]
    return report


def run() -> int:
    """Returns 1 if anything differs."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join([*CASES, *REAL]))
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    cases = CASES | (REAL if "NEXTBELL_DATA" in os.environ else {})
    args.folder.mkdir(parents=True, exist_ok=True)
    status = 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NEXTBELL_CACHE"] = cache
        for name in args.cases or cases:
            path, texts = args.folder.absolute() / f"{name}.json", record(cases[name])
            if not args.check:
                path.write_text(json.dumps(texts))
                print(f"{name}: {len(texts)} files")
            elif report := differences(json.loads(path.read_text()), texts):
                print(f"{name}: DIFFERS", *report, sep="\n")
                status = 1
            else:
                print(f"{name}: the same")
    return status


if __name__ == "__main__":
    sys.exit(run())
