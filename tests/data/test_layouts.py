import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.readers import table
from nextbell.data.readers.formats import open_table, read_table
from nextbell.data.readers.prices.read import read_all_prices, read_prices, tickers_in
from nextbell.data.readers.table import Reading

DAYS = pd.bdate_range("2023-05-02", periods=20, name="date", unit="ns")


def made_up(seed=0, level=70):
    random = np.random.default_rng(seed)
    close = level * np.exp(random.normal(0, 0.02, 20).cumsum())
    opens = np.r_[level, close[:-1]] * np.exp(random.normal(0, 0.002, 20))
    high, low = np.maximum(opens, close) * 1.01, np.minimum(opens, close) / 1.01
    volume = random.integers(10**5, 10**6, 20).astype(float)
    columns = {"open": opens, "high": high, "low": low, "close": close, "volume": volume}
    return pd.DataFrame(columns, DAYS).round(2)


BARS = made_up()


@pytest.fixture
def read(tmp_path):
    def read(text, name="prices.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_prices(tmp_path / name, **options)

    return read


def assert_same(prices, expected=BARS):
    pd.testing.assert_frame_equal(prices.bars, expected, check_freq=False)


WIDE = pd.DataFrame(
    {
        ticker: made_up(seed, level)["close"]
        for seed, (ticker, level) in enumerate(
            {"IBM": 140, "C": 70, "H": 110, "L": 50, "O": 60, "V": 230, "LOW": 9, "DT": 40}.items()
        )
    }
)


@pytest.mark.parametrize("ticker", ["IBM", "C", "LOW", "DT"])
def test_a_ticker_that_reads_like_a_field_is_only_a_ticker(read, ticker):
    expected = WIDE[ticker].to_frame("close")
    assert_same(read(WIDE.to_csv(), ticker=ticker), expected)
    assert_same(read(WIDE.rename(columns=str.lower).to_csv(), ticker=ticker), expected)
    assert_same(read_prices(WIDE.rename_axis(None), ticker=ticker), expected)
    nested = pd.concat({"Close": WIDE}, axis=1, names=["Price", "Ticker"])
    assert_same(read_prices(nested, ticker=ticker), expected)
    assert_same(read(nested.to_csv(), ticker=ticker), expected)
    named = read(WIDE.to_csv(), columns={"close": ticker}).bars
    assert named.filter(BARS.columns).equals(expected)


@pytest.mark.parametrize("tickers", [list(WIDE), ["C", "V"], ["C", "H", "L", "O"]])
def test_a_column_for_each_ticker_is_refused_with_a_list_of_them(read, tickers):
    with pytest.raises(UserError, match=f"dataset.ticker to one of '{tickers[0]}', '{tickers[1]}'"):
        read(WIDE[tickers].to_csv())


@pytest.mark.parametrize("ticker", [None, "C", "LOW"])
@pytest.mark.parametrize("names", ["ohlcv", "OHLCV", ["OPEN", "HIGH", "LOW", "CLOSE", "VOL"]])
def test_short_names_are_fields_where_the_numbers_make_bars(read, names, ticker):
    assert_same(read(BARS.set_axis(list(names), axis=1).to_csv(), ticker=ticker))


def test_any_column_that_tells_repeated_dates_apart_holds_the_tickers(read):
    text = pd.concat([BARS.assign(Firma="Alfa"), made_up(1).assign(Firma="Beta")]).to_csv()
    assert_same(read(text, ticker="alfa"))
    with pytest.raises(UserError, match=r"several tickers.*'Alfa', 'Beta'"):
        read(text)


@pytest.mark.parametrize(
    "name", ["Volume ETH", "Volume USD", "total_volume", "DlyVol", "24h Volume"]
)
def test_a_unit_or_a_period_in_its_name_does_not_hide_the_volume(read, name):
    assert_same(read(BARS.rename(columns={"volume": name}).to_csv()))


@pytest.mark.parametrize("name", ["implied_vol", "volume_zscore", "Volume SMA", "prev_close"])
def test_a_name_that_only_mentions_a_field_is_an_own_column(read, name):
    renamed = BARS.rename(columns={"volume": name})
    assert_same(read(renamed.to_csv()), renamed)


@pytest.mark.parametrize("order", ["ohlcv", "ochlv", "lhocv", "chlov"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_numbers_tell_the_columns_of_a_file_without_a_header(read, order, step):
    columns = [next(name for name in BARS if name[0] == letter) for letter in order]
    assert_same(read(BARS[columns][::step].to_csv(header=False, date_format="%Y.%m.%d,00:00")))


def test_a_missing_header_is_named_when_the_numbers_do_not_tell(read):
    with pytest.raises(UserError, match="no header row"):
        read(WIDE.to_csv(header=False))


def test_a_table_without_dates_above_the_header_is_passed_over(read):
    summary = "Open,High,Low,Close,Volume,\n" + "70.00 - 72.00,72,68,70,1.200.300,\n" * 6
    closes = BARS[["close"]]
    assert_same(read(summary + "\n" + closes.to_csv(index_label="Exchange Date")), closes)


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: f"{day:%y%m%d}",
        lambda day: f"{day:%d/%m/%y}",
        lambda day: f"{day:%Y%m%d}.0",
        lambda day: f"{day.year - 1911}/{day:%m/%d}",
        lambda day: f"{day:%d/%m}/{day.year + 543}",
    ],
)
def test_dates_in_other_calendars_and_packings_give_the_same_days(read, spell):
    assert_same(read(BARS.rename(index=spell).to_csv()))


@pytest.mark.parametrize(
    ("close", "start", "offset"),
    [("收盤價", "2009-06-01", 1911), ("Close", "2007-06-01", 1911), ("Close", "1998-06-01", 1900)],
)
def test_two_digit_years_are_taiwans_by_the_header_or_the_weekdays(read, close, start, offset):
    days = pd.bdate_range(start, periods=20)
    rows = [f"{day.year - offset}/{day:%m/%d},{50 + n}\n" for n, day in enumerate(days)]
    assert list(read(f"Date,{close}\n" + "".join(rows)).bars.index) == list(days)


def test_an_unreadable_date_outside_the_span_cannot_block_a_file(read):
    text = BARS.to_csv().replace("2023-05-03", "2023-02-31")
    assert_same(read(text, start=DAYS[5]), BARS[5:])
    with pytest.raises(UserError, match="2023-02-31"):
        read(text, end=DAYS[5])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk", "big5", "cp932"])
def test_another_encoding_gives_the_bars_or_a_message_that_names_the_key(read, encoding):
    data = (
        BARS.set_axis(["開盤", "最高", "最低", "收盤", "成交量"], axis=1).to_csv().encode(encoding)
    )
    assert_same(read(data, encoding=encoding))
    try:
        assert_same(read(data))
    except UserError as error:
        assert "dataset.encoding" in str(error) and not encoding.startswith("utf")


def test_a_garbled_name_never_costs_its_column_in_silence(read):
    data = BARS.rename(columns={"open": "始値"}).to_csv().encode("euc_jp")
    try:
        assert_same(read(data))
    except UserError as error:
        assert "dataset.encoding" in str(error)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "a.csv").write_text(
        "date,text\n" + "2024-01-02,a\n" * 20_000 + "2024-01-03,é🚀™\n", "utf-8"
    )
    assert read_table(tmp_path / "a.csv", Reading("")).text(1).iloc[-1] == "é🚀™"


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_within_the_limit(read, monkeypatch, suffix, module):
    packed, name = module.compress(BARS.to_csv().encode()), f"a.csv.{suffix}"
    assert_same(read(packed, name))
    with pytest.raises(UserError, match="cannot be unpacked"):
        read(packed[:-30], name)
    monkeypatch.setattr(table, "ALWAYS_UNPACKED", 100_000)
    with pytest.raises(UserError, match="over 100,000 bytes when unpacked"):
        read(module.compress(b"0" * 200_000), name)


def test_a_zip_is_read_if_it_holds_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("data/a.csv", BARS.to_csv())
        archive.writestr("__MACOSX/data/._a.csv", "x")
    assert_same(read_prices(tmp_path / "a.zip"))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", "x")
    with pytest.raises(UserError, match="holds 2 files"):
        read_prices(tmp_path / "a.zip")


def workbook(path, rows, **cells):
    book = openpyxl.Workbook()
    for row in [["Date", *rows], *rows.itertuples()]:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def test_a_volume_saved_as_text_is_a_whole_number(tmp_path):
    rows = BARS.assign(volume=BARS["volume"].map("{:,.0f}".format))
    assert_same(read_prices(workbook(tmp_path / "a.xlsx", rows)))


def test_a_stray_cell_is_passed_over_or_named_if_the_sheet_is_too_large(tmp_path):
    assert_same(read_prices(workbook(tmp_path / "a.xlsx", BARS, XFD3="x")))
    with pytest.raises(UserError, match="stray cell"):
        read_prices(workbook(tmp_path / "a.xlsx", BARS, XFD1048576="x"))


def test_a_workbook_is_read_under_any_name(tmp_path):
    assert_same(read_prices(workbook(tmp_path / "a.xlsx", BARS).rename(tmp_path / "a.csv")))


def test_own_columns_ride_along_as_written_and_text_is_named(read):
    own = {"signal": np.tile([-1.0, 0, np.nan, 2], 5), "Flag": np.tile([True, False], 10)}
    frame = BARS.assign(**own, adj_close=BARS["close"] / 2, note="dull", odd=["1,5", "1.5"] * 10)
    halved = BARS.assign(**BARS.drop(columns="volume") / 2, **own).astype(float)
    for prices in (read(frame[::-1].to_csv()), read_prices(frame)):
        assert_same(prices, halved)
        assert "Not used, for want of numbers or of a name: 'note'." in prices.findings
        assert any("not used: column 'odd' mixes" in finding for finding in prices.findings)


def test_own_columns_named_like_dates_do_not_displace_an_unnamed_index():
    frame = BARS.assign(month=DAYS.month, day=DAYS.day, time=range(20)).astype(float)
    assert_same(read_prices(frame.rename_axis(None)), frame)


def test_rows_that_differ_only_in_an_own_column_do_not_block_a_file(read):
    text = pd.concat([BARS.assign(batch=1.0), BARS[-1:].assign(batch=2.0)]).to_csv()
    assert_same(read(text), BARS.assign(batch=1.0))


MANY = {"000001": made_up(1), "NA": made_up(2), "TRUE": made_up(3)}
LONG = pd.concat(MANY, names=["ticker"])


@pytest.mark.parametrize("frame", [LONG, LONG.swaplevel().sort_index(), pd.concat(MANY, axis=1)])
def test_all_tickers_of_a_table_read_as_each_does_alone(frame):
    assert tickers_in(open_table(frame, Reading(""))) == list(MANY)
    files = read_all_prices(frame).files
    assert list(files) == list(MANY)
    for ticker, bars in MANY.items():
        assert_same(files[ticker], bars)
    assert tickers_in(open_table(BARS, Reading(""))) == []


def test_tickers_side_by_side_keep_their_own_dates(tmp_path):
    (tmp_path / "a.csv").write_text(
        "AAA,,BBB,\nDate,Close,Date,Close\n"
        "2023-05-02,10.5,2023-05-03,20.5\n2023-05-03,10.6,2023-05-04,20.6\n"
    )
    files = read_all_prices(tmp_path / "a.csv").files
    assert files["AAA"].bars["close"].to_dict() == {DAYS[0]: 10.5, DAYS[1]: 10.6}
    assert files["BBB"].bars["close"].to_dict() == {DAYS[1]: 20.5, DAYS[2]: 20.6}


def test_a_bad_row_among_many_tickers_costs_only_itself(tmp_path):
    frame = pd.concat([LONG, LONG.iloc[[25]] + 1, pd.concat({"BAD": -BARS}, names=["ticker"])])
    frame.loc[frame.index.isin([("000001", DAYS[-1])]), "close"] = 0
    frame.to_csv(tmp_path / "a.csv")
    prices = read_all_prices(tmp_path / "a.csv", tickers=["000001", "na", "BAD"])
    assert prices.unread == ("TRUE",)
    assert_same(prices.files["000001"], MANY["000001"][:-1])
    assert_same(prices.files["NA"], MANY["NA"].drop(DAYS[5]))
    assert (list(prices.files), list(prices.left_out)) == (["000001", "NA"], ["BAD"])


@pytest.mark.parametrize(
    "name",
    [
        "crsp_daily.csv",
        "float_dates.csv",
        "gbk.csv",
        "metatrader_utf16_bom.csv",
        "no_header_ohlcv.csv",
        "prices.csv.gz",
        "roc_years.csv",
        "summary_table_above_header.csv",
        "volume_cdd.csv",
        "volume_coingecko.csv",
        "volume_text_thousands.xlsx",
        "yymmdd.txt",
    ],
)
def test_vendors_layouts_of_one_series_give_the_same_bars(real_data, name):
    if not (real_data / "hard").is_dir():
        pytest.skip("needs vendors' layouts in $NEXTBELL_DATA/hard")
    plain = pd.read_csv(real_data / "hard" / "volume_cdd.csv", index_col=0, parse_dates=True)
    plain.columns = BARS.columns
    bars = read_prices(real_data / "hard" / name).bars.filter(BARS.columns)
    assert list(bars.index) == list(plain.index)
    np.testing.assert_array_equal(bars, plain[bars.columns])
    assert "volume" in bars or name == "float_dates.csv"
