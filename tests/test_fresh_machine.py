"""From an empty data folder, each experiment runs on what its publishers serve.

The stand-ins answer the HTTP requests of pooch and pandas-datareader, and take the place of
yfinance's `Ticker` and of AKShare's functions. Any other request fails.
"""

import inspect
import io
import json
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance

from nextbell.core.errors import UserError
from nextbell.data import stocknet
from nextbell.data.datasets.simulation import simulate
from nextbell.data.fred_md import FredMd
from nextbell.data.posts import Posts
from nextbell.data.publishers import AKSHARE_TABLES
from nextbell.data.series import SideSeries

DAYS = pd.bdate_range("2018-01-01", "2020-12-31")
MONTHS = pd.date_range("2016-01-01", "2020-12-01", freq="MS")
FRED_PAGE = "https://www.stlouisfed.org/research/economists/mccracken/fred-databases"
FRED_MD = "/-/media/project/frbstl/stlouisfed/research/fred-md"
FRED_MD_COLUMNS = """FEDFUNDS TB6MS GS1 GS5 AAA BAA GS10 TB3MS COMPAPFFx EXJPUSx EXUSUKx UNRATE
    UEMPMEAN PAYEMS MANEMP CLF16OV CLAIMSx AWHMAN CES0600000008 UMCSENTx CPIAUCSL WPSFD49207 PPICMM
    INDPRO IPBUSEQ CUMFNS RETAILx HOUST PERMIT RPI DPCERA3M086SBEA PCEPI AMDMNOx M2SL AMBSL BUSLOANS
    REALLN CMRMTSPLx BUSINVx ISRATIOx NONREVSL HWIURATIO"""
# Each function's column of dates, and the others that are read.
AKSHARE = {
    "macro_china_cpi": "月份 全国-同比增长 全国-环比增长 城市-同比增长 农村-同比增长",
    "macro_china_cpi_yearly": "日期 今值 预测值",
    "macro_china_ppi": "月份 当月同比增长",
    "macro_china_pmi": "月份 制造业-指数 非制造业-指数",
    "macro_china_money_supply": (
        "月份 货币和准货币(M2)-同比增长 货币(M1)-同比增长 流通中的现金(M0)-同比增长"
    ),
    "rate_interbank": "报告日 利率",
    "stock_index_pe_lg": "日期 滚动市盈率",
    "stock_index_pb_lg": "日期 市净率",
    "stock_market_pe_lg": "日期 平均市盈率",
}


def table(date, dates, columns):
    names = columns.split()
    values = np.random.default_rng(len(dates)).uniform(50, 60, (len(dates), len(names))).round(2)
    return pd.DataFrame(values, pd.Index(dates, name=date), names)


def by_day_month_year(columns):
    return table("", DAYS, columns).assign(day=DAYS.day, month=DAYS.month, year=DAYS.year)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(frame, sheet, first_row=0):
    content = io.BytesIO()
    frame.to_excel(content, sheet_name=sheet, startrow=first_row, engine="openpyxl")
    return content.getvalue()


def edition(month):
    dates = MONTHS[month > MONTHS].strftime("%m/%d/%Y")
    header, rows = table("sasdate", dates, FRED_MD_COLUMNS).to_csv().split("\n", 1)
    return f"{header}\nTransform:{',5' * header.count(',')}\n{rows}"


def editions(first, last, name):
    months = pd.date_range(first, last, freq="MS")
    return zipped({month.strftime(name): edition(month) for month in months})


def fred_md_page(*months):
    files = ["historical_fred-md.zip", "historical-vintages-of-fred-md-2019-01-to-2020-09.zip"]
    files += ["historical-vintages-of-fred-qd-2018-05-to-2020-09.zip", "monthly/current.csv"]
    files += [f"monthly/{month}-md.csv" for month in months]
    return "".join(f'<a href="{FRED_MD}/{file}?sc_lang=en&amp;hash=1">file</a>' for file in files)


def stocknet_archive():
    days, root = pd.bdate_range("2014-01-02", "2014-12-31"), "stocknet-dataset-master"
    files = {f"{root}/price/raw/JPM.csv": simulate(days, 0).to_csv()}
    for number, day in enumerate(days):
        text = f"@someone  $JPM\n{'up' if number % 2 else 'down'} http://t.co/x"
        tweet = {"created_at": f"{day:%a %b %d} 15:00:00 +0000 2014", "id": number, "text": text}
        files[f"{root}/tweet/raw/JPM/{day:%Y-%m-%d}"] = f"{json.dumps(tweet)}\n" * 2
    return zipped(files)


def fama_french():
    rows = table(None, DAYS.strftime("%Y%m%d"), "Mkt-RF SMB HML RMW CMA RF")
    return zipped({"daily.csv": "A note.\r\n\r\n" + rows.to_csv(lineterminator="\r\n")})


def ecdc():
    rows = by_day_month_year("cases").assign(countriesAndTerritories="India")
    return rows["2019-12-31":"2020-12-14"].to_csv(index=False)


@pytest.fixture
def web(monkeypatch):
    """What each address serves. `web.asked` lists the requests."""
    fred_md, shiller = f"https://www.stlouisfed.org{FRED_MD}", "//img1.wsimg.com/a/ie_data.xls?v=1"
    french = "http://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp/"
    pages = {
        FRED_PAGE: lambda: fred_md_page("2020-10", "2020-09"),
        f"{fred_md}/historical_fred-md.zip": lambda: editions("2018", "2018-12", "old/%Y-%m.csv"),
        f"{fred_md}/historical-vintages-of-fred-md": lambda: editions(
            "2019", "2020-09", "FRED-MD_%Ym%m.csv"
        ),
        f"{fred_md}/monthly/2020-10-md.csv": lambda: edition(pd.Timestamp("2020-10")),
        f"{fred_md}/monthly/2020-11-md.csv": lambda: edition(pd.Timestamp("2020-11")),
        "https://fred.stlouisfed.org/graph/fredgraph.csv?id=": lambda: table(
            "observation_date", DAYS, "CODE"
        ).to_csv(),
        f"{french}F-F_Research_Data_5_Factors_2x3_daily_CSV.zip": fama_french,
        "https://shillerdata.com/": lambda: f'<a href="{shiller}">Download</a>',
        f"https:{shiller}": lambda: workbook(
            table("Date", MONTHS.year + MONTHS.month / 100, "P D E CPI CAPE"), "Data", 7
        ),
        "https://docs.google.com/spreadsheets/": lambda: table(
            "yyyymm", MONTHS.strftime("%Y%m"), "b/m ntis"
        ).to_csv(),
        "https://www.policyuncertainty.com/media/All_Daily_Policy_Data.csv": lambda: (
            by_day_month_year("daily_policy_index").to_csv(index=False)
        ),
        "https://www.matteoiacoviello.com/gpr_files/data_gpr_daily_recent.xls": lambda: workbook(
            table("DAY", DAYS.strftime("%Y%m%d"), "GPRD GPRD_ACT GPRD_THREAT"), "Sheet1"
        ),
        "https://opendata.ecdc.europa.eu/covid19/casedistribution/csv": ecdc,
        "https://github.com/yumoxu/stocknet-dataset/archive/": stocknet_archive,
    }
    web = SimpleNamespace(pages=pages, asked=[], days=DAYS)

    def send(adapter, request, **options):
        web.asked.append(request.url)
        response = requests.Response()
        page = next((page for url, page in pages.items() if request.url.startswith(url)), None)
        body = page() if page else b""
        response.status_code, response.url = 200 if page else 404, request.url
        response.raw = io.BytesIO(body.encode() if isinstance(body, str) else body)
        return response

    def ticker(name):
        bars = simulate(web.days, sum(name.encode())).rename(columns=str.title)
        return SimpleNamespace(history=lambda **options: bars.tz_localize("UTC"))

    def function(columns):
        date, others = columns.split(" ", 1)
        dates = MONTHS.strftime("%Y年%m月份")[::-1] if date == "月份" else DAYS.date
        return lambda **arguments: table(date, dates, others).reset_index()

    akshare = SimpleNamespace(**{name: function(columns) for name, columns in AKSHARE.items()})
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr(yfinance, "Ticker", ticker)
    monkeypatch.setitem(sys.modules, "akshare", akshare)
    return web


@pytest.fixture
def train(web, nextbell, tmp_path):
    def train(*overrides):
        """The run's output. The stand-ins' short histories keep it cheap."""
        quick = "budget=smoke", "report=false", "bundle=false", "workers=1"
        status, out, err = nextbell("train", *overrides, *quick, f"data_dir={tmp_path}/empty")
        assert status == 0, err
        assert len(pd.read_csv(next(tmp_path.glob("outputs/*/predictions.csv")))) > 0
        return " ".join((out + err).split())

    return train


@pytest.mark.parametrize(
    ("experiment", "first", "last"),
    [
        ("plstm_tal", "2019", "2020-06"),
        ("covid_ann", "2019-09", "2020-09"),
        ("dae_lstm", "2010", "2016"),
        ("pre_open", "2011", "2012-03"),
    ],
)
def test_an_experiment_runs_from_an_empty_folder(experiment, first, last, web, train):
    web.days = pd.bdate_range(first, last)
    assert "left out: " not in train(f"experiment={experiment}")


def test_tablstm_fetches_only_what_stood_on_the_day_and_names_the_rest(web, train):
    output = train("experiment=tablstm")
    revised = "us_dollar, us_styles, us_book_value, policy_uncertainty, geopolitical_risk"
    assert f"left out: {revised}, us_attention. " in output
    assert not [url for url in web.asked if "french" in url or "DTWEXBGS" in url]


@pytest.mark.parametrize(("dataset", "left_out"), [("dja", ["us_attention."]), ("sse", [])])
def test_the_switch_revisions_gets_every_series_with_an_open_source(dataset, left_out, train):
    output = train("experiment=tablstm_published", "lookahead=[revisions]", f"dataset={dataset}")
    assert [part.split()[0] for part in output.split("series left out: ")[1:2]] == left_out


def test_the_mixer_runs_from_an_empty_folder(encoder, web, train, tmp_path):
    train("experiment=bert_bilstm", "features.text.max_tokens=8")
    run = next(tmp_path.glob("outputs/*/run.json")).read_text("utf-8")
    assert "Side data posts: the value dated 2014-12-31 is first seen by the bar of" in run
    assert len(web.asked) == 1


def test_stocknet_is_downloaded_once_and_kept_without_handles_or_links(web, tmp_path):
    side = Posts("text/stocknet/tweets/JPM.csv").load(tmp_path)
    assert side.records["text"].iloc[:2].tolist() == ["@user $JPM down URL", "@user $JPM up URL"]
    assert side.times[0] == pd.Timestamp("2014-01-02 15:00", tz="UTC")
    assert stocknet.price_file(tmp_path, "JPM").is_file()
    with pytest.raises(UserError, match="StockNet has no stock JMP"):
        stocknet.price_file(tmp_path, "JMP")
    assert len(web.asked) == 1


def test_a_refresh_of_fred_md_fetches_only_new_editions_and_survives_a_failure(web, tmp_path):
    source = FredMd(columns=["PAYEMS"])
    before = source.load(tmp_path).records
    assert len(before) == 12 + 12 + 10
    web.asked.clear()
    web.pages[FRED_PAGE] = lambda: fred_md_page("2020-11", "2020-10")
    after = source.load(tmp_path, refresh=True).records
    assert after.iloc[:-1].equals(before)
    assert [url.split("/")[-1][:10] for url in web.asked] == ["fred-datab", "2020-11-md"]
    web.pages[FRED_PAGE] = lambda: "<html>We have moved.</html>"
    assert source.load(tmp_path, refresh=True).records.equals(after)
    with pytest.raises(UserError, match=r"no longer links to the file\. Get the monthly editions"):
        source.load(tmp_path / "other")
    assert not list((tmp_path / "other").rglob("*.zip"))


def test_without_akshare_the_message_names_the_extra(monkeypatch, tmp_path):
    from nextbell.data.publishers import Shibor

    monkeypatch.setitem(sys.modules, "akshare", None)
    with pytest.raises(UserError, match=r"needs AKShare: pip install"):
        SideSeries("shibor.csv", ["3M"], lag=0, publisher=Shibor()).load(tmp_path)


def test_the_stand_ins_columns_and_the_arguments_are_in_akshares_source():
    akshare = pytest.importorskip("akshare")
    words = {name: [*arguments, *arguments.values()] for name, arguments in AKSHARE_TABLES.items()}
    words["rate_interbank"] = ["上海银行同业拆借市场", "Shibor人民币", "隔夜", "1周", "3月", "1年"]
    for name, columns in AKSHARE.items():
        function = getattr(akshare, name)
        # This one leaves its columns to a helper.
        source = inspect.getsource(inspect.getmodule(function) if "yearly" in name else function)
        assert [
            word for word in [*columns.split(), *words.get(name, [])] if word not in source
        ] == []
