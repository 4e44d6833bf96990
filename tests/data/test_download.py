from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yfinance

from nextbell.core.errors import UserError
from nextbell.data.datasets.yahoo import download_prices, price_file
from nextbell.data.readers.prices.read import read_prices


@pytest.fixture
def yahoo(monkeypatch):
    """A stand-in for yfinance's Ticker, which gives or raises its `answer`."""

    def history(**options):
        assert options["period"] == "max"
        assert not yfinance.config.debug.hide_exceptions
        if isinstance(library.answer, Exception):
            raise library.answer
        return library.answer

    days = pd.date_range(end=pd.Timestamp.now("Asia/Tokyo").normalize(), periods=4)
    library = SimpleNamespace(
        answer=pd.DataFrame({"Open": 4.0, "Close": [5, np.nan, 5.5, 6]}, days),
    )
    monkeypatch.setattr(yfinance, "Ticker", lambda ticker: SimpleNamespace(history=history))
    return library


def test_only_finished_bars_are_returned_by_their_local_day(yahoo):
    bars = download_prices("ACME")
    assert bars["Close"].tolist() == [5, 5.5]
    assert bars.index[-1] == yahoo.answer.index[2].tz_localize(None)
    assert yfinance.config.debug.hide_exceptions


def test_todays_bar_is_kept_on_request(yahoo):
    bars = download_prices("ACME", today=True)
    assert bars["Close"].tolist() == [5, 5.5, 6]
    assert bars.index[-1] == yahoo.answer.index[-1].tz_localize(None)


def test_a_download_is_kept_without_todays_bar_and_not_repeated(yahoo, tmp_path):
    path = price_file(tmp_path, "acme", "ACME")
    yahoo.answer = OSError("offline")
    assert price_file(tmp_path, "acme", "ACME") == path == tmp_path / "prices" / "acme.csv"
    assert read_prices(path).bars["close"].tolist() == [5, 5.5]


@pytest.mark.parametrize("fault", ["error", "empty", "only today", "negative"])
def test_a_failure_keeps_nothing_and_says_what_to_do(yahoo, tmp_path, fault):
    faults = {"empty": pd.DataFrame(), "only today": yahoo.answer[-1:], "negative": -yahoo.answer}
    yahoo.answer = faults.get(fault, RuntimeError("Too Many Requests"))
    with pytest.raises(UserError, match=r"acme\.csv by hand.*dataset=sp500_sample"):
        price_file(tmp_path, "acme", "ACME")
    assert not list(tmp_path.rglob("*.csv"))


def test_an_unwritable_folder_is_named(yahoo, tmp_path):
    (tmp_path / "prices").write_text("a file where the folder would go")
    with pytest.raises(UserError, match=r"cannot be written.*dataset=sp500_sample"):
        price_file(tmp_path, "acme", "ACME")


def test_a_name_cannot_leave_the_prices_folder(yahoo, tmp_path):
    with pytest.raises(UserError, match="without a slash"):
        price_file(tmp_path / "data", "../../acme", "ACME")
