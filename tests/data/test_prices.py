import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.readers import table
from nextbell.data.readers.prices.read import read_prices

OHLCV = "Date,Open,High,Low,Close,Volume\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="prices.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_prices(tmp_path / name, **options)

    return read


def closes(prices):
    return {str(time).removesuffix(" 00:00:00"): c for time, c in prices.bars["close"].items()}


def said(prices, *words):
    return any(all(word in finding for word in words) for finding in prices.findings)


TWO_DAYS = {"2024-01-12": 1234.5, "2024-01-15": 1240.25}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffdate , CLOSE \r\n2024-01-15,1240.25\r\n\r\n2024-01-12,1234.5\r\n",
        'sep=;\nKurse "ACME\n\nDatum;Schluss\n12.01.2024;1.234,50 €\n15.01.2024;1.240,25 €\n',
        "Date\tClôture\n12 janv. 2024\t1\u202f234,5\n15 janv. 2024\t1\u202f240,25\n",
        'Date|Close/Last\n"Jan 12, 2024"|$1,234.50\n"Mon, Jan 15, 2024"|$1,240.25\n',
        "日期,收盘\n2024年1月12日,1234.5\n2024年1月15日,１２４０.２５\n",
        ",trade_date,pre_close,close\n0,20240115,1,1240.25\n1,20240112,2,1234.5\n",
        "DATE,ACME500\n2024-01-11,.\n2024-01-12,1234.5\n2024-01-15,1240.25\n2024-01-16,--\n",
        "Price,Close\nTicker,ACME\nDate,\n2024-01-12,1234.5\n2024-01-15,1240.25\n",
        "Date,ACME.Close\n45303,1234.5\n45306,1.24025K\n",
        "time,close\n1705017600000,1234.5\n1705276800000000,1240.25\n",
        "Date,Close\n2024-01-12 00:00:00+09:00,1234.5\n2024-01-15 00:00:00+09:00,1240.25\n",
        "Date,Close\n1/12/24 4:00 PM,1234.5\n1/15/24 4:00 PM,1240.25\nTotal,2474.75\n",
        "Date,Close\n2024-01-12,1234.5,\n2024-01-15,1240.25,\nSaved on 01-16-2024\n",
        "Date   Close\n2024-01-12  1234.5\n2024-01-15  1240.25\n",
        "Date,Close\n2024-01-12,1234.5\n2024-01-15,1240.25\n2024-01-12,1234.50\n",
        "Exported,2024-02-01\nDate,Close (USD)\n12-JAN-2024,1234.5\n15-JAN-2024,1'240.25\n",
    ],
)
def test_one_series_reads_the_same_in_every_spelling(read, text):
    prices = read(text)
    assert closes(prices) == TWO_DAYS
    assert prices.bars.index.name == "date"
    assert prices.bars.index.dtype == "datetime64[ns]"
    assert set(prices.bars.dtypes) == {np.dtype(float)}


@pytest.mark.parametrize(
    ("text", "cause", "option", "expected"),
    [
        ("Date,Close\n01/02/2024,5\n", "date_format", "%d/%m/%Y", {"2024-02-01": 5}),
        ("Date,Close\n13/02/14,5\n", "date_format", "%y/%m/%d", {"2013-02-14": 5}),
        ("Date;Close\n2024-01-15;141.264\n", "decimal", ",", {"2024-01-15": 141264}),
        ("Date;Close\n2024-01-15;141,264\n", "decimal", ",", {"2024-01-15": 141.264}),
        ("Date,Symbol,Close\n20240115,A,5\n20240115,B,6\n", "ticker", "b", {"2024-01-15": 6}),
        ("Date,Code,Close\n20240115,001,5\n20240115,002,6\n", "ticker", 2, {"2024-01-15": 6}),
        ("Date,AAA,BBB\n2024-01-15,5,6\n", "ticker", "BBB", {"2024-01-15": 6}),
        ("Date,Close_A,Close_B\n2024-01-15,5,6\n", "ticker", "B", {"2024-01-15": 6}),
        ("Ticker,A,B\nPrice,Close,Close\n2024-01-15,5,6\n", "ticker", "B", {"2024-01-15": 6}),
        ("Dag,Pris,X\n2024-01-15,5,6\n", "columns", {"close": "pris"}, {"2024-01-15": 5}),
        ("2024-01-15,5,6\n", "columns", {"close": 3}, {"2024-01-15": 6}),
        ("Date,Close,Close\n2024-01-15,5,6\n", "columns", {"close": 3}, {"2024-01-15": 6}),
    ],
)
def test_what_the_file_leaves_open_is_refused_with_the_key_that_settles_it(
    read, text, cause, option, expected
):
    with pytest.raises(UserError, match=f"dataset.{cause}"):
        read(text)
    assert closes(read(text, **{cause: option})) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (OHLCV, "no rows"),
        ("<!DOCTYPE html>\n<p>Sign in, please</p>", "holds no table"),
        ("Date,Volume\n2024-01-15,5\n", "no column of closing prices"),
        ("Open,Close\n4,5\n", "no column of dates"),
        ("Date,Close\n2024-01-15,5\n2024-01-16,-3\n", "zero in 1 row .2024-01-16"),
        ("Date,Close\n2024-01-15,5\n2024-01-15,6\n", "rows 2 and 3 are both dated 2024-01-15"),
        ("Date,Close\n2024-01-15,5\n2024-02-31,6\n", "'2024-02-31' in row 3"),
        ("Date,Close\n13/01/2024,5\n14/01/2024,5\n01/15/2024,6\n", "'01/15/2024' in row 4"),
        ("Date,Close\n2024-11-01,5\n2024-12-01,5\n15/01/2024,6\n16/01/2024,6\n", "swapped"),
        ("Date,Close\n2024-01-15,1,234.5\n", "row 2 has more cells"),
        ("Date,Close\n2024-01-15,1\n2024-01-16,1,2,3,4,5\n", "row 3 has more cells"),
        ('Date,Close\n2024-01-15,"5\n2024-01-16,6\n', "never closes"),
        ("Date;Close\n2024-01-15;5,5\n2024-01-16;5.5\n", "mixes decimal points and commas"),
        ("Date,Close\n2024-01-15,null\n", "holds no prices"),
        ("Date,Close,Adj Close\n2024-01-15,5,\n2024-01-16,,6\n", "no row has both"),
        ("Date,Close\n2024-01-15 10:00+99:00,5\n", "row 2 is not a date"),
    ],
)
def test_a_broken_file_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.zip", "a.json"])
def test_a_file_that_is_not_what_its_suffix_says_is_refused(read, name):
    with pytest.raises(UserError, match=name):
        read("Date,Close\n2024-01-15,5\n", name)


@pytest.mark.parametrize("option", [{"date_format": "mixed"}, {"date_format": 5}, {"encoding": 5}])
def test_an_option_that_makes_no_sense_is_named(read, option):
    with pytest.raises(UserError, match=f"dataset.{next(iter(option))}"):
        read("Date,Close\n01/02/2024,5\n13/02/2024,6\n", **option)


@pytest.mark.parametrize("close", ["9" * 5000, "[" * 100_000], ids=["huge", "nested"])
def test_json_that_python_cannot_hold_is_refused(read, close):
    with pytest.raises(UserError, match=r"holds no prices|nested too deeply"):
        read(f'{{"date": "2024-01-15", "close": {close}}}', "a.jsonl")


def test_rows_outside_the_span_cannot_block_a_file(read):
    text = "Date,Close\n2024-01-10,-3\n2024-01-12,5\n2024-01-15,6\n2024-01-16,7\n2024-01-16,8\n"
    span = {"start": pd.Timestamp("2024-01-12"), "end": pd.Timestamp("2024-01-15")}
    assert closes(read(text, **span)) == {"2024-01-12": 5, "2024-01-15": 6}
    with pytest.raises(UserError, match=r"no bars within dataset\.start=9999-01-01: its rows run"):
        read(text, start=pd.Timestamp("9999-01-01"))


def test_another_column_settles_the_decimal_mark(read):
    bars = read("Date;Open;Close;Volume\n2024-01-15;141,5;141,264;1.500\n").bars
    assert bars.iloc[0].tolist() == [141.5, 141.264, 1500]


def test_empty_columns_are_named_and_bad_cells_cost_only_themselves(read):
    prices = read(
        "Date,Open,High,Low,Close,Volume\n2024-01-15,,6,4,5,0\n2024-01-16,,#REF!,0,5.1,1.2M\n"
        "2024-01-17,,4,6,5.2,3万\n2024-01-18,,6,4,oops,10\n"
    )
    expected = [[6, 4, 5, np.nan], [np.nan, np.nan, 5.1, 1.2e6], [np.nan, np.nan, 5.2, 3e4]]
    np.testing.assert_array_equal(prices.bars, expected)
    assert said(prices, "'Open' is left out")
    assert said(prices, "'#REF!'", "row 3")
    assert said(prices, "High below low", "2024-01-17")
    assert said(prices, "volume", "2024-01-15")
    assert said(prices, "without a close", "2024-01-18")


def test_the_adjusted_close_scales_every_price_and_hides_the_split(read):
    prices = read("Date,Open,Close,Adj Close\n2024-01-15,98,100,50\n2024-01-16,52,51,51\n")
    assert prices.bars.to_numpy().tolist() == [[49, 50], [52, 51]]
    assert prices.plain_close.tolist() == [100, 51]
    assert said(prices, "scaled by the adjusted close")
    assert not said(prices, "split")


def test_a_raw_open_is_not_mixed_with_an_adjusted_close(read):
    prices = read("Date,Open,High,Low,Adj Close\n2024-01-15,98,101,97,50\n")
    assert list(prices.bars) == ["close"]


def test_holiday_fillers_go_but_an_unchanged_close_stays(read):
    clean = OHLCV + "2024-01-12,4,6,3,5,10\n{}2024-01-16,4.5,6,4,5,20\n"
    for filler in ("2024-01-15,5,5,5,5,0\n", "2024-01-15,4,6,3,5,\n", "2024-01-15,,,,,\n"):
        pd.testing.assert_frame_equal(read(clean.format(filler)).bars, read(clean.format("")).bars)
    only_closes = read("Date,Close\n2024-01-11,5\n2024-01-12,5\n2024-01-13,5\n")
    assert list(closes(only_closes)) == ["2024-01-11", "2024-01-12"]


def test_later_rows_change_no_earlier_bar():
    random = np.random.default_rng(0)
    close = random.integers(5, 8, 60).astype(float)
    spread = random.integers(-1, 2, 60)
    frame = pd.DataFrame(
        {"open": close, "high": close + spread, "low": close, "close": close},
        pd.bdate_range("2024-01-01", periods=60),
    ).assign(volume=random.integers(0, 2, 60) * 9, adj_close=close / 2)
    whole = read_prices(frame).bars
    for cut in range(10, 60, 7):
        part = read_prices(frame.iloc[:cut]).bars
        pd.testing.assert_frame_equal(part, whole.loc[: frame.index[cut - 1]])


def test_splits_gaps_and_stale_opens_are_reported():
    days = pd.bdate_range("2024-01-01", periods=80).delete(slice(50, 60))
    close = pd.Series(100 + np.arange(70) % 3, days) / np.where(days >= "2024-02-01", 4, 1)
    prices = read_prices(pd.DataFrame({"open": close.shift(), "close": close}))
    assert said(prices, "2024-02-01", "split of 4 for 1")
    assert said(prices, "gap", "2024-03-25", "17 days")
    assert said(prices, "Stale opens", "2024")


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Europe/London", "America/New_York"])
@pytest.mark.parametrize("told", [True, False])
def test_utc_stamps_of_local_midnights_give_the_local_days(read, zone, told):
    days = pd.bdate_range("2024-03-18", periods=30)
    rows = [f"{int(day.timestamp())},{n + 50}\n" for n, day in enumerate(days.tz_localize(zone))]
    bars = read("time,close\n" + "".join(rows), timezone=zone if told else None).bars
    assert list(bars.index) == list(days)


def test_a_utc_stamp_that_may_be_either_day_asks_for_the_calendar(read):
    text = "time,close\n2024-01-15T18:30:00Z,5\n2024-01-16T18:30:00Z,6\n"
    with pytest.raises(UserError, match=r"dataset\.calendar"):
        read(text)
    assert list(closes(read(text, timezone="Asia/Kolkata"))) == ["2024-01-16", "2024-01-17"]


@pytest.mark.parametrize("offsets", [True, False])
def test_intraday_bars_keep_their_order_when_clocks_go_back(read, offsets):
    times = pd.date_range("2024-11-03 04:00", periods=8, freq="30min", tz="UTC")
    times = times.tz_convert("America/New_York")
    rows = [f"{t if offsets else t.tz_localize(None)},{50 + n}\n" for n, t in enumerate(times)]
    bars = read("Date,Close\n" + "".join(rows[::-1]), timezone="America/New_York").bars
    assert bars["close"].tolist() == list(range(50, 58))
    assert bars.index.is_unique and bars.index.is_monotonic_increasing
    assert [f"{bars.index[n]:%H:%M}" for n in (0, -1)] == ["00:00", "02:30"]


def test_a_date_and_a_time_apart_are_joined_and_tick_volume_stands_in(read):
    bars = read("<DATE>\t<TIME>\t<CLOSE>\t<TICKVOL>\t<VOL>\n2024.01.15\t093000\t1.5\t7\t0\n"
                "2024.01.15\t103000\t1.6\t8\t0\n").bars  # fmt: skip
    assert bars.loc["2024-01-15 10:30"].tolist() == [1.6, 8]


def test_a_workbook_is_read_from_the_sheet_that_holds_prices(tmp_path):
    frame = pd.DataFrame({"Date": pd.to_datetime(list(TWO_DAYS)), "PX_LAST": [1234.5, "1,240.25"]})
    path = tmp_path / "book.XLSX"

    def save(*sheets):
        with pd.ExcelWriter(path, engine="openpyxl") as book:
            pd.DataFrame({"About": ["Made up"]}).to_excel(book, sheet_name="Notes")
            for sheet in sheets:
                frame.to_excel(book, sheet_name=sheet, index=False, startrow=3, startcol=1)

    save("One")
    assert closes(read_prices(path)) == TWO_DAYS
    save("One", "Two")
    with pytest.raises(UserError, match=r"dataset\.sheet to one of 'One', 'Two'"):
        read_prices(path)
    assert closes(read_prices(path, sheet="two")) == TWO_DAYS


def test_frames_are_read_with_dates_in_the_index_or_a_column(tmp_path):
    days = pd.to_datetime(list(TWO_DAYS))
    flat = pd.DataFrame({"Close": list(TWO_DAYS.values())}, days.tz_localize("Asia/Tokyo"))
    nested = pd.concat({"ACME": flat}, axis=1)
    for frame in (
        flat,
        flat.set_axis(days).reset_index(),
        flat.set_axis(days.date),
        flat.set_axis(list(TWO_DAYS)).rename_axis("Date"),
        flat.set_axis(days.to_period("D")),
        flat.reset_index(names="when").convert_dtypes(dtype_backend="pyarrow"),
        flat["Close"],
        nested,
        nested.swaplevel(axis=1),
    ):
        assert closes(read_prices(frame)) == TWO_DAYS
    flat.to_parquet(tmp_path / "a.parquet")
    assert closes(read_prices(tmp_path / "a.parquet")) == TWO_DAYS
    with pytest.raises(UserError, match="one of 'A', 'B'"):
        read_prices(pd.concat({"A": flat, "B": flat}, axis=1))


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(read, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(UserError, match="3 rows, and the limit is 2"):
        read("a\nb\nc\n")
    pd.DataFrame({"close": [1, 2, 3]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(UserError, match="3 rows, and the limit is 2"):
        read_prices(tmp_path / "a.parquet")
    with pytest.raises(UserError, match="columns, and the limit is 20,000"):
        read("Date,Close" + ",x" * 20_000)
    monkeypatch.setattr(table, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="1,001 bytes"):
        read(" " * 1001)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet", " " * 5000)
    with pytest.raises(UserError, match="5,000 bytes when unpacked"):
        read_prices(tmp_path / "a.xlsx")


NAMES = [
    ["Date", "Open", "High", "Low", "Close", "Volume"],
    ["<DATE>", "<OPEN>", "<HIGH>", "<LOW>", "<CLOSE>", "<VOL>"],
    ["Fecha", "Apertura", "Máximo", "Mínimo", "Último", "Vol."],
    ["Datum", "Eröffnung", "Hoch", "Tief", "Schlusskurs", "Volumen"],
    ["日付", "始値", "高値", "安値", "終値", "出来高"],
    ["Дата", "Откр.", "Макс.", "Мин.", "Цена", "Объём"],
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y%m%d", "%d-%b-%y"]
DATES += ["%B %d, %Y", "%Y/%m/%d 16:00", "%Y-%m-%dT00:00:00+05:30", "%y-%m-%d", "epoch"]


@pytest.mark.parametrize("seed", range(60))
def test_random_bars_in_a_random_layout_read_back_exactly(read, seed):
    random = np.random.default_rng(seed)

    def pick(options):
        return options[random.integers(len(options))]

    days = pd.bdate_range(f"{random.integers(1975, 2024)}-{random.integers(1, 13)}-01", periods=50)
    close = 10 ** random.uniform(0, 5) * np.exp(random.normal(0, 0.02, 50).cumsum())
    spread = {"open": 1.004, "high": 1.02, "low": 0.98, "close": 1}
    bars = pd.DataFrame({k: (close * v).round(2) for k, v in spread.items()}, days.as_unit("ns"))
    bars["volume"] = random.integers(1, 10**8, 50).astype(float)
    marks = str.maketrans(dict(zip(".,", pick([".,", ",.", ", ", ".'", (".", "")]), strict=True)))
    money, form = pick(["{}", "${}", "{} €"]), pick(DATES)
    rows = [
        [
            str(int(day.timestamp())) if form == "epoch" else day.strftime(form),
            *(money.format(f"{price:,.2f}".translate(marks)) for price in prices),
            f"{volume:,.0f}".translate(marks),
        ]
        for day, *prices, volume in bars.itertuples()
    ][:: pick([1, -1])]
    case, order, separator = pick([str, str.upper, str.lower]), random.permutation(6), pick(",;\t|")
    lines = [
        separator.join(f'"{row[p]}"' if separator in row[p] else row[p] for p in order)
        for row in [[case(name) for name in pick(NAMES)], *rows]
    ]
    lines.insert(random.integers(1, 50), pick(["", separator * 5]))
    title = pick([[], ["Price history, ACME", ""]])
    found = read(pick(["\n", "\r\n", "\r"]).join(title + lines)).bars
    pd.testing.assert_frame_equal(
        found, bars.rename_axis("date"), check_freq=False, check_exact=True
    )


def test_real_exports_give_their_expected_values():
    folder = Path(os.environ.get("NEXTBELL_DATA", "data")) / "exports"
    answers = pd.read_csv(folder / "expected.csv") if (folder / "expected.csv").exists() else None
    if answers is None or not all((folder / file).exists() for file in answers.iloc[:, 0]):
        pytest.skip("needs vendors' files in $NEXTBELL_DATA/exports")
    assert len(answers) >= 21
    for file, *expected in answers.itertuples(index=False):
        prices = read_prices(folder / file)
        days, close = prices.bars.index.strftime("%Y-%m-%d"), prices.plain_close
        found = [len(days), days[0], days[-1], close.iloc[0], close.iloc[-1]]
        assert found[:3] == expected[:3], file
        assert found[3:] == pytest.approx(expected[3:], rel=1e-12), file
