"""The everyday commands on many stocks, in CPU time on one thread and beside an earlier release.

git worktree add ../released 806931f
python scripts/benchmark.py daily_ranking whole_market --beside ../released
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_qlib import cost

from nextbell.data.datasets.base import default_data_dir

Row = tuple[str, str]
STOCKS = 5000
MEMBERS = 800
YEARS = 16
REVIEW = 125  # Bars between two revisions of the list of members.


def releases() -> dict[str, dict[str, str]]:
    """The variables that choose this release, and the earlier one if --beside named it."""
    variables: dict[str, dict[str, str]] = {"now": {}}
    if earlier := os.environ.get("NEXTBELL_BESIDE"):
        variables["earlier"] = {"PYTHONPATH": f"{earlier}/src"}
    return variables


def timed(line: str, cache: str, only_now: bool = False) -> str:
    """The cost of `nextbell LINE` in each release, which has a working folder of its own."""
    costs = {}
    for name, variables in releases().items():
        if name == "now" or not only_now:
            Path(name).mkdir(exist_ok=True)
            words = [sys.executable, "-m", "nextbell", *line.split()]
            costs[name] = cost(words, Path(name), NEXTBELL_CACHE=cache, **variables)
    text = "; ".join(f"{name} {s:.1f} s of CPU, {gb:.2f} GB" for name, (s, gb) in costs.items())
    if "earlier" not in costs:
        return text
    time, memory = np.divide(costs["now"], costs["earlier"])
    return f"{text}; {time:.2f} of its time and {memory:.2f} of its memory"


def daily_ranking() -> Iterator[Row]:
    """`csi300_lightgbm`, whose bars end before those of its dataset's file do."""
    source = default_data_dir() / "universes" / "csi300"
    yield "train", timed("train experiment=csi300_lightgbm workers=1 hydra.run.dir=run", "train")
    sizes = [
        f"{name} {sum(file.stat().st_size for file in Path(name, 'run').rglob('*')) / 1e6:.0f} MB"
        for name in releases()
    ]
    yield "its folder", "; ".join(sizes)
    lines = {
        "predict": f"predict run --prices {source / 'prices.parquet'}",
        "score": "score run/predictions.csv experiment=csi300_lightgbm hydra.run.dir=scored",
    }
    for name, line in lines.items():
        yield f"{name}, empty cache", timed(line, name)
        yield f"{name}, again", timed(line, name, only_now=True)


def whole_market() -> Iterator[Row]:
    """A Qlib folder of a whole market, and the orders of a model that was trained a day earlier."""
    folder = Path("market").absolute()
    days = write_qlib_folder(folder)
    yield f"inspect of {STOCKS:,} stocks, empty cache", timed(f"inspect {folder}", "inspect")
    train = (
        f"train experiment=csi300_lightgbm dataset=universe dataset.path={folder} "
        f"dataset.members=largest dataset.calendar=XSHG dataset.end={days[-2]:%Y-%m-%d} "
        f"split.test_start={days[-250]:%Y-%m-%d} split.train_bars=500 workers=1 hydra.run.dir=run"
    )
    yield f"train on its {MEMBERS} members", timed(train, "orders", only_now=True)
    orders = f"predict run --prices {folder} --cash 10000000"
    yield "the next day's orders", timed(orders, "orders", only_now=True)
    yield "the same again", timed(orders, "orders", only_now=True)


def write_qlib_folder(folder: Path, stocks: int = STOCKS) -> pd.DatetimeIndex:
    """Simulate a market whose stocks are listed over the years, and return its days.

    As in Qlib's own downloads, prices are adjusted and start at 1. The list `largest` has the
    `MEMBERS` largest stocks.
    """
    import exchange_calendars

    rng = np.random.default_rng(0)
    sessions = exchange_calendars.get_calendar(
        "XSHG", start="2009-01-05", end="2024-12-31"
    ).sessions
    days = sessions[-YEARS * 243 :]
    market = rng.normal(0, 0.012, len(days))
    sizes = {}
    for number in range(stocks):
        ticker = f"SH{600000 + number}"
        first = max(0, int(rng.uniform(-0.6, 0.95) * len(days)))
        fields = _simulated_stock(market[first:], rng)
        place = folder / "features" / ticker.lower()
        place.mkdir(parents=True)
        for name, values in fields.items():
            np.r_[first, values].astype("<f4").tofile(place / f"{name}.day.bin")
        size = rng.lognormal(0, 2) * pd.Series(fields["close"], days[first:]).ffill()
        sizes[ticker] = size.reindex(days[::REVIEW])

    listed = pd.DataFrame(sizes).rank(axis="columns", ascending=False) <= MEMBERS
    ends = dict(zip(listed.index, [*days[REVIEW - 1 : -1 : REVIEW], days[-1]], strict=True))
    lines = [
        f"{ticker}\t{start:%Y-%m-%d}\t{ends[start]:%Y-%m-%d}\n"
        for (start, ticker), is_listed in listed.stack().items()
        if is_listed
    ]
    files = {"instruments/largest.txt": lines, "calendars/day.txt": days.strftime("%Y-%m-%d\n")}
    for name, content in files.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text("".join(content), encoding="utf-8")
    return days


def _simulated_stock(market: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Qlib's fields for a stock that is quoted in cents, pays dividends and is at times halted."""
    bars = len(market)
    moves = (market + 0.015 * rng.standard_t(4, bars)).clip(-0.1, 0.095)
    payouts = np.exp(np.cumsum(np.where(rng.random(bars) < 1 / 243, 0.02, 0)))
    close = (rng.uniform(10, 60) * np.exp(np.cumsum(moves)) / payouts).round(2).clip(0.5)
    opening = (close * np.exp(-moves * rng.uniform(0, 0.9, bars))).round(2)
    high = (np.maximum(opening, close) * rng.uniform(1, 1.015, bars)).round(2)
    low = (np.minimum(opening, close) / rng.uniform(1, 1.015, bars)).round(2)
    shares = 100 * rng.lognormal(10, 0.7, bars).round()
    factor = payouts / (payouts[0] * close[0])
    fields = {
        "open": opening * factor,
        "high": high * factor,
        "low": low * factor,
        "close": close * factor,
        "vwap": (high + low) / 2 * factor,
        "volume": shares / factor,
        "amount": (high + low) / 2 * shares,
        "factor": factor,
    }
    halted = np.convolve(rng.random(bars) < 0.003, np.ones(8))[:bars] > 0
    halted[0] = False
    return {name: np.where(halted, np.nan, values) for name, values in fields.items()}
