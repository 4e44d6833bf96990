"""Files of holdings as brokers export them: the same book, or a refusal that names the row."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.readers.holdings.book import read_holdings

BOOK = {"AAA": 300, "BBB": -120}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "held.csv").write_text(text, "utf-8")
        return read_holdings(tmp_path / "held.csv", **options)

    return read


STATEMENTS = {
    "plain": "ticker,shares\nAAA,300\nBBB,-120\nCASH,1000.5\n",
    "a title, lots, a total and a note": (
        "\ufeffPositions as of today\n\nSymbol,Quantity,Market Value\nAAA,200,$8\nAAA,100,$4\n"
        'BBB,(120),$2\nCash & Cash Investments,--,"$1,000.50"\nAccount Total,--,$7\n\n'
        "Prices as of Dec 16, 2022\n"
    ),
    "trades below": (
        "Symbol,Shares\nAAA,300\nBBB,-120\nCash,1000.5\n\n"
        "Trade Date,Type,Name,Symbol,Shares,Amount\n2022-11-07,Buy,Alder,AAA,20,-780\n"
    ),
    "trades under a title": "Symbol,Qty\nAAA,300\nBBB,-120\nCash,1000.5\nRecent trades\nAAA,20\n",
    "lots under their position": (
        "Cash:,1000.5\nSymbol,Qty\nAAA,300\n03/08/2022,200\n06/14/2022,100\nBBB,-120\n,180\n"
    ),
    "a column of sides": "Symbol,Side,Quantity\nAAA,Long,300\nBBB,Short,120\nCASH,,1000.5\n",
    "a flag for shorts": "Symbol,Quantity,Short\nAAA,300,No\nBBB,120,Yes\nCASH,1000.5,\n",
    "shorts under a title": "Symbol,Qty\nAAA,300\nCash,1000.5\nShort positions\nBBB,120\n",
    "cash by its value": "Symbol,Qty,Value\nAAA,300,600\nBBB,-120,-240\nCASH,0,1000.5\n",
    "lots in a table of their own": (
        "Symbol,Qty\nAAA,300\nBBB,-120\nCash,1000.5\n\n"
        "Symbol,Acquired,Qty\nAAA,2022-03-08,200\nAAA,2022-06-14,100\n"
    ),
    "a row for all accounts": (
        "Account,Symbol,Qty\nA1,AAA,100\nA2,AAA,200\nAll,AAA,300\nA1,BBB,-120\nA1,Cash,1000.5\n"
    ),
    "a negative value": "Symbol,Qty,Price,Value\nAAA,300,2,600\nBBB,120,2,-240\nCash,,,1000.5\n",
    "a long and a short holding period": (
        "Symbol,Qty,Term\nAAA,200,Long\nAAA,100,Short\nBBB,-120,Short\nCASH,1000.5,\n"
    ),
    "options": (
        "Symbol,Description,Strike,Position\nAAA,,,300\nAAA,,45,-3\nBBB,,,-120\nUSD Cash,,,1000.5\n"
        "AAA 01/20/2023 45.00 C,,,1\n-BBB230120P20,,,2\nBBB,PUT BIRCH $20 EXP 01/20/23,,4\n"
    ),
    "money funds and pending trades": (
        "Symbol,Description,Quantity,Last Price,Current Value,Type\n"
        "CORE**,HELD IN MONEY MARKET,,,$700.50,Cash,\nMMFXX,A FUND,500,$1.00,$500.00,Cash,\n"
        "AAA,ALDER,150,$2.00,$300.00,Cash,\nAAA,ALDER,150,$2.00,$300.00,Margin,\n"
        "BBB,BIRCH,-120,$2.00,-$240.00,Short,\nPending Activity,,,,-$200.00,,\n"
    ),
    "sections": (
        "Account,Header,Field Name,Field Value\nAccount,Data,Base Currency,USD\n"
        "Cash Report,Header,Currency Summary,Currency,Total,Futures\n"
        "Cash Report,Data,Starting Cash,Base Currency Summary,900,0\n"
        "Cash Report,Data,Ending Cash,Base Currency Summary,1000.5,0\n"
        "Cash Report,Data,Ending Cash,EUR,95,0\nCash Report,Data,Ending Cash,USD,900,0\n"
        "Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Code\n"
        "Open Positions,Data,Summary,Stocks,USD,AAA,300,\n"
        "Open Positions,Data,Lot,Stocks,USD,AAA,300,\n"
        "Open Positions,Data,Summary,Stocks,USD,BBB,-120,\nOpen Positions,Total,,Stocks,USD,,,\n"
        "Open Positions,Data,Summary,Equity and Index Options,USD,BBB,7,\n"
        "Dividend Accruals,Header,Symbol,Ex Date,Quantity\n"
        "Dividend Accruals,Data,AAA,2022-12-01,280\n"
    ),
    "two accounts": (
        "Individual ...197\nSymbol,Qty (Quantity)\nAAA,150\nCash,500.25\n\n"
        "Roth IRA ...222\nSymbol,Qty (Quantity)\nAAA,150\nBBB,-120\nCash,500.25\n"
    ),
    "cash converted to the account's currency": (
        "Product,Symbol/ISIN,Amount,Closing,Local value,,Value in EUR\n"
        'CASH & CASH FUND (EUR),,,,EUR,"900,50","900,50"\nCASH & CASH FUND (USD),,,,USD,110,100\n'
        'ALDER,AAA,300,"2,00",USD,600,550\nBIRCH,BBB,-120,"2,00",EUR,-240,-240\n'
    ),
    "sides in Japanese": "銘柄コード,売/買建,数量\nAAA,買建,300\nBBB,売建,120\nCASH,,1000.5\n",
    "closed lots": (
        "Symbol,Qty,Close Date,State\nAAA,300,,\nAAA,50,2022-02-01,\nCCC,7,,Closed\nBBB,-120,,\n"
        "CASH,1000.5,,\n"
    ),
    "a bond with a stock's ticker": (
        "Symbol,Name,Qty\nAAA,,300\nAAA,ALDER 4.5% 03/11/2044,10000\nBBB,,-120\nCash,,1000.5\n"
    ),
    "balances as a title": "余额:1000.50 可用:900\n代码\t股数\nAAA\t300\nBBB\t-120\n",
    "thousands": "Symbol,Qty,Price,Value ($000)\nAAA,300,10,3\nBBB,-120,,\nCash,,,1.0005\n",
    "units of ten thousand": "代码,持仓(万股),市值(万元)\nAAA,0.03,1\nBBB,-0.012,\n现金,,0.10005\n",
    "a price paid, and no debt": (
        "Symbol,Qty,Trade Price,Mark\nAAA,300,1,2\nBBB,-120,1,2\nCash,1000.5,,\nMargin loan,0,,\n"
    ),
    "free and pledged shares": (
        ",Cash balance,1000.5\n\n,Symbol,Quantity Available,Quantity Long Term,"
        "Quantity Pledged (Margin)\n,AAA,200,50,100\n,BBB,-120,0,0\n"
    ),
    "a balance and its part": (
        "证券代码\t股票余额\nAAA\t300\nBBB\t-120\n资金余额\t1000.5\n可用资金\t900\n"
    ),
    "balances in a line, and aligned columns": (
        "人民币: 余额:1000.50  可用:900.00  参考市值:360.00\n------\n"
        "证券代码    证券名称    证券数量    可卖数量\nAAA    甲 公 司    300.00    0.00\n"
        "BBB    乙公司    -120.00    0.00\n"
    ),
    "balances in a table, and the shares that fit the value": (
        "币种,余额,可用,资产\n人民币,1000.50,900,1360.50\n美元,0,0,0\n\n"
        '代码,股票余额,实际数量,现价,市值\n="AAA",200,300,2.000,600.00\nBBB,-120,-120,2.000,-240.00\n'
    ),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_statement_gives_its_book(name, read):
    held = read(STATEMENTS[name])
    assert (held.shares, held.cash) == (BOOK, pytest.approx(1000.5))


def test_workbooks_and_frames_are_read_by_the_same_rules(tmp_path):
    rows = [
        ["Cash", 1000.5],
        ["", ""],
        ["Symbol", "Qty"],
        ["AAA", 300],
        ["BBB", -120],
        ["Total", 180],
    ]
    pd.DataFrame(rows).to_excel(tmp_path / "held.xlsx", header=False, index=False)
    (tmp_path / "text.xls").write_text(STATEMENTS["a balance and its part"], "utf-8")
    frame = pd.DataFrame({"shares": [300, -120, 1000.5]}, pd.Index([*BOOK, "CASH"], name="ticker"))
    for source in (tmp_path / "held.xlsx", tmp_path / "text.xls", frame):
        held = read_holdings(source)
        assert (held.shares, held.cash) == (BOOK, 1000.5)


def test_a_stock_is_no_total_and_no_cash_whatever_its_ticker(read):
    priced = read("Symbol,Qty,Price\nAAA,70,40.00\nSUM,70,30.00\nCASH,10,50.00\nCash,5,\n")
    assert (priced.shares, priced.cash) == ({"AAA": 70, "SUM": 70, "CASH": 10}, 5)
    assert read("ticker,shares\nAAA,300\nSUM,70\n").shares == {"AAA": 300, "SUM": 70}
    for word in ("SUM", "CASH"):
        bare = read(f"ticker,shares\nAAA,300\n{word},300\n")
        bare.require_words(["AAA"])
        with pytest.raises(UserError, match=f"Row 3 of the holdings, '{word}'"):
            bare.require_words(["AAA", word])


def test_a_fraction_is_read_by_the_decimal_mark_that_the_file_shows(read):
    assert read("Symbol,Qty\nAAA,12.375\n").shares == {"AAA": 12.375}
    assert read('Symbol,Qty\nAAA,"12,375"\n').shares == {"AAA": 12375}
    assert read("Symbol;Qty;Kurs\nAAA;12.375;4,50\n").shares == {"AAA": 12375}
    assert read("Symbol\tQty\tPrice\nAAA\t12.375\t4.50\n").shares == {"AAA": 12.375}
    assert read("Symbol\tQty\nAAA\t12.375\n", decimal=".").shares == {"AAA": 12.375}


def test_cash_in_another_currency_is_named_and_given_cash_settles_any_doubt(read):
    held = read("Symbol,Qty,Currency\nAAA,300,USD\nCash,1000,USD\nCash,500000,JPY\n")
    assert held.cash == 1000 and "Row 4" in held.warnings[0]
    assert read("Symbol,Qty\nAAA,300\nUSD Cash,1000\nJPY Cash,500000\n", cash=7).cash == 7


def test_columns_are_named_or_numbered(read):
    text = "Was,Wie,Wieviel\nAAA,Long,300\nBBB,Short,120\n"
    by_name = {"ticker": "Was", "shares": "Wieviel", "side": "Wie"}
    assert read(text, columns=by_name).shares == BOOK
    assert read(text, columns={"ticker": "1", "shares": "3", "side": "2"}).shares == BOOK
    assert read("AAA,300\nBBB,-120\n", columns={"ticker": "1", "shares": "2"}).shares == BOOK


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ticker,weight\nA,0.5\n", "--holdings-columns"),
        ("ticker,shares\nA,5\nB,many\n", "row 3"),
        ("ticker,shares\nA,5\n,7\n", "row 3"),
        ("ticker,shares\nA,1,200\n", "row 2 has more cells"),
        ("date,ticker,shares\n2024-01-02,A,5\n2024-01-03,A,5\n", "more than one date"),
        ("Symbol\tQuantity\nAAA\t300\nBBB\t12.375\n", "--holdings-decimal"),
        ("ticker,shares\nA,5\nA,5\n", "5 in row 2 and 5 in row 3"),
        ("ticker,shares\nA,300\nA,200\nA,100\n", "300 in row 2 and 300 in rows 3, 4"),
        ("ticker,shares,opened\nA,300,\nA,200,2022-03-08\n", "300 in row 2 and 200 in row 3"),
        ("ticker,shares\nA,5\n\nticker,shares\nA,7\n", "5 in row 2 and 7 in row 5"),
        ("ticker,shares\nA,5\n\nsymbol,qty\nB,7\n", "row 1 and row 4"),
        ("ticker,shares\nA,5\n\nticker,shares\nA,5\n", "5 in row 2 and 5 in row 5"),
        ("ticker,shares\nA,5\nMy wishes\nticker,shares\nB,7\n", "row 1 and row 4"),
        ("ticker,shares\nA,300\nDone today\nA,20\n", "300 in row 2 and 20 in row 4"),
        ("ticker,shares\nA,300\nA,-20\n", "300 in row 2 and -20 in row 3"),
        ("ticker,shares,direction\nA,300,-1\n", "column 'direction'"),
        ("ticker,shares,currency\nA,5,USD\nCash,900,MXN\n", "cash in MXN"),
        (
            "Account 7 on 2022-11-30\nticker,shares\nA,5\n"
            "Account 7 on 2022-12-16\nticker,shares\nA,7\n",
            "row 2 and row 5",
        ),
        ("ticker,side,shares\nA,buy,5\nB,sell,-5\n", "lists trades or orders"),
        ("ticker,shares,book\nA,5,Long\nB,5,Short\n", "column 'book'"),
        ("ticker,shares,price,value\nA,3,2.50,750\n", "row 2 does not add up"),
        ("ticker,shares\nA,5\nUSD Cash,1000\nJPY Cash,500000\n", "two currencies"),
        ("ticker,shares\nA,5\nCash,1000\nCash balance,900\n", "could each be the cash"),
        ("ticker,shares\nA,5\nCash,1000\nMMFXX,1000\n", "could be the same money"),
        ("ticker,shares\nA,5\nCASH,\n", "row 3 is cash"),
        ("ticker,shares,Art\nA,5,Kauf\nB,5,Verkauf\n", "column 'Art'"),
        ("ticker,shares,x\nA,5,L\nB,5,S\n", "column 'x'"),
        ("ticker,shares,trade price\nA,5,20\n", "lists trades or orders"),
        ("ticker,shares,date sold\nA,5,2022-03-08\n", "lists trades or orders"),
        ("ticker,shares,price,value\nA,5,2,10\nB,1000,101,1010\n", "row 3 does not add up"),
        ("ticker,shares\nA,5\nCash,0\nMargin Balance,-8000\n", "row 4 may be a debt"),
        ("代码,股数\nA,5\n资金余额,500\n融资负债,2000\n", "row 4 may be a debt"),
        ("Amounts in thousands\nticker,shares\nA,5\nCash,250\n", "larger unit"),
        ("代码,股数\nA,5\n现金(万元),50\n", "larger unit"),
        ("ticker,shares,,Value in EUR\nA,5,USD,50\nCash,,EUR,900\n", "cash in EUR"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(text, words, read):
    with pytest.raises(UserError) as error:
        read(text)
    assert words in str(error.value)


def test_an_unread_column_of_two_words_is_named(read):
    assert "'Puoli'" in read("ticker,shares,Puoli\nA,5,osto\nB,5,myynti\n").warnings[0]
    assert not read("ticker,shares,Sector\nA,5,Banks\nB,5,Energy\n").warnings


def test_named_shares_settle_that_a_trade_price_is_a_cost(read):
    held = read("Symbol,Qty,Trade Price\nAAA,300,1\nBBB,-120,1\n", columns={"shares": "Qty"})
    assert held.shares == BOOK


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("BBB,100,75,,USD", "Row 3 .* at 75 a share"),
        ("BBB,100,,500,USD", "Row 3 .* at 5 a share"),
        ("AAA,70,101,,USD\nBBB,9,50,,USD", "Row 3 .* at 101 a share"),
        ("BBB,100,52,,CAD", "row 3 .* in CAD, beside USD"),
        ("ZZZ,100,52,,CAD\nCash,,,900,CAD", "row 2 .* in USD, beside CAD"),
    ],
)
def test_a_row_must_agree_with_the_quote_of_its_ticker(rows, words, read):
    text = "Symbol,Qty,Price,Value,Currency\nAAA,10,20.5,205,USD\n"
    quotes = {"AAA": 20, "BBB": 50}
    read(text + "ZZZ,5,900,,CAD\n").checked_against(quotes)
    with pytest.raises(UserError, match=words):
        read(text + rows).checked_against(quotes)


def test_an_old_statements_prices_may_all_be_further_off(read):
    held = read("Symbol,Qty,Price\nAAA,10,40\n")
    assert "check the file's date" in held.checked_against({"AAA": 68}).warnings[0]
    with pytest.raises(UserError, match="at 40 a share"):
        held.checked_against({"AAA": 10})


def cluttered(rng):
    """A book, and the rows of a statement of it with totals, lots, other tables and notes."""

    def maybe(*choices):
        return choices[rng.integers(len(choices))] if rng.random() < 0.5 else []

    tickers = rng.permutation(["AAA", "BBB", "C", "LOW", "OPEN", "BRK.B", "000001", "SUM"])[:4]
    book = {str(ticker): int(rng.choice([100, 200, 300, 1200, -50])) for ticker in tickers}
    roles = ["Symbol", "Quantity", *maybe(["Price", "Market Value"]), *maybe(["Open Date"])]
    roles = [str(role) for role in rng.permutation(roles + maybe(["Level"]))]

    def row(ticker, shares, price=25.5, level="", opened=""):
        value = shares * price if price and shares else ""
        cells = {"Symbol": ticker, "Quantity": shares, "Price": price, "Market Value": value}
        return [(cells | {"Level": level, "Open Date": opened})[role] for role in roles]

    notes = (
        [["Prices are delayed, and may differ"]],
        [["Source", "A broker"]],
        [[]],
        [["Page 1 of 2"]],
    )
    rows = [*maybe(*notes), roles]
    lots_named = bool(rng.random() < 0.7)
    for ticker, shares in book.items():
        rows.append(row(ticker, shares, level="Summary"))
        for part in maybe([shares], [shares / 2] * 2, [shares - 10, 10]):
            rows.append(
                row(ticker * lots_named, part, level="Lot", opened=f"2022-03-{len(rows) + 10}")
            )
        rows += maybe(*notes, [row(f"{ticker} Total", shares, "")], [], [], [])
    total = sum(book.values())
    rows += [row("Cash", 1000.5, ""), *maybe([row("Available cash", 900, "")])]
    rows += maybe(
        *([row(word, total, "")] for word in ("Total", "Grand Total:", "合计", "Sum", ""))
    )
    trades = [["Date", "Action", "Symbol", "Quantity"], ["2022-11-07", "Buy", tickers[0], 20]]
    orders = [["Open Orders"], ["Symbol", "Quantity"], [tickers[1], 5], ["ZZZ", 5]]
    income = [["Date", "Description", "Amount"], ["2022-11-07", "Cash", 12.5]]
    for table in (trades, orders, income):
        rows = maybe([*rows, [], *table], [*table, [], ["Positions"], *rows]) or rows
    return book, [*rows, *maybe(*notes)]


def test_totals_lots_other_tables_and_notes_leave_the_book_as_it_is(read):
    refused = 0
    for seed in range(80):
        rng, text = np.random.default_rng(seed), io.StringIO()
        book, rows = cluttered(rng)
        csv.writer(text, delimiter=str(rng.choice([",", ";", "\t"]))).writerows(rows)
        try:
            held = read(text.getvalue())
            held.require_words(book)
        except UserError as error:
            assert re.search(r"[Rr]ows? \d+", str(error)), (seed, error)
            refused += 1
        else:
            assert (held.shares, held.cash) == (book, 1000.5), seed
    assert refused < 30  # Lots with neither a date nor a label cannot be told from their position.
