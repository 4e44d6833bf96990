import json

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.datasets.simulation import simulate
from nextbell.runs.live.predict import forecast, predict
from nextbell.runs.store import bundle
from nextbell.runs.store.data_folders import folder_for

from .live_data import BARS, DAYS, END, after_split, close_to, evening, utc, write, write_rate

OTHER = simulate(DAYS, seed=4, first_price=30).rename_axis("date")
SIDE = (
    "+features.own={_target_:nextbell.features.side.SideFeatures,series:{rate:{_target_:"
    "nextbell.data.series.SideSeries,file:rate.csv,columns:[rate],lag:0,max_age:5days}}}"
)


def test_the_forecast_is_for_the_next_trading_day(nextbell, run, upto):
    status, out, _ = nextbell("predict", run, "--prices", upto(END), "--json")
    given = json.loads(out)
    assert status == 0
    assert [given[key] for key in ("date", "target_date", "trained_through")] == [
        END, "2019-04-22", END,
    ]  # fmt: skip
    assert given["y_pred"] == (given["probability"] > 0.5)
    assert given["verdict"] == json.loads((run / "metrics.json").read_text())["verdict"]
    shown = nextbell("predict", run, "--prices", upto(END))[1]
    side, chance = (
        ("up", given["probability"]) if given["y_pred"] else ("down", 1 - given["probability"])
    )
    assert shown.startswith(f"ACME for 2019-04-22: {side}, with a probability of {chance:.1%}.\n")
    assert given["verdict"] in shown
    # The last bar has no label yet.
    assert given["learned_through"] == pd.read_csv(upto(END)).iloc[-2, 0]
    assert f"to {given['learned_through']}, and whose fit saw no bar after {END}" in shown
    assert "y_pred" not in shown


def test_the_planted_lag_drives_the_forecast_in_its_own_direction(run, upto):
    returns = BARS["close"].pct_change()[END:][:20]
    for day in (returns.idxmax(), returns.idxmin()):
        name, effect = next(iter(predict(run, upto(day)).drivers.items()))
        assert (name, np.sign(effect)) == ("return_lag_0", np.sign(returns[day]))


@pytest.mark.parametrize(
    "overrides",
    [(), ("dataset=csv",), ("issued=pre_open",), ("target=price",), ("tuner=random",), (SIDE,)],
    ids=["yahoo", "no calendar", "pre_open", "price", "tuned", "side data"],
)
def test_a_replay_gives_the_tested_forecast_and_logs_nothing(run_of, yahoo, overrides):
    run = run_of(*overrides)
    for line in pd.read_csv(run / "predictions.csv").iloc[[29, 30]].to_dict("records"):
        given = predict(run, as_of=line["date"]).values
        assert given.pop("trained_through") <= line["date"]
        assert given == close_to({key: line[key] for key in given})
    assert not (run / "forecast_log.csv").exists()
    assert not yahoo.calls


def test_a_replay_before_the_close_has_only_the_bar_before(run):
    assert predict(run, as_of="2019-04-10T15:59").values["date"] == "2019-04-09"
    assert predict(run, as_of="2019-04-10T16:00").values["date"] == "2019-04-10"


def test_prices_are_brought_up_to_date_without_the_unfinished_bar(run, yahoo, upto):
    yahoo.bars = after_split(BARS[:"2019-04-25"])
    given = predict(run, now=utc("2019-04-25 17:00")).values
    assert given["date"] == "2019-04-24"
    assert given == close_to(predict(run, upto("2019-04-24")).values)


@pytest.mark.parametrize("overrides", [(), ("dataset=csv",)])
def test_stale_prices_are_an_error(nextbell, run_of, overrides):
    run = run_of(*overrides)
    status, out, err = nextbell("predict", run)
    assert (status, out) == (2, "")
    assert f"Error: The prices end on {END}" in err
    assert not (run / "forecast_log.csv").exists()


def test_stale_or_missing_side_data_is_an_error(run_of, upto, tmp_path, capsys):
    run, prices = run_of(SIDE), upto("2019-05-10")
    with pytest.raises(UserError, match="rate is stale"):
        predict(run, prices, data_dir=tmp_path)
    assert "rate.csv does not exist" in capsys.readouterr().err
    write_rate(tmp_path, "2019-04-30")
    with pytest.raises(UserError, match="rate is stale"):
        predict(run, prices, data_dir=tmp_path)
    write_rate(tmp_path, "2019-05-10")
    assert predict(run, prices, data_dir=tmp_path).logged


@pytest.mark.parametrize(
    ("bars", "arguments", "message"),
    [
        (BARS.drop(columns="volume"), [], "lack volume"),
        (BARS[-6:], [], "too short by themselves: the model needs 11 bars"),
        (BARS[-1:], [], "and has 1."),
        (BARS[::5], [], "not of the frequency"),
        (BARS[:100], [], "Forecasts begin where the run's test did"),
        (BARS.shift(-2000, freq="B"), [], "end before the run's began"),
        (BARS, ["--as-of", "10/04/2019"], "is not a time"),
        (BARS, ["--as-of", "9999-01-01"], "is not a time"),
        (BARS, ["--as-of", "2001-01-01"], "Forecasts begin"),
    ],
)
def test_bad_input_gives_one_message(nextbell, run, tmp_path, bars, arguments, message):
    prices = write(bars, tmp_path / "bad.csv")
    status, out, err = nextbell("predict", run, "--prices", prices, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_refit_comes_only_when_the_tested_schedule_is_due(run, upto, capsys):
    early, due = (f"{day:%Y-%m-%d}" for day in BARS[END:].index[[29, 30]])
    assert predict(run, upto(early), refit=True).values["trained_through"] == END
    assert "No refit is due" in capsys.readouterr().err
    late = predict(run, upto(due))
    assert (late.overdue, late.values["trained_through"]) == (True, END)
    assert "overdue" in capsys.readouterr().err
    refitted = predict(run, upto(due), refit=True)
    assert (refitted.overdue, refitted.values["trained_through"]) == (False, due)
    assert predict(run, upto(due)).values == refitted.values


def test_a_refit_gives_what_a_fold_that_begins_that_day_would(run, upto, nextbell, cheap):
    day = "2019-06-10"
    given = predict(run, upto(day), refit=True).values
    typed = ["dataset=csv", f"dataset.path={upto(DAYS[-1])}", "dataset.calendar=XNYS"]
    nextbell("train", *cheap(*typed, f"split.test_start={day}"), "hydra.run.dir=b", "report=false")
    first = pd.read_csv("b/predictions.csv").iloc[0]
    assert (given["date"], given["probability"]) == (day, pytest.approx(first["probability"]))


def test_a_call_before_the_pre_open_issue_is_provisional_and_not_logged(run_of, capsys):
    run = run_of("issued=pre_open")
    early = predict(run, now=utc("2019-04-22 13:00"))
    assert (early.provisional, early.logged) == (True, False)
    assert "Provisional" in capsys.readouterr().err
    assert not (run / "forecast_log.csv").exists()
    final = predict(run, now=utc("2019-04-22 13:30"))
    assert (final.provisional, final.logged, final.values["date"]) == (False, True, END)


def test_another_series_is_forecast_but_not_logged(run):
    other = predict(run, OTHER, refit=True)
    assert not other.logged
    assert "do not continue" in other.warnings[0]
    assert not (run / "forecast_log.csv").exists()


@pytest.mark.parametrize("name", ["forecast_log.csv", "metrics.json"])
def test_a_damaged_file_is_named_and_left_alone(nextbell, run, upto, name):
    (run / name).write_text("something else\n")
    status, _, err = nextbell("predict", run, "--prices", upto(END))
    assert (status, name in err) == (2, True)
    assert (run / name).read_text() == "something else\n"


def test_a_run_with_look_ahead_is_refused(nextbell, run_of):
    status, out, err = nextbell("predict", run_of("lookahead=[scaler]"))
    assert (status, out) == (2, "")
    assert "LOOK-AHEAD (scaler)" in err


@pytest.mark.parametrize("first", ["2018-06-01", "2019-04-17", END, "2019-04-22"])
def test_a_short_export_is_joined_to_the_bundles_bars(run_of, first):
    run = run_of("features=ta40")  # Its running sums remember the whole history.
    whole, short = (predict(run, BARS[day:"2019-04-24"].round(9)) for day in (None, first))
    assert short.values == close_to(whole.values)
    assert not short.warnings


def test_a_bundle_in_memory_forecasts_from_a_frame_and_writes_nothing(run, upto):
    before = sorted(run.rglob("*"))
    table = forecast(bundle.load(run), BARS["2019-04-01":"2019-04-24"]).table()
    assert sorted(run.rglob("*")) == before
    assert table["target_date"].tolist() == [pd.Timestamp("2019-04-25")]
    assert table["probability"][0] == pytest.approx(
        predict(run, upto("2019-04-24")).values["probability"]
    )


@pytest.mark.parametrize("source", ["download", "adjusted file", "unadjusted file"])
def test_a_split_halves_a_forecast_of_the_price_and_changes_nothing_else(run_of, yahoo, source):
    run = run_of("features=ohlcv", "target=price")  # This model reads prices and volume as levels.
    bars, now = BARS[:"2019-04-24"], evening("2019-04-24")
    expected = forecast(bundle.load(run), bars).values
    yahoo.bars = after_split(bars)
    unadjusted = pd.concat([bars[:-1], after_split(bars[-1:])])
    prices = {"download": None, "adjusted file": yahoo.bars, "unadjusted file": unadjusted}[source]
    given = predict(run, prices, now=now)
    halved = {key: expected[key] / 2 for key in ("y_pred", "lower", "upper")}
    assert given.values == close_to(expected | halved)
    assert ("split" in " ".join(given.warnings)) == (source == "unadjusted file")


def test_a_jump_in_the_newest_bar_is_the_first_thing_shown(nextbell, run, tmp_path):
    bars = pd.concat([BARS[:END], 0.57 * BARS["2019-04-22":"2019-04-22"]])
    first = nextbell("predict", run, "--prices", write(bars, tmp_path / "p.csv"))[1].splitlines()[0]
    assert first.startswith("Warning: ")
    assert "2019-04-22" in first


def test_an_own_column_reaches_the_forecast_unscaled(train_on):
    signal = np.sign(BARS["close"].diff().shift(-1).fillna(1)) * np.where(
        np.arange(len(BARS)) % 4, 1, -1
    )
    bars = BARS.assign(signal=signal)
    run = train_on(bars[:END], "features=columns", "features.columns.names=[signal]", "window=1")
    for value in (-1, 1):
        newer = bars[:"2019-04-24"].copy()
        newer.loc["2019-04-24", "signal"] = value
        plain = predict(run, newer).values
        assert plain["y_pred"] == (value > 0)
        assert predict(run, after_split(newer).assign(signal=newer["signal"])).values == close_to(
            plain
        )


def test_a_session_that_yahoo_skipped_stops_no_forecast_but_a_silent_week_does(run, yahoo, capsys):
    yahoo.bars = BARS[:"2019-04-22"]
    assert predict(run, now=evening("2019-04-23")).values["date"] == "2019-04-22"
    assert "the bar of 2019-04-23 is due" in capsys.readouterr().err
    with pytest.raises(UserError, match="The prices end on 2019-04-22"):
        predict(run, now=evening("2019-04-30"))


def test_a_holiday_past_the_calendars_end_stops_no_forecast(train_on, yahoo, tmp_path):
    import exchange_calendars

    end = exchange_calendars.get_calendar("XSHG").bound_max()
    days = pd.bdate_range(end=end + pd.offsets.BDay(20), periods=400)
    bars = simulate(days, seed=1).rename_axis("date")
    write(bars, tmp_path / "data" / "prices" / "sse.csv")
    other = "{_target_:nextbell.data.world.OtherMarket,name:sse,ticker:000001.SS,calendar:XSHG}"
    world = f"+features.world={{_target_:nextbell.features.world.World,markets:{{sse:{other}}}}}"
    run = train_on(bars[:-30], "dataset.calendar=XSHG", world, f"data_dir={tmp_path / 'data'}")
    write(bars, tmp_path / "prices.csv")
    given = predict(run, now=evening(days[-1] + pd.offsets.BDay(5)))
    assert given.values["date"] == f"{days[-1]:%Y-%m-%d}"
    assert any("The calendar XSHG ends on" in warning for warning in given.warnings)


def test_a_strangers_bundle_does_not_choose_where_downloads_go(
    train_on, yahoo, tmp_path, monkeypatch, capsys
):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    write(BARS, theirs / "prices" / "dax.csv")
    other = "{_target_:nextbell.data.world.OtherMarket,name:dax,ticker:DAX,calendar:XNYS}"
    world = f"+features.world={{_target_:nextbell.features.world.World,markets:{{dax:{other}}}}}"
    run = train_on(BARS[:END], world, f"data_dir={theirs}")
    config = bundle.load(run, ["DAX"]).config
    monkeypatch.setenv("NEXTBELL_DATA", str(ours))
    assert folder_for(config) == theirs
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    assert folder_for(config) == ours
    assert "--data-dir" in capsys.readouterr().err
    assert folder_for(config, theirs) == folder_for(config) == theirs


def test_a_users_dataset_is_read_again_and_must_be_current(nextbell, cheap, tmp_path):
    (tmp_path / "my_warehouse.py").write_text(
        "import pandas as pd\n"
        "from nextbell import Dataset\n"
        "class Warehouse(Dataset):\n"
        "    def read(self, data_dir):\n"
        "        return self.read_frame(pd.read_parquet('table.parquet'))\n"
    )
    BARS[:END].to_parquet("table.parquet")
    typed = cheap("dataset=sp500_sample", "dataset._target_=my_warehouse.Warehouse")
    assert nextbell("train", *typed, "hydra.run.dir=run", "report=false", "workers=1")[0] == 0
    BARS[:"2019-04-22"].to_parquet("table.parquet")
    assert predict("run", trust=["my_warehouse"], now=evening("2019-04-22")).logged
    with pytest.raises(UserError, match="the bar of 2019-04-23 is due"):
        predict("run", trust=["my_warehouse"], now=evening("2019-04-23"))
