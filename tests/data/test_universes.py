import os

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.datasets.csi300 import Csi300
from nextbell.data.datasets.own import InMemoryUniverse, UniverseFiles
from nextbell.data.datasets.simulation import simulate
from nextbell.data.readers import formats
from nextbell.data.readers.prices.read import read_all_prices
from nextbell.data.universe import NO_MEMBERSHIP

DATES = pd.bdate_range("2020-01-06", periods=60, name="date", unit="ns")
TICKERS = ["000001", "BRK.B", "C", "NA"]
BARS = {ticker: simulate(DATES, seed).round(2) for seed, ticker in enumerate(TICKERS)}
BARS["NA"] = BARS["NA"].drop(DATES[20:25])  # Suspended.
CLOSES = pd.DataFrame({ticker: bars["close"] for ticker, bars in BARS.items()})
MEMBERS = (
    "ticker,start,end\n000001,2019-03-15,\nC,2020-01-13,2020-01-31\nC,2020-03-02,\nNA,2020-01-06,"
)
SPELLS = {"000001": [(0, 60)], "C": [(5, 20), (40, 60)], "NA": [(0, 60)]}


def long(bars=BARS):
    return pd.concat(bars, names=["ticker"]).reset_index()


def many(count):
    return {f"T{number:02}": simulate(DATES, number).round(2) for number in range(count)}


def load(path, **keys):
    return UniverseFiles(path=str(path), **keys).load(None)


def from_frame(frame, **keys):
    return InMemoryUniverse(frame=frame, **keys).load(None)


def membership(universe):
    """Each ticker's spells, as ranges of days."""
    edges = np.diff(universe.members, axis=0, prepend=False, append=False).T
    return {
        ticker: [tuple(pair) for pair in np.flatnonzero(own).reshape(-1, 2).tolist()]
        for ticker, own in zip(universe.tickers, edges, strict=True)
    }


def assert_closes(universe, expected=CLOSES):
    pd.testing.assert_frame_equal(universe.table("close"), expected, check_freq=False, rtol=1e-6)


def write_qlib_folder(folder):
    for name in ("calendars", "instruments"):
        (folder / name).mkdir()
    days = DATES.insert(0, pd.Timestamp("2020-01-03"))
    (folder / "calendars/day.txt").write_text("\n".join(days.strftime("%Y-%m-%d")))
    (folder / "instruments/few.txt").write_text(
        "C\t2020-01-13\t2020-01-31\nNA\t2019-01-01\t2021-01-01"
    )
    for ticker, bars in BARS.items():
        (folder / "features" / ticker.lower()).mkdir(parents=True)
        for field, values in bars.reindex(DATES).items():
            path = folder / "features" / ticker.lower() / f"{field}.day.bin"
            np.r_[1, values].astype("<f4").tofile(path)


@pytest.fixture
def members(tmp_path):
    def write(text=MEMBERS):
        (tmp_path / "members.csv").write_text(text)
        return str(tmp_path / "members.csv")

    return write


@pytest.mark.parametrize("form", ["long.csv", "table in a folder", "wide.csv", "folder", "qlib"])
def test_every_form_gives_the_same_closes_and_keeps_tickers_as_text(form, tmp_path):
    path = tmp_path / form
    if form == "long.csv":
        long().sample(frac=1, random_state=0).to_csv(path, index=False)
    elif form == "table in a folder":
        path = tmp_path
        long().to_parquet(path / "prices.parquet")
    elif form == "wide.csv":
        CLOSES.to_csv(path)
    elif form == "folder":
        path.mkdir()
        (path / ".DS_Store").write_text("")
        for ticker, bars in BARS.items():
            bars.to_csv(path / f"{ticker}.csv{'.gz' if ticker == 'BRK.B' else ''}")
    else:
        path.mkdir()
        write_qlib_folder(path)
    universe = load(path)
    assert_closes(universe)
    assert len(universe.markets["NA"]) == 55
    assert universe.warnings == (NO_MEMBERSHIP,)


@pytest.mark.parametrize(
    "frame",
    [long(), long().set_index(["date", "ticker"]), CLOSES, pd.concat(BARS, axis=1, sort=True)],
    ids=["long", "indexed", "wide", "two levels of columns"],
)
def test_a_dataframe_with_several_tickers_is_a_universe(frame):
    assert_closes(from_frame(frame))


def test_start_end_and_named_tickers_narrow_the_universe(members):
    keys = {"start": "2020-01-13", "end": "2020-03-06", "members": members()}
    universe = from_frame(long(), tickers=[1, "na", "BRK.B"], **keys)
    assert_closes(universe, CLOSES.loc["2020-01-13":"2020-03-06", ["000001", "NA"]])
    assert "flatters the past" in universe.warnings[0]
    assert "'BRK.B': not a member" in universe.warnings[1]


@pytest.mark.parametrize(
    "text",
    [
        MEMBERS,
        MEMBERS.partition("\n")[2].replace("C,", "BRK.B,"),
        "Members\n\nSymbol;Date added;Date removed\n1;15.03.2019;present\nc;13.01.2020;31.01.2020\n"
        "c;02.03.2020;31.12.9999\nNA;06.01.2020;-\n\nSource: the index provider\n",
        # Only an end shows that the month comes first.
        "from,thru,ticker\n3/1/2019,N/A,000001\n1/11/2020,1/31/2020,C\n3/2/2020,,C\n1/6/2020,,NA",
    ],
    ids=["plain", "no header", "spreadsheet", "month first"],
)
def test_membership_follows_the_spells_of_a_file_as_people_save_it(text, members):
    universe = from_frame(long(), members=members(text))
    assert list(membership(universe).values()) == list(SPELLS.values())
    assert not universe.warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,added\nC,2020-01-06\nNA,2020-01-07", "dataset.members_columns"),
        ("ticker,start,end\nC,01/02/2020,03/04/2020", "dataset.members_date_format"),
        ("ticker,start,end\nC,2020-02-03,2020-01-06", "before it joins"),
        ("ticker,start,end\nC,2020-01-06,delisted", "'delisted' in row 2"),
        ("ticker,start,end\nC,2020-01-06,2020-02-31", "'2020-02-31' in row 2"),
        ("ticker,start,end\nNA,2020-01-06,\nC,,", "row 3 is not a date"),
        ("ticker,start,end\n,2020-01-06,", "no ticker"),
        ("ticker,start,end\n", "lists no members"),
        ("ticker,start,end\nC,2021-01-04,", "No member has a bar"),
        ("ticker,start,end\nCITI,2020-01-06,", "no usable prices for 'CITI'. It has '000001'"),
    ],
)
def test_a_members_file_that_leaves_something_open_gets_one_message(text, message, members):
    with pytest.raises(UserError, match=message):
        from_frame(long(), members=members(text))


def test_members_without_prices_and_dates_without_members_are_warned_of(members):
    text = "ticker,start,end\nC,2020-01-06,2020-03-26\nGONE,2020-01-06,\nOLD,2001-01-02,2002-01-02"
    warnings = " ".join(from_frame(long(), members=members(text), start="2020-01-06").warnings)
    assert "1 of the 2 stocks: 'GONE'" in warnings
    assert "No member has a bar on 2020-03-27" in warnings


def test_prices_that_hold_only_members_give_the_membership():
    universe = from_frame(long(), members_only=True)
    assert membership(universe)["NA"] == [(0, 20), (25, 60)]
    assert not universe.warnings


def test_a_qlib_folder_gives_its_lists_by_name_and_names_a_broken_stock(tmp_path):
    write_qlib_folder(tmp_path)
    for name in ("few", tmp_path / "instruments/few.txt"):
        assert membership(load(tmp_path, members=str(name))) == {"C": [(5, 20)], "NA": [(0, 60)]}
    with pytest.raises(UserError, match="which has 'few'"):
        load(tmp_path, members="csi300")
    np.arange(100, dtype="<f4").tofile(tmp_path / "features/c/close.day.bin")
    universe = load(tmp_path)
    assert_closes(universe, CLOSES.drop(columns="C"))
    assert "C: Left out" in universe.warnings[1]


def test_a_bad_file_in_a_folder_is_named_and_left_out(tmp_path, members):
    BARS["C"].to_csv(tmp_path / "C.csv")
    BARS["NA"][["close"]].to_csv(tmp_path / "NA.csv")
    (tmp_path / "000001.csv").write_text("<html>Too many requests</html>")
    universe = load(tmp_path, members=members())
    assert_closes(universe, CLOSES[["C", "NA"]])
    assert list(universe.markets["NA"].bars) == list(BARS["C"])
    assert universe.warnings[0].startswith("000001: Left out")


def test_a_bar_that_was_trading_when_the_file_was_saved_is_left_out(tmp_path):
    long().to_csv(tmp_path / "prices.csv", index=False)
    noon = pd.Timestamp("2020-03-27 12:00", tz="America/New_York").timestamp()
    os.utime(tmp_path / "prices.csv", (noon, noon))
    assert_closes(load(tmp_path / "prices.csv", calendar="XNYS"), CLOSES[:"2020-03-26"])


def test_no_later_fault_changes_an_earlier_bar_or_removes_a_stock():
    bars = many(20)
    bars["T00"].loc[DATES[50] :, "close"] = 0  # Bankrupt.
    bars["T01"] = pd.concat([bars["T01"], bars["T01"].iloc[[45]] * 2])
    bars["T02"].loc[DATES[40] :, "close"] = -1
    bars = {key: own if key < "T02" else own.drop(DATES[30]) for key, own in bars.items()}
    whole = from_frame(long(bars))
    assert DATES[30] not in whole.dates
    assert any("2020-02-17" in finding and "a tenth" in finding for finding in whole.findings)
    for day in DATES[[10, 30, 31, 44, 49]]:
        assert_closes(from_frame(long(bars).query("date <= @day")), whole.table("close")[:day])


def test_a_jump_after_a_long_suspension_is_a_real_move():
    bars = BARS["C"].drop(DATES[20:50])
    bars.loc[DATES[50] :, :"close"] *= 3 * bars["close"].iloc[19] / bars["open"].iloc[20]
    universe = from_frame(long(BARS | {"C": bars}))
    np.testing.assert_allclose(universe.markets["C"].close, bars["close"])


def test_a_split_is_undone_for_a_run_and_its_quotes_are_kept():
    bars = BARS["C"].copy()
    bars.loc[DATES[40] :] *= [0.25, 0.25, 0.25, 0.25, 4]
    frame = long(BARS | {"C": bars})
    assert_closes(from_frame(frame))
    universe = InMemoryUniverse().load_from(frame)
    np.testing.assert_allclose(universe.quote_ratios[:, 2] * CLOSES["C"], bars["close"])
    np.testing.assert_allclose(universe.traded_volumes()[:, 2], bars["volume"])


@pytest.mark.parametrize("listed", [True, False])
def test_a_draw_takes_that_days_members_whatever_becomes_of_them(listed, members):
    bars = many(30)
    for number in range(20, 30):
        bars[f"T{number}"] = bars[f"T{number}"][DATES[30] :]
    rows = [f"{ticker},{own.index[0]:%Y-%m-%d},2020-03-02" for ticker, own in bars.items()]
    keys = {"draw": 8, "draw_date": "2020-02-01"}
    keys["members"] = members("\n".join(["ticker,start,end", *rows])) if listed else None
    universe = from_frame(long(bars), **keys)
    assert len(universe.tickers) == 8
    assert max(universe.tickers) < "T20"
    assert all(spells == [(20, 60)] for spells in membership(universe).values())
    failed = long(bars).query(f"date < '2020-02-10' or ticker not in {universe.tickers[:4]}")
    assert from_frame(failed[::-1], **keys).tickers == universe.tickers
    assert from_frame(long(bars), seed=1, **keys).tickers != universe.tickers
    with pytest.raises(UserError, match="has 20"):
        from_frame(long(bars), **keys | {"draw": 21})


def test_findings_about_many_stocks_take_one_line():
    bars = {
        key: own.assign(open=own["open"].mask(own.index == DATES[7]))
        for key, own in many(30).items()
    }
    lines = [line for line in from_frame(long(bars)).findings if "2020-01-15" in line]
    assert len(lines) == 1
    assert "and 21 more" in lines[0]


def test_the_csi_300_has_its_saved_returns_and_names_its_members_without_prices(real_data):
    universe = Csi300(start="2011-01-01", end="2011-01-31").load(real_data)
    raw = pd.read_parquet(
        real_data / "universes/csi300/prices.parquet", filters=[("ticker", "==", "SH600000")]
    )
    ours = universe.markets["SH600000"].close
    saved = raw.set_index("date")["close"]["2011-01":"2011-01"].astype(float)
    np.testing.assert_allclose(ours / ours.iloc[0], saved / saved.iloc[0])
    assert ours.iloc[0] == pytest.approx(12.61)  # As it was quoted.
    assert 280 < universe.members.sum(axis=1).min() <= universe.members.sum(axis=1).max() <= 300
    assert "no prices for" in universe.warnings[0]


def test_a_folder_that_qlib_wrote_holds_the_same_bars_as_the_table(real_data):
    folder = load(real_data / "universes/qlib_folder", members="csi300")
    table = Csi300(tickers=folder.tickers).load(real_data)
    assert np.array_equal(folder.members, table.members)
    for column in ("open", "close", "volume"):
        # The folder lacks some years in which a stock was no member.
        ours, theirs = (each.table(column).where(table.members) for each in (folder, table))
        if column != "volume":  # Only the table has quotes, whose level it takes.
            theirs *= (ours / theirs).median()
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("zone", [None, "Asia/Shanghai"])
def test_parquet_is_read_only_where_it_is_needed_and_gives_the_same_bars(
    indexed, zone, tmp_path, monkeypatch
):
    dates = pd.bdate_range("2020-01-01", periods=100, tz=zone, name="date")
    stocks = {f"60000{i}.SH": simulate(dates, i) for i in range(6)}
    frame = pd.concat(stocks, names=["ticker", "date"])
    (frame if indexed else frame.reset_index()).to_parquet(
        tmp_path / "p.parquet", row_group_size=70
    )
    span = {"start": pd.Timestamp("2020-02-03"), "end": pd.Timestamp("2020-03-02")}
    options = {"tickers": ["SH600001", "SH600004"], **span}
    whole, sizes = read_all_prices(frame, **options), []
    as_table = formats.table_from_frame
    monkeypatch.setattr(
        formats, "table_from_frame", lambda *given: sizes.append(len(given[0])) or as_table(*given)
    )
    part = read_all_prices(tmp_path / "p.parquet", **options)
    assert sizes == [2 * 25] and part.unread == whole.unread and len(part.files) == 2
    for ticker, file in whole.files.items():
        pd.testing.assert_frame_equal(part.files[ticker].bars, file.bars)
