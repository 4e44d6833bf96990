import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.sources.simulated import simulate
from nextbell.sources.universes import csi300
from nextbell.sources.universes.csi300 import Csi300
from nextbell.sources.universes.yahoo import YahooUniverse

DATES = pd.bdate_range("2020-06-01", "2020-09-30", name="date", unit="ns")
CODES = ["sh.600000", "sz.000001", "sz.000002"]
BARS = {code: simulate(DATES, seed).round(2) for seed, code in enumerate(CODES)}
SUSPENDED = DATES[10:13]  # Baostock repeats the last close on such days, and marks them.
CHANGE = "2020-08-17"  # From this Monday, sz.000002 takes the place of sz.000001.
PAGE = 50
EVENING = pd.Timestamp("2020-09-30 20:00", tz="Asia/Shanghai")


@pytest.fixture
def server(monkeypatch):
    """Baostock's own library, with its one function that sends a message answered from here."""
    pytest.importorskip("baostock")
    from baostock.common import contants
    from baostock.data.messageheader import to_message_header
    from baostock.util import socketutil

    state = SimpleNamespace(asked=[], silent=lambda request: False)

    def prices(code, fields, start, end):
        bars = BARS[code].assign(tradestatus=1)
        if code == CODES[0]:
            bars.loc[SUSPENDED] = [*[bars["close"].iloc[9]] * 4, 0, 0]
        table = bars[start:end].reset_index().astype(str)
        return table[fields.split(",")].to_numpy().tolist(), [code, fields, start, end, "d", "1"]

    def members(day):
        codes = [CODES[0], CODES[1 if day < CHANGE else 2]] if day != "2020-07-06" else []
        return [[day, code, "name"] for code in codes], [day, "updateDate,code,code_name"]

    def send(message):
        request = message[contants.MESSAGE_HEADER_LENGTH :].split(contants.MESSAGE_SPLIT)[:-1]
        state.asked.append(request)
        if state.silent(request):
            return None
        body = ["0", "success", *request[:2]]
        if request[0].startswith("query"):
            rows, rest = members(request[4]) if "hs300" in request[0] else prices(*request[4:8])
            page = rows[PAGE * (int(request[2]) - 1) :][:PAGE]
            body += [*request[2:4], json.dumps({"record": page}), *rest]
        text = contants.MESSAGE_SPLIT.join(body)
        return to_message_header("00", len(text)) + text + "\n"

    monkeypatch.setattr(socketutil.SocketUtil, "connect", lambda *_: None)
    monkeypatch.setattr(socketutil, "send_msg", send)
    monkeypatch.setattr(contants, "BAOSTOCK_PER_PAGE_COUNT", PAGE)
    monkeypatch.setattr(csi300, "FIRST_DAY", DATES[0])
    monkeypatch.setattr(csi300, "_local_day", lambda _: DATES[-1])
    return state


def test_the_csi_300_is_downloaded_once_with_members_by_date(server, tmp_path, capsys):
    universe = Csi300().load(tmp_path)
    expected = pd.DataFrame({c.replace(".", "").upper(): b["close"] for c, b in BARS.items()})
    expected.loc[SUSPENDED, "SH600000"] = np.nan
    pd.testing.assert_frame_equal(universe.table("close"), expected, check_freq=False)
    later = DATES >= CHANGE
    assert np.array_equal(universe.members.T, [later | True, ~later, later])
    assert not capsys.readouterr().out
    server.silent = lambda _: True
    assert Csi300().load(tmp_path).tickers == universe.tickers


def test_a_download_that_breaks_off_is_not_kept_and_is_continued(server, tmp_path):
    server.silent = lambda request: CODES[1] in request and request[2] == "2"
    with pytest.raises(UserError, match=r"broke off.*by hand"):
        Csi300().load(tmp_path)
    assert not (tmp_path / "universes/csi300/prices.parquet").exists()
    server.silent, server.asked = lambda _: False, []
    assert len(Csi300().load(tmp_path).markets["SZ000001"]) == len(DATES)
    assert not any(CODES[0] in request for request in server.asked)


def test_no_answer_from_baostock_gets_one_message(server, tmp_path):
    server.silent = lambda _: True
    with pytest.raises(UserError, match=r"Baostock gave no data.*planted_universe"):
        Csi300().load(tmp_path)


def test_a_refresh_brings_newer_bars_and_a_new_members_whole_history(server, tmp_path):
    dataset = Csi300(end="2020-08-07")
    known = dataset.load(tmp_path)
    assert known.tickers == ["SH600000", "SZ000001"]
    newer = dataset.latest(known, tmp_path / "another machine", EVENING)
    assert newer.dates[-1] == DATES[-1]
    assert newer.members[-1].tolist() == [True, False, True]
    np.testing.assert_allclose(newer.markets["SZ000002"].close, BARS["sz.000002"]["close"])
    assert newer.markets["SH600000"].dates[0] > DATES[0]
    assert not newer.warnings
    server.silent = lambda _: True
    with pytest.raises(UserError, match="2020-08-10 is due"):
        dataset.latest(known, tmp_path / "another machine", EVENING)
    assert dataset.latest(known, tmp_path, EVENING).dates[-1] == DATES[-1]  # The kept copy.


@pytest.fixture
def yahoo(monkeypatch):
    yfinance = pytest.importorskip("yfinance")
    state = SimpleNamespace(asked=[], bars={"AAA": BARS[CODES[0]], "BBB": BARS[CODES[1]]})

    def ticker(name):
        state.asked.append(name)
        bars = state.bars.get(name, BARS[CODES[0]][:0]).rename(columns=str.title)
        return SimpleNamespace(history=lambda **_: bars.tz_localize("America/New_York"))

    monkeypatch.setattr(yfinance, "Ticker", ticker)
    return state


def test_yahoos_tickers_are_kept_and_refreshed_and_a_bad_one_is_named(yahoo, tmp_path):
    dataset = YahooUniverse(tickers=["AAA", "BBB", "NOPE"], end="2020-08-07")
    known = dataset.load(tmp_path)
    assert (known.tickers, known.calendar) == (["AAA", "BBB"], "XNYS")
    assert known.warnings[1].startswith("NOPE: Left out")
    dataset.load(tmp_path)
    now = EVENING + pd.Timedelta(hours=12)
    assert dataset.latest(known, tmp_path, now).dates[-1] == DATES[-1]
    assert yahoo.asked.count("AAA") == 1
    yahoo.bars["BBB"][:"2020-08-31"].to_csv(tmp_path / "prices/BBB.csv")
    newer = dataset.latest(known, tmp_path, now)
    np.testing.assert_allclose(newer.markets["BBB"].close, yahoo.bars["BBB"]["close"])


def test_when_yahoo_answers_nothing_a_long_list_is_given_up_early(yahoo, tmp_path):
    with pytest.raises(UserError, match="Yahoo Finance gave no prices"):
        YahooUniverse(tickers=[f"X{number}" for number in range(500)]).load(tmp_path)
    assert len(yahoo.asked) < 50
