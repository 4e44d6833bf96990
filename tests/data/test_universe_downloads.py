import json
import socketserver
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.datasets import baostock, csi300
from nextbell.data.datasets import yahoo as yahoo_download
from nextbell.data.datasets.csi300 import Csi300
from nextbell.data.datasets.simulation import simulate
from nextbell.data.datasets.yahoo import YahooUniverse

DATES = pd.bdate_range("2020-07-27", "2020-09-30", name="date", unit="ns")
CODES = ["sh.600000", "sz.000001", "sz.000002"]
BARS = {code: simulate(DATES, seed).round(2) for seed, code in enumerate([*CODES, "sh.000300"])}
SUSPENDED = DATES[10:13]  # Baostock repeats the last close on such days, and marks them.
CLOSES = pd.DataFrame({code.replace(".", "").upper(): BARS[code]["close"] for code in CODES})
CLOSES.loc[SUSPENDED, "SH600000"] = np.nan
CHANGE = "2020-08-17"  # From this Monday, sz.000002 takes the place of sz.000001.
PAGE = 30
FLOAT = 4e9
EVENING = pd.Timestamp("2020-09-30 20:00", tz="Asia/Shanghai")


def bars_answer(code, fields, start, end, frequency, adjustment):
    bars = BARS[code].assign(tradestatus=1, isST=0)
    if code == CODES[0]:
        bars.loc[SUSPENDED] = [*[bars["close"].iloc[9]] * 4, 0, 0, 0]
    if adjustment == "3" and code in CODES:
        bars["close"] /= 8
    bars = bars.assign(amount=bars["volume"] * bars["close"], turn=bars["volume"] / FLOAT * 100)
    table = bars[start:end].reset_index().astype(str)[fields.split(",")]
    return table.to_numpy().tolist(), [code, fields, start, end, frequency, adjustment]


def members_answer(day):
    codes = [CODES[0], CODES[1 if day < CHANGE else 2]] if day != "2020-08-03" else []
    return [[day, code, "name"] for code in codes], [day, "updateDate,code,code_name"]


def sectors_answer(code, day):
    sector, updated = ("Banks", "2020-07-20") if day < CHANGE else ("Property", CHANGE)
    fields = "updateDate,code,code_name,industry,industryClassification"
    return [[updated, code, "name", sector, "scheme"] for code in CODES], [code, day, fields]


ANSWERS = {
    "query_history_k_data_plus": bars_answer,
    "query_hs300_stocks": members_answer,
    "query_stock_industry": sectors_answer,
}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A stand-in for Baostock on loopback. `fault(request)` says how it fails, if it does."""
    pytest.importorskip("baostock")
    from baostock.common import contants
    from baostock.data.messageheader import to_message_header

    state = SimpleNamespace(asked=[], fault=lambda request: None, users=0, most_users=0)

    def answer(request, fault):
        body = [{"ban": "10001011", "garbled": "10004019"}.get(fault, "0"), "message", *request[:2]]
        if request[0] in ANSWERS:
            rows, rest = ANSWERS[request[0]](*request[4:])
            page = rows[PAGE * (int(request[2]) - 1) :][:PAGE]
            body += [*request[2:4], json.dumps({"record": page}), *rest]
        data, kind = "\1".join([*body, "0\n"]).encode(), "01"
        if "k_data" in request[0]:
            data, kind = zlib.compress(data), contants.MESSAGE_TYPE_GETKDATAPLUS_RESPONSE
        return to_message_header(kind, len(data)).encode() + data + b"<![CDATA[]]>\n"

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                request = line.decode()[contants.MESSAGE_HEADER_LENGTH :].split("\1")[:-1]
                state.asked.append(request)
                state.users += {"login": 1, "logout": -1}.get(request[0], 0)
                state.most_users = max(state.most_users, state.users)
                data = answer(request, fault := state.fault(request))
                if fault in ("close", "half"):
                    self.wfile.write(data[: len(data) // 2 if fault == "half" else 0])
                    return
                if fault != "silence":
                    self.wfile.write(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(contants, "BAOSTOCK_SERVER_IP", "127.0.0.1")
        monkeypatch.setattr(contants, "BAOSTOCK_SERVER_PORT", stand_in.server_address[1])
        monkeypatch.setattr(contants, "BAOSTOCK_PER_PAGE_COUNT", PAGE)
        monkeypatch.setattr(csi300, "FIRST_DAY", DATES[0])
        monkeypatch.setattr(csi300, "_local_day", lambda _: DATES[-1])
        monkeypatch.setattr(baostock.tempfile, "gettempdir", lambda: str(tmp_path))
        yield state
        stand_in.shutdown()


def assert_whole(universe):
    pd.testing.assert_frame_equal(universe.table("close"), CLOSES / 8, check_freq=False)
    later = DATES >= CHANGE
    assert np.array_equal(universe.members.T, [later | True, ~later, later])


def test_the_csi_300_is_downloaded_once_with_its_members_and_attributes(server, tmp_path, capsys):
    assert_whole(universe := Csi300().load(tmp_path))
    quoted = CLOSES / 8
    for name, expected in {"quoted_vwap": quoted, "float_value": quoted.ffill() * FLOAT}.items():
        np.testing.assert_allclose(universe.attribute(name), expected, rtol=1e-6)
    np.testing.assert_allclose(
        universe.attribute("index_low")["SZ000001"], BARS["sh.000300"]["low"]
    )
    sectors = np.where(DATES < CHANGE, "Banks", "Property").tolist()
    assert universe.attribute("sector")["SZ000002"].tolist() == sectors
    assert universe.findings[-2].endswith(": index_weight (weights.parquet).")
    assert universe.attribute("index_weight").equals(universe.attribute("float_value"))
    assert not capsys.readouterr().out
    server.fault = lambda _: "close"
    assert Csi300().load(tmp_path).tickers == universe.tickers


@pytest.mark.parametrize("fault", ["close", "half", "ban", "garbled"])
def test_a_download_that_fails_at_every_request_goes_on_each_time(server, tmp_path, fault):
    failed = []

    def once(request):
        if request not in failed and request[0] != "logout":
            failed.append(request)
            return fault
        return None

    server.fault, errors = once, []
    while len(errors) < 50:
        try:
            universe = Csi300().load(tmp_path)
            break
        except UserError as error:
            errors.append(str(error))
    assert_whole(universe)
    assert len(errors) == len(failed) > 20
    assert all("goes on where it stopped" in text and "by hand" in text for text in errors)
    # Only the first page of an answer that broke off is asked for a third time.
    assert max(server.asked.count(request) for request in failed[1:]) == 3


def test_a_silent_server_is_given_up_and_the_next_day_goes_on(server, tmp_path, monkeypatch):
    server.fault = lambda request: "silence" if CODES[1] in request else None
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Baostock gave no data"):
        patch.setattr(baostock, "TIMEOUT", 1.0)
        Csi300().load(tmp_path)
    server.fault, server.asked = lambda _: None, []
    monkeypatch.setattr(csi300, "_local_day", lambda _: DATES[-1] + pd.Timedelta(days=1))
    assert_whole(Csi300().load(tmp_path))
    assert not any(CODES[0] in request and request[-1] == "1" for request in server.asked)


def test_a_refresh_brings_newer_bars_and_a_new_members_whole_history(server, tmp_path):
    dataset, elsewhere = Csi300(end="2020-08-07"), tmp_path / "another machine"
    known = dataset.load(tmp_path)
    assert known.tickers == ["SH600000", "SZ000001"]
    server.fault = lambda request: "close" if CODES[2] in request else None
    with pytest.raises(UserError, match="2020-08-10 is due"):
        dataset.latest(known, elsewhere, EVENING)
    assert dataset.latest(known, tmp_path, EVENING).dates[-1] == DATES[-1]  # The kept copy.
    server.fault, server.asked = lambda _: None, []
    newer = dataset.latest(known, elsewhere, EVENING)
    assert not any(CODES[0] in request and request[-1] == "1" for request in server.asked)
    assert newer.members[-1].tolist() == [True, False, True]
    np.testing.assert_allclose(newer.markets["SZ000002"].close, CLOSES["SZ000002"])
    np.testing.assert_allclose(newer.attribute("quoted_close").iloc[-1], CLOSES.iloc[-1] / 8)
    assert not newer.warnings


def test_two_jobs_at_once_take_turns_at_the_one_connection(server, tmp_path):
    server.fault = lambda _: time.sleep(0.005)
    with ThreadPoolExecutor(2) as pool:
        for universe in pool.map(lambda name: Csi300().load(tmp_path / name), "ab"):
            assert_whole(universe)
    assert server.most_users == 1


@pytest.fixture
def yahoo(monkeypatch):
    """yfinance's boundary. After `allowed` requests, each gets `error`."""
    yfinance = pytest.importorskip("yfinance")
    errors = yfinance.exceptions
    state = SimpleNamespace(asked=[], allowed=np.inf, error=errors.YFRateLimitError(), waits=[])
    state.bars = {f"T{letter}": simulate(DATES, i).round(2) for i, letter in enumerate("ABCDEF")}

    def history(name):
        state.allowed -= 1
        if state.allowed < 0:
            raise state.error
        state.asked.append(name)
        if name not in state.bars:
            raise errors.YFTzMissingError(name)
        return state.bars[name].rename(columns=str.title).tz_localize("America/New_York")

    monkeypatch.setattr(
        yfinance, "Ticker", lambda t: SimpleNamespace(history=lambda **_: history(t))
    )
    stand_in = SimpleNamespace(sleep=state.waits.append, time=time.time)
    monkeypatch.setattr(yahoo_download, "time", stand_in)
    return state


def test_yahoos_tickers_are_kept_and_refreshed_and_a_missing_one_is_named(yahoo, tmp_path):
    dataset = YahooUniverse(tickers=["TA", "TB", "NOPE"], end="2020-08-07")
    known = dataset.load(tmp_path)
    assert (known.tickers, known.calendar) == (["TA", "TB"], "XNYS")
    assert known.warnings[1].startswith("NOPE: Left out")
    assert dataset.load(tmp_path).warnings[1].startswith("NOPE: Left out")
    now = EVENING + pd.Timedelta(hours=12)
    assert dataset.latest(known, tmp_path, now).dates[-1] == DATES[-1]
    assert yahoo.asked == ["TA", "TB", "NOPE"]
    (tmp_path / "prices/TB.csv").unlink()
    assert dataset.latest(known, tmp_path, now).tickers == ["TA", "TB"]
    yahoo.bars["TB"][:"2020-08-31"].to_csv(tmp_path / "prices/TB.csv")
    newer = dataset.latest(known, tmp_path, now)
    np.testing.assert_allclose(newer.markets["TB"].close, yahoo.bars["TB"]["close"])


@pytest.mark.parametrize("fault", ["rate limit", "connection", "server"])
def test_yahoo_refusing_any_request_stops_training_and_predict_which_go_on(yahoo, tmp_path, fault):
    from yfinance.exceptions import YFPricesMissingError

    if fault != "rate limit":
        server = YFPricesMissingError("TA", "(Yahoo status_code = 503)")
        yahoo.error = server if fault == "server" else ConnectionResetError()
    tickers = list(yahoo.bars)[:3]
    dataset = YahooUniverse(tickers=tickers, end="2020-08-07")

    def one_request_at_a_time(call):
        for done in range(1, len(tickers)):
            yahoo.allowed = 1
            with pytest.raises(UserError, match=f"stopped after {done} of 3 tickers"):
                call()
        yahoo.allowed = 1
        return call()

    known = one_request_at_a_time(lambda: dataset.load(tmp_path))
    now = EVENING + pd.Timedelta(hours=12)
    newer = one_request_at_a_time(lambda: dataset.latest(known, tmp_path / "elsewhere", now))
    assert known.tickers == newer.tickers == tickers
    assert newer.table("close").iloc[-1].notna().all()
    assert yahoo.waits == ([2, 8, 30] * 4 if fault == "rate limit" else [])


def test_a_rate_limit_that_lifts_costs_only_a_pause(yahoo, tmp_path, monkeypatch):
    yahoo.allowed = 2
    monkeypatch.setattr(yahoo_download.time, "sleep", lambda _: setattr(yahoo, "allowed", 2))
    assert YahooUniverse(tickers=list(yahoo.bars)).load(tmp_path).tickers == list(yahoo.bars)


def test_when_yahoo_lacks_every_ticker_a_long_list_is_given_up_early(yahoo, tmp_path):
    with pytest.raises(UserError, match="20 tickers on end are missing"):
        YahooUniverse(tickers=["TA", *(f"X{number}" for number in range(500))]).load(tmp_path)
    assert len(yahoo.asked) == 21
    assert not (tmp_path / ".missing").exists()
