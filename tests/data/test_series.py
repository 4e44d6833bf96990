import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data import downloads
from nextbell.data.series import SideSeries
from nextbell.data.transforms import TRANSFORMS

DAILY = "date,x\n2024-01-15,1\n2024-01-16,2\n"


@pytest.fixture
def load(tmp_path):
    def load(text, columns=("x",), **options):
        (tmp_path / "x.csv").write_text(text, encoding="utf-8")
        return SideSeries("x.csv", columns, **options).load(tmp_path)

    return load


def times(side):
    return list(side.times.strftime("%Y-%m-%d %H:%M"))


def at(side, *stamps):
    return side.latest(pd.DatetimeIndex(stamps, tz="UTC")).iloc[:, 0].tolist()


@pytest.mark.parametrize(
    ("date", "frequency", "lag", "describes", "known"),
    [
        ("2024-01-15", "day", 0, "2024-01-15", "2024-01-16 12:00"),
        ("2024-01-15", "week", "2 days", "2024-01-15", "2024-01-24 12:00"),
        ("2024-01-01", "month", "15 days", "2024-01-01", "2024-02-16 12:00"),
        ("2024-01-31", "month", "1 month", "2024-01-01", "2024-03-01 12:00"),
        ("2024年01月份", "month", "6 hours", "2024-01-01", "2024-02-01 18:00"),
        ("202401", "month", 0, "2024-01-01", "2024-02-01 12:00"),
        ("2024Q2", "quarter", "4 weeks", "2024-04-01", "2024-07-29 12:00"),
        ("2023", "year", 0, "2023-01-01", "2024-01-01 12:00"),
        ("2024-01-15T09:00+01:00", "instant", "5 minutes", "2024-01-15 08:00", "2024-01-15 08:05"),
    ],
)
def test_the_lag_counts_from_the_end_of_the_period(load, date, frequency, lag, describes, known):
    side = load(f"date,x\n{date},1\n", frequency=frequency, lag=lag)
    assert times(side) == [known]
    assert list(side.describes) == [pd.Timestamp(describes, tz="UTC")]


def test_midnight_is_a_time_among_hourly_records_and_a_date_among_daily_ones(load):
    hourly = load("date,x\n2024-01-15T23:00Z,1\n2024-01-16T00:00Z,2\n", frequency="instant", lag=0)
    assert times(hourly) == ["2024-01-15 23:00", "2024-01-16 00:00"]
    daily = load("date,x\n2024-01-15T00:00Z,1\n2024-01-16T00:00Z,2\n", frequency="instant", lag=0)
    assert times(daily) == ["2024-01-16 00:00", "2024-01-17 00:00"]


def test_a_year_point_month_keeps_october_apart_from_january(load):
    side = load("date,x\n2020.01,1\n2020.1,2\n", frequency="month", lag=0, max_age="1 year")
    assert list(side.describes.month) == [1, 10]


def test_a_value_is_carried_forward_for_max_age_and_never_backward(load):
    side = load(DAILY, lag=0, timezone="Asia/Tokyo", max_age="2 days")
    found = at(side, "2024-01-15 14:59", "2024-01-15 15:00", "2024-01-18 15:00", "2024-01-18 15:01")
    np.testing.assert_array_equal(found, [np.nan, 1, 2, np.nan])


def test_before_first_holds_from_the_distant_past_to_the_first_release(load):
    side = load(DAILY, lag="20 days", max_age="7 days", before_first=0)
    assert at(side, "1950-06-01 00:00", "2024-02-05 11:59", "2024-02-05 12:00") == [0, 0, 1]


def test_a_release_column_gives_each_periods_first_release(load):
    text = (
        "month,released,x\n2024-01,2024-02-10,1\n2024-01,2024-03-10,9\n"
        "2024-02,2024-03-10T08:30-05:00,4\n2024-03,,5\n"
    )
    side = load(
        text,
        {"d": {"column": "x", "transform": "cumsum"}},
        release_column="released",
        frequency="month",
    )
    assert times(side) == ["2024-02-11 12:00", "2024-03-10 13:30"]
    assert side.records["d"].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, 12),
        ({"transform": "log"}, np.log(12)),
        ({"transform": "diff", "periods": 2}, 8),
        ({"transform": "log_change"}, np.log(2)),
        ({"transform": "pct_change"}, 1),
        ({"transform": "yoy"}, 2),
        ({"transform": "cumsum"}, 24),
        ({"mean": 2}, 9),
        ({"minus": "y", "over": "y"}, 3),
    ],
)
def test_transforms_give_worked_values_and_pass_over_missing_marks(load, spec, expected):
    text = "date,x,y\n2022-12,2,1\n2023-03,4,1\n2023-09,6,1\n2023-12,-99,x\n2024-03,12,3\n"
    side = load(text, {"x": spec}, frequency="month", lag=0, missing=[-99, "x"], max_age="1 year")
    assert side.records["x"].iloc[-1] == pytest.approx(expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_changed_value_alters_nothing_known_before_its_release(load, transform):
    months = pd.period_range("2020-01", periods=30, freq="M")

    def known(values):
        text = pd.DataFrame({"date": months, "x": values}).to_csv(index=False)
        side = load(text, {"x": {"transform": transform, "mean": 2}}, frequency="month", lag=0)
        return side.known_at(pd.Timestamp("2021-10-01 11:59", tz="UTC")).records

    values = np.arange(1, 31)
    pd.testing.assert_frame_equal(known(values), known(np.where(values > 20, 500, values)))


def test_rows_are_filtered_and_dates_can_be_three_columns(load):
    text = "d,m,y,land,x\n2,1,2024,A,-1\n2,1,2024,B,(2.5)\n1,1,2024,B,3%\n31,12,2023,B,4\n"
    side = load(text, date=["y", "m", "d"], where={"land": "B"}, start="2024-01-01", lag=0)
    assert side.records["x"].tolist() == [3, -2.5]


def test_a_users_own_file_is_found_outside_data_dir(tmp_path, monkeypatch):
    (tmp_path / "own.csv").write_text(DAILY)
    monkeypatch.chdir(tmp_path)
    for file in ("./own.csv", str(tmp_path / "own.csv")):
        assert SideSeries(file, {"a": "x"}, lag=0).load(tmp_path / "data").records["a"].sum() == 3


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (DAILY, {"lag": None}, "look-ahead. Set lag"),
        (DAILY, {"lag": "-3 days"}, "whole number and a unit"),
        (DAILY, {"lag": 3}, "whole number and a unit"),
        (DAILY, {"start": "01/02/2024"}, "start must be a date such as"),
        (DAILY, {"columns": [{"a": "x"}]}, "set columns to those to use"),
        ("x\tn\n1\t2\n", {"date": []}, "no column of dates"),
        (DAILY, {"frequency": "often"}, "frequency must be one of"),
        (DAILY, {"columns": {"a": "y"}}, "no column 'y'"),
        (DAILY, {"columns": {"x": {"transform": "lead"}}}, "Choose one of"),
        (DAILY, {"columns": {"x": {"transform": "diff", "periods": -1}}}, "at least 1"),
        (DAILY, {"columns": {"x": {"shift": 1}}}, "has the key 'shift'"),
        (DAILY, {"columns": {"x": {"transform": "yoy"}}}, "too few records"),
        (DAILY, {"frequency": "month"}, "different values for 2024-01-01"),
        ("date,x\n2024-01-01,1\n2024-02-01,2\n", {}, "31 days apart.*frequency"),
        (DAILY + "2024-01-17,soon\n", {}, "row 4.*'soon'.*missing"),
        ("date,x\n", {}, "no dated rows"),
    ],
)
def test_a_mistake_gets_a_message_with_the_remedy(load, text, options, message):
    with pytest.raises(UserError, match=message):
        load(text, **{"lag": 0, **options})


@pytest.fixture
def publisher(monkeypatch):
    """A server on loopback that sends its `body` with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.body) + server.unsent))
            self.send_header("Location", server.location)
            self.end_headers()
            self.wfile.write(server.body.encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.body, server.status, server.unsent, server.requests = DAILY, 200, 0, 0
    server.location = ""
    server.url = f"http://127.0.0.1:{server.server_port}/x"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_an_absent_file_is_downloaded_once(publisher, tmp_path):
    series = SideSeries("factors/x.csv", ["x"], lag=0, url=publisher.url)
    assert [series.load(tmp_path).records["x"].tolist() for _ in range(2)] == [[1, 2]] * 2
    assert publisher.requests == 1
    assert (tmp_path / "factors" / "x.csv").read_text() == DAILY


@pytest.mark.parametrize(
    "fault",
    [{"status": 404}, {"body": "<html>Sign in</html>"}, {"body": "date,x\n"}, {"unsent": 9}],
)
def test_a_bad_download_is_not_kept(publisher, tmp_path, fault):
    vars(publisher).update(fault)
    with pytest.raises(UserError, match=r"x\.csv does not exist.*Get it from the bureau"):
        SideSeries("x.csv", ["x"], lag=0, url=publisher.url, home="the bureau").load(tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_oversized_download_is_refused(publisher, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 10)
    with pytest.raises(UserError, match="over 10 bytes"):
        SideSeries("x.csv", ["x"], lag=0, url=publisher.url).load(tmp_path)


def test_downloads_are_http_and_land_only_in_data_dir_as_data(publisher, tmp_path):
    (tmp_path / "data").mkdir()
    for file in (str(tmp_path / "x.csv"), "a/../../x.csv", "x.py"):
        with pytest.raises(UserError, match="only inside data_dir"):
            SideSeries(file, ["x"], lag=0, url=publisher.url).load(tmp_path / "data")
    with pytest.raises(UserError, match="must start with http"):
        SideSeries("x.csv", ["x"], lag=0, url=(tmp_path / "y.csv").as_uri()).load(tmp_path)
    assert publisher.requests == 0


def test_a_refresh_adds_new_rows_and_keeps_the_old_ones(publisher, tmp_path, caplog):
    (tmp_path / "x.csv").write_text(DAILY)
    columns = {"x": "x", "change": {"column": "x", "transform": "diff"}}
    series = SideSeries("x.csv", columns, lag=0, url=publisher.url)
    for rows in ("2024-01-16,20\n2024-01-17,23\n", "2024-01-18,27\n", "2024-01-18,27\n"):
        publisher.body = "observation_date,X\n" + rows
        series.load(tmp_path, refresh=True)
    publisher.status = 503
    for refresh in (True, False):
        records = series.load(tmp_path, refresh).records
        np.testing.assert_array_equal(records, [[1, np.nan], [2, 1], [23, 3], [27, 4]])
    assert "503" in caplog.text
    assert (tmp_path / "x.csv").read_text() == DAILY
    assert len(list(tmp_path.iterdir())) == 3


def test_a_refresh_in_a_read_only_folder_uses_the_kept_file(publisher, tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    (tmp_path / "x.csv").write_text(DAILY)
    monkeypatch.setattr(Path, "touch", refuse)
    side = SideSeries("x.csv", ["x"], lag=0, url=publisher.url).load(tmp_path, refresh=True)
    assert side.records["x"].tolist() == [1, 2]


def test_a_redirect_away_from_http_is_not_followed(publisher, tmp_path):
    publisher.status, publisher.location = 302, (tmp_path / "y.csv").as_uri()
    (tmp_path / "y.csv").write_text(DAILY)
    with pytest.raises(UserError, match="InvalidSchema"):
        SideSeries("x.csv", ["x"], lag=0, url=publisher.url).load(tmp_path)


def test_an_optional_series_that_cannot_be_had_is_left_out_and_a_broken_one_is_not(
    publisher, tmp_path
):
    publisher.status = 503
    series = SideSeries("x.csv", ["x"], lag=0, url=publisher.url, optional=True)
    side = series.load(tmp_path)
    assert "503" in side.left_out
    assert np.isnan(at(side, "2024-01-17")).all()
    (tmp_path / "x.csv").write_text(DAILY + "2024-01-17,soon\n")
    with pytest.raises(UserError, match="not a number"):
        series.load(tmp_path)


def test_an_older_file_with_other_names_serves_until_a_refresh_extends_it(publisher, tmp_path):
    (tmp_path / "old.csv").write_text(DAILY.replace("x", "vendor's x"))
    publisher.body = "date,x\n2024-01-16,9\n2024-01-17,3\n"
    names = {"older_file": "old.csv", "aliases": {"x": "vendor's x"}}
    series = SideSeries("x.csv", ["x"], lag=0, url=publisher.url, **names)
    assert series.load(tmp_path).records["x"].tolist() == [1, 2]
    assert publisher.requests == 0
    assert series.load(tmp_path, refresh=True).records["x"].tolist() == [1, 2, 3]


def test_a_revised_series_is_left_out_without_a_download(publisher, tmp_path):
    series = SideSeries("x.csv", ["x"], lag=0, url=publisher.url, revised=True)
    assert "lookahead=[revisions]" in series.load(tmp_path).left_out
    assert publisher.requests == 0
    side = series.load_with_revisions(tmp_path)
    assert side.records.empty
    assert side.revised.records["x"].tolist() == [1, 2]
    assert side.known_at(pd.Timestamp("2030-01-01", tz="UTC")).revised is None


def test_values_from_before_a_series_was_published_count_as_revisions(tmp_path):
    (tmp_path / "x.csv").write_text(DAILY)
    columns = {"x": "x", "total": {"column": "x", "transform": "cumsum"}}
    side = SideSeries("x.csv", columns, lag=0, published="2024-01-17").load_with_revisions(tmp_path)
    assert side.records.to_numpy().tolist() == [[2, 3]]
    assert side.revised.records["x"].tolist() == [1, 2]
    late = SideSeries("x.csv", ["x"], lag=0, published="2025-01-01").load(tmp_path)
    assert "first published, on 2025-01-01" in late.left_out


def test_the_last_of_a_periods_releases_is_its_revised_value(tmp_path):
    text = "month,out,x\n2024-01,2024-02-10,1\n2024-01,2024-03-10,9\n2024-02,2024-03-10,4\n"
    (tmp_path / "x.csv").write_text(text)
    series = SideSeries("x.csv", ["x"], release_column="out", frequency="month")
    side = series.load_with_revisions(tmp_path)
    assert (side.records["x"].tolist(), side.revised.records["x"].tolist()) == ([1, 4], [9, 4])
    assert times(side.revised) == times(side)


TICKERS = "date,symbol,x\n2024-01-15,A,1\n2024-01-16,A,3\n2024-01-16,$b,10\n2024-01-17,B,40\n"


def test_a_change_is_taken_within_each_ticker(load):
    side = load(TICKERS, {"x": {"transform": "diff"}}, lag=0)
    changes = [at(side.of_ticker(ticker), "2024-01-19")[0] for ticker in "ABC"]
    np.testing.assert_array_equal(changes, [2, 30, np.nan])


def test_a_lone_market_never_gets_another_tickers_records(load):
    early = load(TICKERS, lag=0).known_at(pd.Timestamp("2024-01-16 12:00", tz="UTC"))
    assert early.records["x"].tolist() == [1]
    assert early.of_market("B", "where").records.empty
    with pytest.raises(UserError, match=r"prices is not among them\. Set where to one of"):
        early.of_market("prices", "where")


@pytest.mark.parametrize("options", [{"where": {"symbol": "A"}}, {"ticker_column": False}])
def test_a_series_can_be_made_common_to_all_tickers(load, options):
    side = load("date,symbol,x\n2024-01-15,A,1\n2024-01-16,A,3\n", lag=0, **options)
    assert at(side.of_ticker("Z"), "2024-01-19") == [3]
