import gzip
import json

import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.posts import Posts


@pytest.fixture
def load(tmp_path):
    def load(text, name="posts.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Posts(name, **options).load(tmp_path)

    return load


def times(side):
    return list(side.times.strftime("%Y-%m-%d %H:%M"))


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-08T21:30:00Z",
        "2024-03-08 16:30:00.000-05:00",
        "2024-03-09T03:00:00+0530",
        "Fri Mar 08 21:30:00 +0000 2024",
        "Fri, 8 Mar 2024 4:30 PM EST",
        "1709933400",
    ],
)
def test_a_stamp_with_a_zone_is_known_at_its_utc_time(load, stamp):
    side = load(f'timestamp,text\n"{stamp}",up\n')
    assert times(side) == ["2024-03-08 21:30"]
    assert list(side.describes) == [pd.Timestamp("2024-03-08", tz="UTC")]
    assert side.max_age == pd.Timedelta(days=7)


def test_stamps_without_a_zone_need_one_and_follow_daylight_saving(load):
    text = "time,text\n2024-11-03 01:30,c\n2024-03-08 16:30,a\n2024-03-11 16:30,b\n"
    with pytest.raises(UserError, match=r"features\.text\.posts\.timezone"):
        load(text)
    side = load(text, timezone="America/New_York")
    assert times(side) == ["2024-03-08 21:30", "2024-03-11 20:30", "2024-11-03 06:30"]
    assert side.records["text"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("day", ["2024-03-08", "2024-03-08 00:00:00"])
def test_a_date_counts_from_the_end_of_its_day(load, day):
    assert times(load(f"date,text\n{day},up\n")) == ["2024-03-09 12:00"]
    assert times(load(f"date,text\n{day},up\n", timezone="Asia/Tokyo")) == ["2024-03-08 15:00"]


def test_a_date_written_as_midnight_is_not_known_before_the_days_other_posts(load):
    side = load("date,text\n2024-03-08T00:00:00Z,undated\n2024-03-08T22:00:00Z,late\n")
    assert times(side) == ["2024-03-08 22:00", "2024-03-09 00:00"]


@pytest.mark.parametrize("name", ["posts.csv", "posts.jsonl"])
def test_any_text_is_kept_as_it_is(load, name):
    texts = ["", "NA", "007", "close", 'a, "b"\nc', "株価\u2028上昇 📈", "=1+1", "x" * 300_000]
    rows = [{"timestamp": f"2024-03-08T10:0{n}:00Z", "text": text} for n, text in enumerate(texts)]
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    side = load(pd.DataFrame(rows).to_csv(index=False) if name == "posts.csv" else lines, name)
    assert side.records["text"].tolist() == texts


def test_a_file_of_several_tickers_asks_which(load):
    text = "timestamp,ticker,text\n1709933400,AAA,one\n1709933460,$bbb,two\n"
    with pytest.raises(UserError, match=r"posts\.ticker to one of '\$bbb', 'AAA'"):
        load(text).of_market("prices", "posts.ticker")
    assert load(text).of_ticker("BBB").records["text"].tolist() == ["two"]
    assert load(text, ticker="BBB").records["text"].tolist() == ["two"]
    assert len(load(text + "1709933520,AAA.,three\n", ticker="AAA").records) == 2
    with pytest.raises(UserError, match="no row has 'CCC'"):
        load(text, ticker="CCC")


def test_a_folder_has_a_file_or_a_folder_for_each_ticker(tmp_path):
    (tmp_path / "posts" / "BRK.B").mkdir(parents=True)
    files = {
        "AAA.csv": "time,text\n1709933460,one\n",
        "BRK.B/2024.csv": "time,text\n1709933520,three\n",
        "BRK.B/2023.jsonl": '{"time": 1709933400, "text": "two"}',
        "EMPTY.csv": "time,text\n",
        "._AAA.csv": "\0",
    }
    for name, text in files.items():
        (tmp_path / "posts" / name).write_text(text)
    (tmp_path / "posts" / "Z.L.csv.gz").write_bytes(gzip.compress(b"time,text\n1709933400,four\n"))
    side = Posts("posts").load(tmp_path)
    assert side.of_ticker("Z.L").records["text"].tolist() == ["four"]
    texts = [side.of_ticker(name).records["text"].tolist() for name in ("AAA", "BRK.B", "EMPTY")]
    assert texts == [["one"], ["two", "three"], []]
    assert Posts("posts", ticker="aaa").load(tmp_path).records["text"].tolist() == ["one"]
    with pytest.raises(UserError, match=r"lacks CCC.*one of 'AAA', 'BRK.B'"):
        Posts("posts", ticker="CCC").load(tmp_path)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("date,words\n2024-03-08,up\n", {}, "text_column"),
        ("date,text\n", {}, "no dated posts"),
        ("date,text\n2024-03-08,\n", {}, "every text is empty.*text_column"),
        ("date,ticker,text\n", {"ticker": "A"}, "'ticker' is empty"),
        ('date,text\n2024-03-08,"up\n2024-03-11,a 5" disk\n', {}, "line 2 and never closes"),
        ("date,text\n2024-03-08 10:00 XYZ,up\n", {}, "row 2 is not a date"),
        ("date,text\n2024-03-08,up\n", {"timezone": "Mars"}, "not a time zone"),
        ('{"date": "2024-03-08", "text": "up"}\n{"date"', {"name": "a.jsonl"}, "line 2"),
    ],
)
def test_a_broken_file_gets_a_message(load, text, options, message):
    with pytest.raises(UserError, match=message):
        load(text, **options)
