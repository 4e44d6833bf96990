import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nextbell
from nextbell.core.frame import Frame
from nextbell.data.datasets.simulation import another_future, simulate_universe
from nextbell.data.rows import Rows
from nextbell.experiment.evaluation.screening import screen

MOVE = "Ref(Delta($close, 1) / Ref($close, 1), {})"
PLANTED = f"{MOVE.format(1)} - 2 * {MOVE.format(2)} + {MOVE.format(3)}"
DATES = pd.bdate_range("2010-01-04", periods=500)


def prices(seed, coefficient=0.1):
    bars, _ = simulate_universe(DATES, 30, seed, coefficient)
    return pd.concat(bars, names=["ticker"]).reset_index()


def screened(frame, formulas, **options):
    table = ",".join(f'{name}: "{text}"' for name, text in formulas.items())
    overrides = "features=formulas", f"features.formulas.expressions={{{table}}}"
    return nextbell.factors(*overrides, prices=frame, **options)


def test_of_200_formulas_of_noise_and_a_planted_one_that_one_alone_is_named():
    # Volume is unrelated to returns. Its long windows are persistent and much alike.
    kinds = "Mean", "Std", "Max", "Slope", "Rank"
    noise = {f"{kind}{n}": f"{kind}($volume, {n})" for kind in kinds for n in range(3, 43)}
    results = [screened(prices(seed), noise | {"planted": PLANTED}) for seed in range(3)]
    assert [result.found for result in results] == [["planted"]] * 3
    assert sum((result.table["p_value"] < 0.05).sum() for result in results) > 20


def test_the_figures_are_those_of_pandas_on_the_dates_before_the_test():
    frame = prices(0)
    frame["own"] = np.random.default_rng(0).normal(size=len(frame))
    frame.loc[::7, "own"] = np.nan
    result = screened(frame, {"own": "$own", "twice": "-2 * $own"}, horizons=[5])
    row = result.table.set_index("factor").loc["own"]

    wide = frame.pivot(index="date", columns="ticker").loc[: DATES[374]]
    outcome = wide["close"].shift(-6) / wide["close"].shift(-1) - 1
    pairs = pd.DataFrame({"x": wide["own"].stack(), "y": outcome.stack()}).dropna()
    pairs = pairs[pairs.index.get_level_values("date") > DATES[0]]
    by_date = pairs.groupby("date")
    rank_ic = by_date.corr("spearman")["y"][:, "x"]
    assert row["ic"] == pytest.approx(by_date.corr()["y"][:, "x"].mean(), abs=1e-6)
    assert row["rank_ic"] == pytest.approx(rank_ic.mean(), abs=1e-9)
    assert row["rank_ic_2011"] == pytest.approx(rank_ic["2011"].mean(), abs=1e-9)
    fifth = by_date["x"].transform(lambda x: pd.qcut(x, 5, labels=False))
    excess = pairs["y"] - by_date["y"].transform("mean")
    means = excess.groupby([fifth, "date"]).mean().groupby(level=0).mean()
    np.testing.assert_allclose(row.filter(like="return_q").to_numpy(float), means, atol=1e-12)
    assert row["coverage"] == pytest.approx(6 / 7, abs=0.01)
    assert row["turnover"] == pytest.approx(0.83, abs=0.03)
    assert (row["most_like"], round(row["likeness"], 6)) == ("twice", -1)


def test_the_test_span_is_not_spent_unless_that_is_asked_for():
    universe = nextbell.Universe.of_bars(*simulate_universe(DATES, 12, 0))
    frames = [
        pd.concat({k: m.bars for k, m in one.markets.items()}, names=["ticker"]).reset_index()
        for one in (universe, another_future(universe, universe.issues[374], 1))
    ]
    ours, theirs = (screened(frame, {"a": PLANTED}).table for frame in frames)
    pd.testing.assert_frame_equal(ours, theirs)
    whole = screened(frames[0], {"a": PLANTED}, with_test=True)
    assert "no test left" in whole.warnings[0] and not whole.table.equals(ours)


def test_one_instrument_is_screened_over_time_and_the_command_saves_its_page(nextbell, tmp_path):
    planted = "dataset=planted", "dataset.lag=2", "dataset.coefficient=0.3", "features=returns"
    status, out, _ = nextbell("factors", *planted, "--horizons", "1", "hydra.run.dir=f")
    table = pd.read_csv(tmp_path / "f" / "factors.csv")
    assert status == 0 and "tests: 'return_lag_0'" in out
    assert table["factor"][0] == "return_lag_0" and table["ic"][0] == pytest.approx(0.3, abs=0.06)
    assert "Rank IC by year" in (tmp_path / "f" / "report.html").read_text()


def test_a_rare_flags_spread_is_the_flagged_stocks_return_less_the_others():
    frame = prices(0)
    frame["flag"] = 1.0 * (np.random.default_rng(0).random(len(frame)) < 0.02)
    spread = screened(frame, {"flag": "$flag"}, horizons=[1]).table["spread"].item()
    wide = frame.pivot(index="date", columns="ticker").loc[: DATES[374]]
    outcome = (wide["close"].shift(-2) / wide["close"].shift(-1) - 1)[1:]
    flagged, others = (outcome.where(wide["flag"] == k).mean(axis=1) for k in (1, 0))
    assert spread == pytest.approx((flagged - others).mean(), abs=1e-12)


def p_values_on_a_random_walk(seed):
    """Of persistent factors, by name and horizon. Volatility clusters, and half the walks drift."""
    rng = np.random.default_rng(seed)
    volatility = 0.01 * np.exp(lfilter([0.1], [1, -0.97], rng.normal(size=len(DATES))))
    moves = volatility * rng.standard_t(5, len(DATES)) + 0.001 * (seed % 2)
    close = pd.Series(100 * np.exp(moves.cumsum()), DATES)
    factors = pd.DataFrame({"level": close, "against_year": close / close.rolling(250, 1).mean()})
    rows = Rows.on(nextbell.Universe.of(nextbell.Market.of(close.to_frame("close"))))

    def features(samples):
        return Frame(factors.to_numpy()[samples], ("f", "f"), tuple(factors))

    table = screen(rows, features, [1, 20], delay=1).table
    return table.set_index(["factor", "horizon"])["p_value"]


def test_on_one_instrument_a_persistent_factor_is_significant_only_by_chance():
    p_values = pd.concat(map(p_values_on_a_random_walk, range(150)), axis="columns")
    rejected = (p_values < 0.05).mean(axis="columns")
    assert 0 < rejected.max() <= 0.08


def test_a_level_is_not_credited_with_the_momentum_of_its_last_move():
    formulas = "features=formulas", "features.formulas.expressions=[close,returns]"
    assert nextbell.factors("dataset=planted", *formulas).found == ["returns"]


def test_the_page_says_which_return_was_used_and_keeps_the_formulas(tmp_path, blank_figures):
    result = screened(prices(0), {"rose": "$close > Ref($close, 1)"}, horizons=[1, 2, 5])
    page = (result.save(tmp_path / "screen") / "report.html").read_text()
    assert "the return over 1, 2 and 5 bars, which starts at the next close." in page
    assert "rose: $close &gt; Ref($close, 1)" in page
