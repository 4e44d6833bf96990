"""Measure the rows of docs/performance.md. Name some, or none for all, which takes some hours.

Most rows of commands also run an earlier release, if --beside names its checkout:

    git worktree add ../released 806931f
    python scripts/benchmark.py main_job grids mistakes --beside ../released
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import psutil
from benchmark_peers import formulas, optimiser, screening, walk_forward
from benchmark_stocks import daily_ranking, whole_market

import nextbell
from nextbell.data.datasets.base import default_data_dir
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import options

Row = tuple[str, str]
PAPERS_SIZES = ("_published", "_768")  # Such options are not ours to make quick.
WHOLE_PAPERS = ("bert_bilstm", "covid_ann", "dae_lstm", "tablstm")  # `experiments` times these.


@dataclass(frozen=True)
class Cost:
    """A command's wall time, and the CPU time and peak memory of all its processes together."""

    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.cpu_seconds:,.1f} s of CPU, {self.gigabytes:.2f} GB"


def command(line: str, cache: str = "cache", status: int = 0, **variables: str) -> Cost:
    """The cost of `nextbell LINE` in a new process. Pages that processes share count once."""
    environment = os.environ | {"NEXTBELL_CACHE": cache, **variables}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        cpu_before = _cpu_of_children()
        peak = 0
        arguments = [sys.executable, "-m", "nextbell", *line.split()]
        process = psutil.Popen(arguments, env=environment, stdout=log, stderr=log)
        while (code := _ended(process, after=0.5)) is None:
            peak = max(peak, _memory(process))
        seconds = time.perf_counter() - start
        if code != status:
            log.seek(0)
            sys.exit(f"nextbell {line}\n{log.read()}")
    return Cost(seconds, _cpu_of_children() - cpu_before, peak / 1e9)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _ended(process: psutil.Popen, after: float) -> int | None:
    try:
        return process.wait(after)
    except psutil.TimeoutExpired:
        return None


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        sizes = [member.memory_full_info() for member in (process, *process.children(True))]
        return sum(getattr(size, "pss", size.rss) for size in sizes)
    return 0


def beside(measure: Callable[..., Cost], repeats: int = 1) -> str:
    """The median cost of `measure(folder, **variables)`, in turns with the earlier release's."""
    earlier = os.environ.get("NEXTBELL_BESIDE")
    releases = {"now": {}} | ({"earlier": {"PYTHONPATH": f"{earlier}/src"}} if earlier else {})
    costs: dict[str, list[Cost]] = {name: [] for name in releases}
    for turn in range(repeats):
        for name, variables in releases.items():
            costs[name].append(measure(f"{name}-{turn}", **variables))
    now, *then = (
        sorted(runs, key=lambda cost: cost.seconds)[repeats // 2] for runs in costs.values()
    )
    if not then:
        return str(now)
    return f"{now}; earlier {then[0]}; {now.cpu_seconds / then[0].cpu_seconds:.2f} of its CPU"


def scores(folder: str) -> str:
    found = json.loads(Path(folder, "metrics.json").read_text("utf-8"))
    return str(found["verdict"])


def kernels() -> Iterator[Row]:
    from benchmark_kernels import decomposition_rows, eemd_rows, peephole_rows

    yield from eemd_rows() + decomposition_rows() + peephole_rows()


def main_job() -> Iterator[Row]:
    def job(market: str, folder: str, **variables: str) -> Cost:
        line = f"train dataset={market} hydra.run.dir={market}-{folder}/run"
        return command(line, f"{market}-{folder}/cache", **variables)

    yield "compiling the kernels too", str(job("ftse", "first", NUMBA_CACHE_DIR="compiled"))
    beside(lambda folder, **variables: command("train budget=smoke", folder, **variables))
    yield "ftse, empty cache, median of 3", beside(partial(job, "ftse"), 3)
    for market in ("sp500", "sse", "nifty"):
        yield f"{market}, empty cache", beside(partial(job, market))
    yield (
        "ftse, then with model=lstm",
        str(command("train dataset=ftse model=lstm", "ftse-now-0/cache")),
    )


def small_run() -> Iterator[Row]:
    chain = "dataset=ftse denoiser=none features=returns feature_selector=none model=logistic"
    prices = default_data_dir() / "prices" / "ftse.csv"
    lines = {
        "train": f"train {chain} hydra.run.dir={{}}",
        "predict": f"predict {{}} --prices {prices}",
    }
    for name, line in lines.items():
        cost = beside(lambda folder, line=line, **more: command(line.format(folder), **more), 9)
        yield f"{name}, median of 9", cost


def grids() -> Iterator[Row]:
    """On one index, each from an empty cache."""
    chain = "dataset=ftse denoiser=none features=returns feature_selector=none"
    linear = "model=ridge,logistic features.returns.lags=1,2,3,5 validation=0.1,0.15,0.2"
    lstms = "model=lstm model.network.units=8,16 window=10,20 seed=0,1,2"
    lines = {
        "24 linear models": f"train -m {chain} {linear} hydra.sweep.dir={{}}/linear",
        "their report, with a row renamed": "report {}/linear --names ridge=Penalised",
        "12 small LSTMs": f"train -m {chain} {lstms} hydra.sweep.dir={{}}/lstms",
    }
    for number, (name, line) in enumerate(lines.items()):
        yield name, beside(partial(_in_folder, line, f"cache-{number}", 0))


def mistakes() -> Iterator[Row]:
    """How long a user waits for the message, where only the data can show the mistake."""
    lines = {
        "field": "features=formulas features.formulas.expressions='$clsoe'",
        "benchmark": "backtest.benchmark=SH00300",
    }
    for name, mistake in lines.items():
        run = partial(_in_folder, f"train experiment=csi300_lightgbm {mistake}", name, 2)
        yield f"a mistyped {name} on the CSI 300, empty cache", beside(run)
        yield "the same again", beside(run)


def _in_folder(line: str, cache: str, status: int, folder: str, **variables: str) -> Cost:
    return command(line.format(folder), f"{folder}/{cache}", status, **variables)


def many_stocks() -> Iterator[Row]:
    chain = "target=rank denoiser=none features=alpha158 feature_selector=none model=lightgbm"
    costs = {}
    for stocks in (500, 5000):
        data = f"dataset=planted_universe dataset.stocks={stocks} dataset.rows=2520"
        costs[stocks] = command(f"train {data} {chain} split=holdout window=1")
        yield f"{stocks:,} stocks over ten years", str(costs[stocks])
    yield "ten times the stocks", f"{costs[5000].seconds / costs[500].seconds:.1f} times the time"


def start_up() -> Iterator[Row]:
    simulate(pd.bdate_range("2000-01-03", periods=5000), 0).to_csv("prices.csv")
    lines = {"--help": 0, "inspect prices.csv": 0, "train model=lsmt": 2, "train model=har": 2}
    for line, status in lines.items():
        yield line, f"{min(command(line, status=status).seconds for _ in range(3)):.2f} s"


def experiments() -> Iterator[Row]:
    """Each from an empty cache, and then its audit, from another."""
    for name in ("plstm_tal", "tablstm", "covid_ann", "dae_lstm", "bert_bilstm", "pre_open"):
        run = command(f"train experiment={name} hydra.run.dir=runs/{name}", name)
        audit = command(f"audit experiment={name} --simulations 0", f"{name}-audit")
        ratio = audit.seconds / run.seconds
        verdict = scores(f"runs/{name}")
        yield name, f"{run}; audit {audit.seconds:.1f} s, {ratio:.1f} times. {verdict}"


def search() -> Iterator[Row]:
    tuner = "tuner=random tuner.trials=2400 tuner.workers=2 tuner.batch=40"
    chain = "experiment=covid_ann_published lookahead=[] scaler=standard"
    cost = command(f"train {chain} {tuner} hydra.run.dir=run")
    yield "2,400 trials", f"{cost}. {scores('run')}"


def scaling() -> Iterator[Row]:
    costs = {}
    for rows in (2000, 20000):
        data = f"dataset=random_walk dataset.start=1950-01-02 dataset.rows={rows}"
        costs[rows] = command(f"train {data} split.refit_every={rows // 8}", str(rows))
        yield f"the default chain on {rows:,} rows, two folds", str(costs[rows])
    yield "ten times the rows", f"{costs[20000].seconds / costs[2000].seconds:.1f} times the time"


def minutes() -> Iterator[Row]:
    dates = pd.date_range("2020-01-01", periods=1_000_000, freq="min")
    simulate(dates, 0, volatility=5e-4).round(4).to_csv("minutes.csv")
    data = "dataset=csv dataset.path=minutes.csv"
    yield "a million minute bars", str(command(f"train {data} denoiser=none model=lightgbm"))


def sweep() -> Iterator[Row]:
    grid = (
        "dataset=sp500,ftse,sse,nifty denoiser=none,eemd feature_selector=none,cae "
        "model=lstm,plstm_tal seed=0,1,2"
    )

    def run(folder: str, **variables: str) -> Cost:
        line = f"train -m {grid} hydra/launcher=local hydra.sweep.dir={folder}/sweep"
        return command(line, f"{folder}/cache", **variables)

    yield "96 jobs, empty cache", beside(run)
    yield "the same command again", beside(run)


def every_option() -> Iterator[Row]:
    """Each option on a cheap chain, from Python: one stock and many, small and ten times that."""
    cheap = {
        "denoiser": "none",
        "features": "returns",
        "feature_selector": "none",
        "model": "ridge",
    }
    sizes = {
        "one stock": ["dataset=planted dataset.start=1950-01-02 dataset.rows={}", 1500],
        "many": ["dataset=planted_universe dataset.rows=600 dataset.stocks={}", 10],
    }
    groups = os.environ.get("NEXTBELL_GROUPS", "").split() or [
        *cheap, "cross_section", "scaler", "target", "portfolio", "tuner", "split"
    ]  # fmt: skip
    for group, (name, (data, small)) in product(groups, sizes.items()):
        for option in options(group):
            if option in WHOLE_PAPERS or option.endswith(PAPERS_SIZES):
                continue
            chain = [
                f"{k}={v}" for k, v in ({"split": "holdout"} | cheap | {group: option}).items()
            ]
            try:
                times = [_trained(*chain, *data.format(n).split()) for n in (small, 10 * small)]
            except nextbell.UserError:
                continue  # It needs other data, or another target.
            yield f"{group}={option}, {name}", "{:.1f} s, and {:.1f} s".format(*times)


def _trained(*overrides: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        nextbell.train(*overrides, "bundle=false", "workers=1", f"cache_dir={cache}")
        return time.perf_counter() - start


def gpu() -> Iterator[Row]:
    """One fit of two epochs and its forecasts, on a GPU and on one core."""
    import torch

    cheap = "denoiser=none feature_selector=none split=holdout model.trainer.epochs=2"
    one = "dataset=planted features=candles"
    many = (
        "dataset=planted_universe dataset.stocks=300 dataset.rows=750 features=alpha158 target=rank"
    )
    models = "lstm", "gru", "plstm_tal", "tcn", "transformer", "patchtst", "tabnet"
    jobs = [(one, name) for name in models]
    jobs += [(many, name) for name in ("lstm", "gru", "cross_stock", "lstm split.update_every=20")]
    for data, model in jobs if torch.cuda.is_available() else ():
        chain = *f"{data} {cheap} model={model}".split(), "bundle=false", "workers=1"
        devices = ["cuda", "cpu"] * (2 if data == one else 1)  # The first of each warms it up.
        runs = (nextbell.train(*chain, f"device={name}") for name in devices)
        *_, on_gpu, on_cpu = (run.seconds["model"] for run in runs)
        yield f"{model}, {data.split()[0]}", f"{on_gpu:.1f} s, and {on_cpu:.1f} s on one core"


def search_overhead() -> Iterator[Row]:
    chain = "dataset=ftse denoiser=none features=ta40 feature_selector=none model=logistic"
    space = "hydra.sweeper.n_trials=40 model.estimator.C=tag(log,interval(1e-4,1e2))"
    alone = command(f"train {chain}", "alone")
    whole = command(f"train -m hydra/sweeper=optuna {chain} {space} hydra.sweep.dir=search")
    fits = pd.read_csv("search/trials.csv")["seconds"].sum()
    yield "40 trials and the winner", f"{whole}; the fits {fits:.1f} s; one run {alone}"


def qlib() -> Iterator[Row]:
    """pyqlib runs too, if --qlib names a Python that has it."""
    import benchmark_qlib

    source = default_data_dir() / "universes" / "csi300"
    if python := os.environ.get("NEXTBELL_QLIB"):
        yield "pyqlib", str(benchmark_qlib.pyqlib(Path(python), source))
    yield "experiment=csi300_lightgbm", str(benchmark_qlib.nextbell(source))


ROWS: dict[str, Callable[[], Iterator[Row]]] = {
    rows.__name__: rows
    for rows in (
        kernels, main_job, small_run, start_up, experiments, search, scaling, minutes, many_stocks,
        qlib, sweep, every_option, search_overhead, formulas, screening, optimiser, walk_forward,
        grids, mistakes, daily_ranking, whole_market, gpu,
    )
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the runs")
    parser.add_argument("--beside", type=Path, metavar="DIR", help="an earlier release's checkout")
    parser.add_argument("--qlib", type=Path, metavar="PYTHON", help="a Python that has pyqlib")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="see benchmark_peers.py")
    args = parser.parse_args()
    places = {
        "NEXTBELL_BESIDE": args.beside,
        "NEXTBELL_QLIB": args.qlib,
        "NEXTBELL_PEERS": args.peers,
    }
    os.environ |= {name: str(path.absolute()) for name, path in places.items() if path}
    os.environ["NEXTBELL_DATA"] = str(default_data_dir().absolute())
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.keep or Path(scratch)).absolute()
        for name in args.rows or ROWS:
            (root / name).mkdir(parents=True)
            os.chdir(root / name)
            for work, figure in ROWS[name]():
                print(f"{name} | {work} | {figure}", flush=True)
