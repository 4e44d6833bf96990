"""Cleaning only a run's last year again gives the history that cleaning all of it does."""

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.own import InMemoryUniverse
from nextbell.data.datasets.simulation import simulate
from nextbell.runs.live.history import join

DATES = pd.bdate_range("2018-01-02", periods=560, name="date", unit="ns")
END = 540
PRICES = ["open", "high", "low", "close"]


def stocks():
    bars = {f"T{number:02}": simulate(DATES, number).assign(factor=1.0) for number in range(14)}
    bars["T00"] = bars["T00"][:200]  # Halted long ago, and still a member.
    bars["T06"] = bars["T06"][:200]  # Delisted long ago.
    bars["T01"] = bars["T01"].drop(DATES[250 : END + 5])  # Back from a long suspension.
    bars["T02"] = bars["T02"].drop(DATES[100:120])
    # Adjusted already, which only its old split shows. Alone, its new dividend would be applied.
    bars["T03"].loc[DATES[50] :, "factor"] *= 2
    bars["T03"].loc[DATES[END + 3] :, "factor"] *= 1.01
    # Not adjusted, with a split among the new bars.
    bars["T04"].loc[DATES[END + 3] :, "factor"] *= 2
    bars["T04"][PRICES] = bars["T04"][PRICES].div(bars["T04"]["factor"], axis="index")
    return pd.concat(bars, names=["ticker"]).reset_index()


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    """The run's bars, the newer ones that were cleaned, and both ways' histories."""
    members = tmp_path_factory.mktemp("overlap") / "members.csv"
    starts = {f"T{number:02}": DATES[0] for number in range(14)} | {"GONE": DATES[0]}
    starts["T05"] = DATES[END + 2]  # It joins after the run.
    ends = {"T06": DATES[199]}
    pd.DataFrame({"start": starts, "end": ends}).rename_axis("ticker").to_csv(members)
    frame = stocks()
    dataset = InMemoryUniverse(frame=frame, members=str(members), end=f"{DATES[END]:%Y-%m-%d}")
    known = dataset.load(None)
    recent = dataset.unended().continuing(known, None)
    return known, recent, join(known, recent), join(known, dataset.unended().served(None))


def test_only_new_and_doubtful_stocks_are_read_whole(joined):
    _, recent, _, _ = joined
    whole = [ticker for ticker, market in recent.markets.items() if market.dates[0] == DATES[0]]
    assert whole == ["T00", "T01", "T03", "T04", "T05"]


def test_the_history_is_the_same(joined):
    _, _, quick, slow = joined
    assert quick.universe.tickers == slow.universe.tickers
    assert np.array_equal(quick.universe.members, slow.universe.members)
    np.testing.assert_allclose(quick.universe.quote_ratios, slow.universe.quote_ratios, rtol=1e-12)
    for ticker, market in slow.universe.markets.items():
        pd.testing.assert_frame_equal(quick.universe.markets[ticker].bars, market.bars, rtol=1e-12)


def test_the_runs_warnings_stay_and_a_delisted_stock_is_not_missed(joined):
    known, _, quick, _ = joined
    assert set(known.warnings) <= set(quick.warnings)
    missing = [warning for warning in quick.warnings if "no prices" in warning]
    assert missing
    assert all("'GONE'" in warning and "T06" not in warning for warning in missing)


def test_a_file_of_the_latest_bars_does_not_miss_the_stocks_that_had_ended(tmp_path):
    members = tmp_path / "members.csv"
    starts = {f"T{number:02}": DATES[0] for number in range(14)} | {"GONE": DATES[0]}
    pd.DataFrame({"start": starts, "end": {"T06": DATES[199]}}).rename_axis("ticker").to_csv(
        members
    )
    frame = stocks()
    dataset = InMemoryUniverse(frame=frame, members=str(members), end=f"{DATES[END]:%Y-%m-%d}")
    latest = frame[(frame["date"] >= DATES[END]) & (frame["ticker"] != "T09")]
    recent = dataset.unended().continuing(dataset.load(None), None, given=latest)
    (missing,) = [warning for warning in recent.warnings if "no prices" in warning]
    assert "2 of the 15 stocks: 'GONE', 'T09'." in missing
