"""Files of attributes and of members as vendors give them: whose a row is, and when it is known."""

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.datasets.own import UniverseFiles
from nextbell.data.datasets.simulation import simulate
from nextbell.data.readers.attributes import read_attributes
from nextbell.data.readers.members import read_members
from nextbell.data.readers.table import Reading

DATES = pd.bdate_range("2022-01-03", "2022-12-30")


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "stocks.csv"
    stocks = {name: simulate(DATES, seed) for seed, name in enumerate(["AAA", "BBB", "KLM-B"])}
    pd.concat(stocks, names=["ticker"]).to_csv(path)
    return UniverseFiles(path=path).load(path.parent)


@pytest.fixture
def load(prices, tmp_path):
    def load(*contents, **settings):
        paths = []
        for number, content in enumerate(contents):
            if isinstance(content, str):
                paths.append(tmp_path / f"{number}.csv")
                paths[-1].write_text(content, "utf-8")
            else:
                paths.append(tmp_path / f"{number}.parquet")
                content.to_parquet(paths[-1])
        return UniverseFiles(path="", attributes=paths, **settings).attributed(prices, tmp_path)

    return load


def changes(universe, name, ticker="AAA"):
    """The days, as MM-DD, on which the attribute takes a new value. None is no value."""
    values = universe.attribute(name)[ticker].astype(object).fillna("none")
    new = values[values != values.shift(fill_value="none")]
    return {f"{day:%m-%d}": None if value == "none" else value for day, value in new.items()}


@pytest.mark.parametrize(
    ("columns", "stamp", "first"),
    [
        ("date", "2022-03", "04-01"), ("date", "202203", "04-01"), ("date", "2022M3", "04-01"),
        ("date", "Mar-22", "04-01"), ("date", "March 2022", "04-01"), ("date", "3/2022", "04-01"),
        ("date", "2022年3月", "04-01"), ("date", "2022.03", "04-01"), ("date", "2022-W10", "03-14"),
        ("date", "2022Q1", "04-01"), ("date", "Q2 2022", "07-01"), ("quarter", "2Q22", "07-01"),
        ("date", "2022H1", "07-01"), ("date", "2022", None), ("year", "FY2022", None),
        ("month", "2022-03-01", "04-01"), ("yyyymm", "202203", "04-01"),
        ("year,quarter", "2022,2", "07-01"), ("year,month", "2022,10", "11-01"),
        ("date,month", "2022-03-01,2022-03", "04-01"), ("start", "2022-03", "04-01"),
        ("announced", "2022-03", "04-01"), ("date", "2022-03-01", "03-01"),
    ],
)  # fmt: skip
def test_a_periods_value_is_known_once_the_period_is_over(columns, stamp, first, load):
    universe = load(f"ticker,{columns},sales\nAAA,{stamp},5\n")
    assert changes(universe, "sales") == ({first: 5} if first else {})


def test_periods_are_known_as_pandas_stores_them_and_by_a_stated_form(load):
    months = pd.period_range("2022-03", periods=2, freq="M")
    stored = load(pd.DataFrame({"ticker": "AAA", "date": months, "sales": [5, 6]}))
    assert changes(stored, "sales") == {"04-01": 5, "05-02": 6}
    stated = load("ticker,date,sales\nAAA,22|03,5\n", attributes_date_format="%y|%m")
    assert changes(stated, "sales") == {"04-01": 5}


def test_each_months_own_return_tells_nothing_of_the_returns_that_follow(load, prices):
    closes = prices.table("close")
    monthly = np.log(closes).diff().groupby(DATES.strftime("%Y%m")).sum()
    rows = monthly.rename_axis(index="date", columns="ticker").stack().rename("own")
    known = load(rows.to_csv()).attribute("own")
    np.testing.assert_allclose(known.loc["2022-06"], np.tile(monthly.loc["202205"], (22, 1)))


@pytest.mark.parametrize(
    ("columns", "dates"),
    [
        ("date,fillingDate,acceptedDate", "2022-03-31,2022-05-10,2022-05-10 17:20:00"),
        ("fiscalDateEnding,reportedDate", "2022-03-31,2022-05-10"),
        ("date,available_at", "2022-03-31,2022-05-10T21:00:00Z"),
        ("ann_date,f_ann_date,end_date", "20220426,20220510,20220331"),
        ("Report Date,Publish Date,Restated Date", "2022-03-31,2022-04-20,2022-05-10"),
        ("Report Date,Publish Date,Restated Date", "2022-03-31,2022-05-10,"),
        ("start,end,filed", "2022-01-01,2022-03-31,2022-05-10"),
        ("announced,next_report_date,pay_date", "2022-05-10,2022-08-09,2022-06-01"),
        ("date,report_date", "2022-03-31,2022-05-10"),
        ("date,time", "2022-05-10,09:30"),
        ("date,Meldung", "2022-03-31,2022-05-10"),
    ],
)
def test_a_value_is_known_after_the_latest_date_that_could_mean_so(columns, dates, load):
    universe = load(f"symbol,{columns},eps\nAAA,{dates},1.5\n")
    assert list(universe.attributes) == ["eps"]
    assert changes(universe, "eps") == {"05-11": 1.5}
    assert any("Meldung" in warning for warning in universe.warnings) == ("Meldung" in columns)


def test_numbers_are_no_dates_whatever_they_are_called(load):
    universe = load("ticker,date,data,revenue\nAAA,2022-03-01,45000.5,20221031\n")
    assert changes(universe, "revenue") == {"03-01": 20221031}


@pytest.mark.parametrize(
    ("columns", "newer", "older"),
    [("period", "2022Q1", "2021Q4"), ("year,quarter", "2022,1", "2021,4")],
)
def test_an_older_period_does_not_replace_a_newer_one(columns, newer, older, load):
    text = f"ticker,date,{columns},roe\nAAA,2022-04-26,{newer},3\nAAA,2022-05-10,{older},14\n"
    assert changes(load(text), "roe") == {"04-26": 3}


def test_a_report_without_its_announcement_does_not_take_its_periods_date(load):
    universe = load("symbol,date,filed,eps\nAAA,2022-03-31,2022-05-10,1\nAAA,2022-06-30,,2\n")
    assert changes(universe, "eps") == {"05-11": 1}
    assert any("row 3" in warning for warning in universe.warnings)


@pytest.mark.parametrize("seed", range(3))
def test_the_newest_periods_latest_version_counts_in_any_order_of_rows(seed, load):
    rows = [
        "AAA,20220426,20220426,20211231,14,0",
        "AAA,20220426,20220426,20220331,1.5,0",
        "AAA,20220426,20220426,20220331,1.7,1",  # Corrected on a day that is not given.
        "AAA,20220426,20220607,20220331,0.5,1",
        "AAA,20220426,20220705,20211231,13,1",
        "AAA,20220824,,20220630,3,0",
        "aaa,20220824,,20220630,3,0",
    ]
    rows = np.random.default_rng(seed).permutation(rows)
    universe = load("\n".join(["ts_code,ann_date,f_ann_date,end_date,eps,update_flag", *rows]))
    assert changes(universe, "eps") == {"04-27": 1.5, "06-08": 0.5, "08-25": 3}


@pytest.mark.parametrize("column", ["Constituent Code", "成份券代码Constituent Code", "Papier"])
def test_the_tickers_are_found_under_any_name(column, load):
    universe = load(
        f"Date,Index Code,{column},Weight(%)\n2022-03-01,9,AAA,60\n2022-03-01,9,KLMB,40"
    )
    weights = universe.attribute("Weight(%)").iloc[-1]
    assert weights.dropna().to_dict() == {"AAA": 60, "KLM-B": 40}


def test_a_row_for_each_item_gives_an_attribute_for_each(load):
    rows = "2022-05-10,AAA,EPS,1.5\n2022-05-11,AAA,Revenue,8\n2022-05-10,BBB,Revenue,5\n"
    named = {"attributes_columns": {"item": "Posten", "value": "Betrag"}}
    for universe in (
        load("date,ticker,type,value\n" + rows),
        load("date,ticker,Posten,Betrag\n" + rows, **named),
    ):
        assert changes(universe, "EPS") == {"05-10": 1.5}
        assert changes(universe, "Revenue") == {"05-11": 8}
        assert changes(universe, "EPS", "BBB") == {}


def test_a_stock_that_is_off_the_next_list_loses_its_weight_and_keeps_its_sector(load):
    universe = load(
        "date,ticker,Index Weight,Sector\n2022-01-31,AAA,50,Banks\n2022-01-31,BBB,50,Food\n"
        "2022-03-31,AAA,45,Banks\n2022-06-30,AAA,50,Banks\n2022-06-30,KLM-B,50,Food\n"
    )
    assert changes(universe, "index_weight", "BBB") == {"01-31": 50, "06-30": None}
    assert changes(universe, "sector", "BBB") == {"01-31": "Food"}
    assert universe.attribute("Sector").equals(universe.attribute("sector"))


def test_a_quote_holds_only_on_its_own_day(load):
    universe = load("date,ticker,quoted_close\n2022-03-01,AAA,7\n2022-03-04,BBB,8\n")
    assert changes(universe, "quoted_close") == {"03-01": 7, "03-02": None}


def test_settings_name_the_columns_and_rows_of_those_files_that_have_them(load):
    universe = load(
        "Tag,index_code,ticker,Anteil\n2022-03-01,X,AAA,60\n2022-03-01,Y,AAA,10\n",
        "date,ticker,size\n2022-02-01,AAA,3\n",
        attributes_columns={"date": "Tag", "index_weight": "Anteil"},
        attributes_where={"index_code": "X"},
    )
    assert changes(universe, "index_weight") == {"03-01": 60}
    assert changes(universe, "size") == {"02-01": 3}


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        ("date,ticker,x\n2022-03-01,AAA,1\n2022-03-01,aaa,2\n", {}, "rows 2 and 3 are both 'AAA'"),
        ("date,Firma,x\n2022-03-01,Alder,1\n2022-03-01,Birch,2\n", {}, "{ticker: NAME}"),
        ("date,ISIN,x\n2022-03-01,US01,1\n2022-03-02,US02,2\n", {}, "tells stocks apart"),
        ("ticker,industry,list_date\nAAA,Banks,20100104\n", {}, "attributes_columns"),
        ("ticker,period_end,x\nAAA,2022-03-31,1\n", {}, "when its values became known"),
        (
            "date,index_code,ticker,weight\n2022-03-01,X,AAA,1\n2022-03-01,X,BBB,1\n"
            "2022-03-01,Y,CCC,1\n",
            {},
            "several indices",
        ),
        ("date,x\n2022-03-01,1\n", {"attributes_columns": {"end": "Bis"}}, "no file of"),
        ("date,x\n2022-03-01,1\n", {"attributes_columns": {"tickr": "x"}}, "Its keys are"),
    ],
)
def test_what_is_unclear_is_refused(text, settings, words, load):
    with pytest.raises(UserError) as error:
        load(text, **settings)
    assert words in str(error.value)


def members(text, folder):
    (folder / "members.csv").write_text(text, "utf-8")
    spells = read_members(folder / "members.csv", Reading("dataset.members_"))
    days = (spells[key].dt.strftime("%Y-%m-%d").fillna("") for key in ("start", "end"))
    return list(zip(spells["ticker"], *days, strict=True))


def test_a_funds_list_is_known_from_the_date_in_its_title(load, tmp_path):
    text = (
        'A Fund\nFund Holdings as of,"Mar 01, 2022"\nInception Date,"May 15, 2000"\n\n'
        "Ticker,Name,Asset Class,Weight (%)\nAAA,Alder,Equity,99\nUSD,Dollars,Cash,1\n"
        '-,A,Futures,0\n-,B,Futures,0.1\n\n"Holdings may change, at any time."\n'
    )
    assert changes(load(text), "Weight (%)") == {"03-01": 99}
    assert members(text, tmp_path) == [("AAA", "2022-03-01", "")]


@pytest.mark.parametrize(
    "header",
    ["ts_code,list_date,delist_date", "symbol,ipoDate,delistingDate", "代码,上市日期,退市日期"],
)
def test_listings_are_spells_of_membership(header, tmp_path):
    spells = members(f"{header}\nAAA,20220103,\nBBB,20220301,20220801\n", tmp_path)
    assert spells == [("AAA", "2022-01-03", ""), ("BBB", "2022-03-01", "2022-08-01")]


def test_a_months_list_of_members_holds_from_its_last_day(tmp_path):
    spells = members("date,ticker\n2022-03,AAA\n2022-03,BBB\n2022-05,AAA\n", tmp_path)
    assert spells == [("AAA", "2022-03-31", ""), ("BBB", "2022-03-31", "2022-05-30")]


def test_a_span_that_is_described_is_known_after_its_end(load):
    text = "ticker,start,end,x\nAAA,2022-01-01,2022-03-31,1\nAAA,2022-04-01,2022-06-30,2\n"
    assert changes(load(text), "x") == {"04-01": 1, "07-01": 2}
    named = load(text, attributes_columns={"start": "start"})
    assert changes(named, "x") == {"01-03": 1, "04-01": 2, "07-01": None}
    fiscal = "ticker,start,end,fiscal_period,x\nAAA,2022-01-01,2022-03-31,Q1,1\n"
    assert changes(load(fiscal), "x") == {"04-01": 1}


def test_only_a_word_for_before_the_close_makes_a_value_known_that_day(load):
    rows = "AAA,2022-03-01,amc,1\nAAA,2022-06-01,bmo,2\nAAA,2022-09-01,,3\n"
    assert changes(load("ticker,date,time,x\n" + rows), "x") == {"03-02": 1, "06-01": 2, "09-02": 3}


@pytest.mark.parametrize(
    ("first", "second", "warned"),
    [("2022-03-31", "2022-06-30", True), ("2022Q1", "2022Q2", True),
     ("2022-01-31", "2022-04-30", True), ("2022-03-31", "2022-04-30", False)],
)  # fmt: skip
def test_figures_dated_at_quarter_ends_are_warned_of(first, second, warned):
    frame = pd.DataFrame({"ticker": "AAA", "date": [first, second], "eps": [1.5, 2.5]})
    warnings = read_attributes(frame, Reading("dataset.attributes_")).warnings
    assert any("weeks later" in warning for warning in warnings) == warned


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ticker,start,bis\nAAA,2022-03-01,\nBBB,2022-03-01,2022-09-01\n", "'bis' has later dates"),
        ("index_code,ticker,from,thru\nX,AAA,2022-03-01,\nY,BBB,2022-03-01,\n", "several indices"),
    ],
)
def test_members_with_unread_ends_or_two_indices_are_refused(text, words, tmp_path):
    (tmp_path / "members.csv").write_text(text)
    with pytest.raises(UserError, match=words):
        read_members(tmp_path / "members.csv", Reading("dataset.members_"))
