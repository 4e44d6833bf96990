import json

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.runs.live.predict import predict
from nextbell.runs.live.track_record import track_record

from ..store.conftest import format_1, format_1_runs  # noqa: F401
from .live_data import BARS, DAYS, END, LATER, after_split, evening, log_of, utc, write

ROSE = BARS["close"].diff().shift(-1) > 0


def every_evening(run, days, bars=BARS, **options):
    return [predict(run, bars[:day], now=evening(day), **options) for day in days][-1]


def unfinished(bars, move=1.05):
    """The last bar as it stood during its session."""
    return pd.concat([bars[:-1], bars[-2:-1].set_axis(bars.index[-1:]) * move])


def test_the_log_has_a_line_a_day_and_the_record_stands_beside_the_baselines(run):
    days = LATER[:5]
    for day in days:
        first, again = (predict(run, BARS[:day], now=evening(day)) for _ in range(2))
        assert (first.logged, again.logged) == (True, False)
    log, rose = log_of(run), ROSE[days[:4]].to_numpy()
    assert log["date"].tolist() == days.tolist()
    np.testing.assert_array_equal(log["y_true"], [*rose, np.nan])
    assert (again.log["n"], again.log["accuracy"]) == (4, np.mean(log["y_pred"][:4] == rose))
    record = track_record(run)
    assert (record.counted, record.waiting, record.first) == (4, 1, END)
    repeats = np.mean(ROSE.shift()[days[:4]] == rose)
    assert record.scores["accuracy"]["repeat_last_move"] == repeats


def test_a_forecast_made_after_its_outcome_is_logged_as_late_and_not_counted(run):
    predict(run, BARS[: LATER[0]], now=utc("2019-04-22 19:59"))  # A minute before the next close.
    predict(run, BARS[: LATER[1]], now=utc("2019-04-23 20:00"))
    given = predict(run, BARS[: LATER[2]], now=utc("2021-01-01"))
    assert log_of(run)["late"].tolist() == [0, 1, 1]
    assert log_of(run)["y_true"].count() == 2
    assert (given.record.counted, given.record.late) == (1, 2)


def test_the_terminal_and_the_page_show_the_record_with_its_size(nextbell, run, upto):
    nextbell("report", run)
    every_evening(run, LATER[:3])
    shown = nextbell("predict", run, "--prices", upto(LATER[3]))[1]
    for text in (shown, (run / "report.html").read_text("utf-8")):
        assert "3 forecasts were made before the outcome" in text
    assert "repeat last move" in shown


def test_without_a_calendar_an_open_bar_is_neither_logged_nor_an_outcome(run_of, capsys):
    run, day = run_of("dataset=csv"), LATER[1]
    predict(run, BARS[:END], now=utc("2019-04-19 08:00"))
    wrong_way = 0.95 if ROSE[END] else 1.05
    early = predict(run, unfinished(BARS[:day], wrong_way), now=utc("2019-04-22 15:00"))
    assert (early.provisional, early.logged, early.log["n"]) == (True, False, 0)
    assert "dataset.calendar" in capsys.readouterr().err
    assert log_of(run)["date"].tolist() == [LATER[0]]
    final = predict(run, BARS[:day], now=utc("2019-04-23 00:05"))
    assert (final.provisional, final.logged) == (False, True)
    assert log_of(run)["y_true"][0] == ROSE[END]
    assert log_of(run)["probability"][1] == pytest.approx(final.values["probability"])


def test_without_a_calendar_the_evening_cron_line_builds_the_tested_record(train_on, tmp_path):
    run = train_on(BARS[:END], "split.refit_every=2")
    for day in LATER[1:7]:
        write(BARS[:day], tmp_path / "prices.csv")
        given = predict(run, refit=True, now=evening(day))
    log = log_of(run)
    assert log["date"].tolist() == LATER[1:6].tolist()
    assert log["logged_at"].tolist() == [evening(day).isoformat() for day in LATER[1:6]]
    assert (given.record.counted, given.record.late) == (4, 0)
    train_on(BARS[: LATER[7]], "split.refit_every=2", f"split.test_start={END}")
    tested = pd.read_csv(run / "predictions.csv")["probability"][1:6]
    np.testing.assert_allclose(log["probability"], tested)


def test_a_forecast_from_a_bar_that_went_on_trading_is_never_logged(run_of):
    run = run_of("dataset=csv")
    for day in LATER[1:4]:
        predict(run, unfinished(BARS[:day]), now=utc(f"{day:%Y-%m-%d} 15:00"))
    assert not (run / "forecast_log.csv").exists()


def test_a_market_that_never_closes_is_logged_just_after_midnight(run_of):
    given = predict(
        run_of("dataset=csv"), unfinished(BARS[: LATER[2]]), now=utc("2019-04-23 00:05")
    )
    assert (given.values["date"], given.logged) == ("2019-04-22", True)


@pytest.mark.parametrize(
    ("calendar", "before", "after"),
    [
        ("null", "2019-06-30 23:00", "2019-07-01 00:00"),
        ("XNYS", "2019-06-28 19:00", "2019-06-28 20:00"),
    ],
)
def test_a_week_that_is_stamped_monday_is_logged_when_it_ends(train_on, calendar, before, after):
    bars = simulate(pd.date_range(end="2019-06-24", periods=300, freq="W-MON"), 1).rename_axis(
        "date"
    )
    run = train_on(bars[:-1], f"dataset.calendar={calendar}")
    for time in ("2019-06-25 12:00", before):
        assert not predict(run, unfinished(bars), now=utc(time)).logged
    assert predict(run, bars, now=utc(after)).logged


def test_a_logged_price_is_scored_on_its_own_scale_after_a_split(run_of):
    run = run_of("target=price")
    first = predict(run, BARS[:END], now=evening(END)).values["y_pred"]
    second = every_evening(run, LATER[1:2], after_split(BARS)).values["y_pred"]
    scores = every_evening(run, LATER[2:3], after_split(BARS, 4)).record.scores["mape"]
    closes = BARS["close"][LATER[:3]].to_numpy()
    assert scores["model"] == pytest.approx(
        100 * np.abs([first, 2 * second] / closes[1:] - 1).mean()
    )
    assert scores["last_close"] == pytest.approx(100 * np.abs(closes[:2] / closes[1:] - 1).mean())


@pytest.mark.parametrize(
    "overrides",
    [("target=change_point", "target.horizon=10"), ("target=volatility", "model=har")],
    ids=["change_point", "volatility"],
)
def test_other_targets_are_printed_logged_and_scored(nextbell, run_of, upto, overrides):
    run = run_of(*overrides)
    every_evening(run, [END])
    assert "1 forecast was made" in nextbell("predict", run, "--prices", upto("2019-05-10"))[1]
    given = json.loads(nextbell("predict", run, "--prices", upto("2019-05-10"), "--json")[1])
    assert given["log"]["n"] == 1


@pytest.mark.parametrize(
    ("name", "seed", "model"),
    [("XLP", 4, "ridge"), ("XLK", 4, "ridge"), ("XLK", 3, "logistic")],
    ids=["another instrument", "another series of the same name", "another model"],
)
def test_what_is_trained_into_a_folder_later_has_a_record_of_its_own(train_on, name, seed, model):
    calendar = "dataset.calendar=XNYS"
    run = train_on(BARS[:END], calendar, name="XLK")
    every_evening(run, LATER[:3])
    bars = simulate(DAYS, seed, coefficient=0.4).rename_axis("date")
    train_on(bars[:END], calendar, f"model={model}", name=name)
    assert track_record(run) is None
    given = every_evening(run, LATER[1:3], bars)
    assert (given.logged, given.record.counted) == (True, 1)
    assert log_of(run)["instrument"].tolist() == ["XLK"] * 3 + [name] * 2
    train_on(BARS[: LATER[2]], calendar, name="XLK")
    assert every_evening(run, LATER[3:4]).record.counted == 3


def saved_from_a_spreadsheet(path, dates, mark, separator):
    table = pd.read_csv(path).assign(note="café")
    for name in ("date", "target_date", "trained_through", "scored"):
        table[name] = pd.to_datetime(table[name]).map(dates.format, na_action="ignore")
    table["probability"] = table["probability"].map("{:.2%}".format).str.replace(".", mark)
    table.round(4).to_csv(path, index=False, sep=separator, decimal=mark, encoding="utf-8-sig")


@pytest.mark.parametrize(
    "form",
    [
        ("{0.month}/{0.day}/{0.year}", ".", ","),
        ("{:%d/%m/%y}", ".", ","),
        ("{:%d.%m.%Y}", ",", ";"),
        ("{:%Y-%m-%d %H:%M:%S}", ".", "\t"),
    ],
    ids=["US", "British", "German", "with times"],
)
def test_a_log_that_was_saved_from_a_spreadsheet_goes_on(run, form):
    days = BARS["2019-05-01":].index[:4]  # Each of these dates could be read two ways.
    every_evening(run, days[:3])
    before = log_of(run)
    saved_from_a_spreadsheet(run / "forecast_log.csv", *form)
    assert not every_evening(run, days[2:3]).logged
    assert every_evening(run, days[3:]).record.counted == 3
    log = log_of(run)
    assert log["date"].tolist() == days.tolist()
    np.testing.assert_allclose(log["probability"][:3], before["probability"], atol=1e-4)
    np.testing.assert_array_equal(log["y_true"][:3], ROSE[days[:3]])
    assert log["note"][0] == "café"


def test_a_format_1_log_is_continued_without_the_lines_of_another_instrument(format_1, tmp_path):  # noqa: F811
    run = format_1("side_series")
    bars = simulate(pd.bdate_range("2005-01-03", periods=303), seed=0, coefficient=0.4, lag=2)
    pd.DataFrame({"date": bars.index, "rate": 0.5}).to_csv(tmp_path / "rate.csv", index=False)
    old = pd.read_csv(run / "forecast_log.csv")
    old["logged_at"] = old["date"] + "T22:00:00+00:00"
    old.loc[1, "close"] = 31.5
    old.to_csv(run / "forecast_log.csv", index=False)
    given = predict(run, bars, data_dir=tmp_path, now=evening(bars.index[-1]))
    assert log_of(run)["instrument"].fillna("").tolist() == ["planted", "", "planted", "planted"]
    rose = (bars["close"].diff()[-3:] > 0).to_numpy()
    assert (given.log["n"], given.log["accuracy"]) == (2, np.mean((old["y_pred"] == rose)[[0, 2]]))


def test_a_universe_is_ranked_logged_and_scored_by_ticker(nextbell, cheap, tmp_path):
    stocks = {
        f"{i:06d}": simulate(DAYS, i, coefficient=0.4).rename_axis("date") for i in range(1, 7)
    }
    table = pd.concat(stocks, names=["ticker"]).reset_index()
    table[table["date"] <= END].to_parquet(tmp_path / "stocks.parquet")
    spells = pd.DataFrame({"ticker": list(stocks), "start": "2017-01-01", "end": ""})
    spells.loc[0, "end"], spells.loc[1, "start"] = "2019-04-22", "2019-04-23"
    spells.to_csv(tmp_path / "members.csv", index=False)
    data = "dataset=universe", "dataset.path=stocks.parquet", "dataset.members=members.csv"
    typed = cheap(*data, "dataset.calendar=XNYS", "target=rank")
    assert nextbell("train", *typed, "hydra.run.dir=run", "report=false", "workers=1")[0] == 0
    for day in LATER[:5]:
        given = predict("run", table[table["date"].between("2019-04-01", day)], now=evening(day))
    ranking = given.table()
    assert sorted(ranking["ticker"]) == list(stocks)[1:]
    assert ranking["y_pred"].is_monotonic_decreasing
    assert ranking["rank"].tolist() == [1, 2, 3, 4, 5]

    log = pd.read_csv("run/forecast_log.csv", dtype={"ticker": str}, parse_dates=["date"]).dropna(
        subset="y_true"
    )
    closes = table.pivot(index="date", columns="ticker", values="close")
    returns = (closes.shift(-2) / closes.shift(-1) - 1).stack()
    np.testing.assert_allclose(
        log["y_true"], returns[list(zip(log["date"], log["ticker"], strict=True))]
    )
    daily = [day["y_pred"].corr(day["y_true"], "spearman") for _, day in log.groupby("date")]
    assert (given.log["n"], given.log["rank_ic"]) == (3, pytest.approx(np.mean(daily)))
    assert given.record.by_ticker["forecasts"].tolist() == [2, 1, 3, 3, 3, 3]
    table[table["date"] <= LATER[4]].to_parquet("newer.parquet")
    shown = nextbell("predict", "run", "--prices", "newer.parquet")[1]
    assert f"of 5 members, {ranking['ticker'][0]} ranks first" in shown
