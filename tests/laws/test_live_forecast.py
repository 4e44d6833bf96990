"""Law 4: given the data as its sources serve it at the issue time, `predict` gives the tested row.

One run ends on `LAST_TRAINED`. Another goes on past it, with a fold that begins on that day.
"""

from functools import cache
from types import SimpleNamespace

import exchange_calendars
import numpy as np
import pandas as pd
import pytest
import yfinance

import nextbell
from nextbell.data.datasets.simulation import simulate
from nextbell.data.datasets.yahoo import calendar_of
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.runs.live.predict import predict

from ..test_fresh_machine import web  # noqa: F401  (stand-ins for the publishers of side data)

LAST_TRAINED, END = "2020-09-01", "2020-10-30"
# New York is closed on the 7th, and Yahoo lacks the Nifty's session of the 9th.
DAYS = ["2020-09-04", "2020-09-08"]
SKIPPED = {"^NSEI": ["2020-09-09"]}
STOCKS = ["dataset=yahoo_universe", "dataset.tickers=[AA,BB,CC,DD,EE,FF]", "dataset.calendar=XNYS"]
# What an experiment needs in order to be live and cheap, by the start of its name.
COMPANIONS = {
    "bert_bilstm": [
        "dataset=yahoo",
        "dataset.ticker=JPM",
        "features.text.posts.file={folder}/posts.csv",
        "features.text.max_tokens=8",
    ],
    "csi300": STOCKS,
    "dae_lstm": ["split.step=1", "split.dates=null", "target.horizon=10", "target.history=60"],
    "minimal": ["dataset=ftse"],
    "tablstm": ["dataset.continued_in=null", "target.horizon=5"],
}
EXPERIMENTS = [
    name
    for name in options("experiment")
    if not settle(compose([f"experiment={name}"]))["lookahead"]  # `predict` refuses the others.
]


@cache
def sessions(ticker):
    calendar = exchange_calendars.get_calendar(calendar_of(ticker), start="2018-07-01", end=END)
    schedule = calendar.schedule.drop(pd.to_datetime(SKIPPED.get(ticker, [])))
    bars = simulate(schedule.index, seed=sum(ticker.encode())).rename(columns=str.title)
    return bars.tz_localize(calendar.tz), schedule


@pytest.fixture
def yahoo(web, monkeypatch):  # noqa: F811
    """Yahoo at the time `now`. An open session has a bar: its open, and a quote for the rest."""
    library = SimpleNamespace(now=None, withholds_opens=False)

    def history(ticker):
        bars, schedule = sessions(ticker)
        begun = (schedule["close" if library.withholds_opens else "open"] <= library.now).to_numpy()
        bars = bars[begun].copy()
        if schedule["close"][begun].iloc[-1] > library.now:
            opened = bars["Open"].iloc[-1]
            bars.iloc[-1] = [opened, 1.03 * opened, opened, 1.03 * opened, 1000]
        return bars

    monkeypatch.setattr(
        yfinance, "Ticker", lambda t: SimpleNamespace(history=lambda **_: history(t))
    )
    return library


@pytest.fixture
def runs(yahoo, tmp_path, request):
    """The folder of the run that ends early, and predictions.csv of the one that goes on."""

    def runs(name, *overrides):
        more = next((v for start, v in COMPANIONS.items() if name.startswith(start)), [])
        if "posts" in str(more):
            request.getfixturevalue("encoder")
            times = pd.date_range("2018-07-01", END, freq="7h", tz="UTC")
            texts = np.random.default_rng(0).choice(["shares rally", "profit warning"], len(times))
            pd.DataFrame({"timestamp": times, "text": texts}).to_csv(tmp_path / "posts.csv")
        typed = [f"experiment={name}", *(text.format(folder=tmp_path) for text in more), *overrides]
        typed += ["budget=smoke", "report=false", "workers=1", "dataset.start=2018-07-01"]
        for run, end, start in ("early", LAST_TRAINED, "2020-08-03"), ("whole", END, LAST_TRAINED):
            yahoo.now = pd.Timestamp(f"{end} 23:00", tz="UTC")
            span = f"dataset.end={end}", f"split.test_start={start}", f"bundle={run == 'early'}"
            folder = tmp_path / run
            nextbell.train(*typed, *span, f"data_dir={folder}/data", f"hydra.run.dir={folder}/run")
        return tmp_path / "early" / "run", pd.read_csv(tmp_path / "whole/run/predictions.csv")

    return runs


def issue_time(run, day):
    """From the exchange's calendar: the day's close, or a second before the next open."""
    config = nextbell.load(run).origin.config
    name = config["dataset"]["calendar"] or "XNYS"
    calendar = exchange_calendars.get_calendar(name, start="2018-07-01", end=END)
    if config["issued"] == "close":
        return calendar.session_close(day)
    return calendar.session_open(calendar.next_session(day)) - pd.Timedelta(seconds=1)


def is_tested(forecast, tested, day):
    live, tested = forecast.table(), tested[tested["date"] == day]
    assert len(live) == len(tested) > 0
    assert {f"{date:%Y-%m-%d}" for date in live["date"]} == {day}
    if "ticker" in live:
        live = live.set_index("ticker").loc[tested["ticker"]]
    columns = live.select_dtypes("number").columns.intersection(tested.columns)
    assert "y_pred" in columns
    return np.allclose(live[columns], tested[columns], rtol=1e-6, atol=1e-9, equal_nan=True)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiments_live_forecast_is_its_tested_one(name, runs, yahoo):
    run, tested = runs(name)
    for day, wait in zip(DAYS, ["0min", "31min"], strict=True):
        yahoo.now = issue_time(run, day) + pd.Timedelta(wait)
        forecast = predict(run, now=yahoo.now)
        assert is_tested(forecast, tested, day)
    assert (forecast.provisional, forecast.logged) == (False, True)


def test_a_universes_live_ranking_is_its_tested_one(runs, yahoo):
    chain = "target=rank", "features=returns", "cross_section=rank", "model=ridge"
    run, tested = runs("pre_open", *STOCKS, *chain)
    yahoo.now = issue_time(run, DAYS[0]) + pd.Timedelta(hours=1)  # The next session has begun.
    assert is_tested(predict(run, now=yahoo.now), tested, DAYS[0])


def test_the_law_fails_when_todays_opens_are_withheld(runs, yahoo):
    others = "sse", "nifty", "nikkei", "russell2000", "vix"
    fewer = [f"features.world.markets.{name}=null" for name in others]
    run, tested = runs("pre_open", "model=logistic", *fewer)
    for withheld in (False, True):
        yahoo.now, yahoo.withholds_opens = issue_time(run, DAYS[0]), withheld
        forecast = predict(run, now=yahoo.now)
        assert is_tested(forecast, tested, DAYS[0]) != withheld
        assert any("ftse has nothing for" in text for text in forecast.warnings) == withheld
