"""Law 2: where nothing can be forecast, the verdict claims skill in at most 5% of runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from nextbell import Direction, Forecaster, Market, Returns, WalkForward
from nextbell.data.datasets.simulation import simulate, simulate_universe
from nextbell.data.rows import Rows
from nextbell.data.universe import Universe
from nextbell.experiment.conclusion import identify
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.evaluation.verdict import LEVEL, judge
from nextbell.experiment.loop import naive_forecasts, walk
from nextbell.experiment.run import evaluate
from nextbell.experiment.setup import Setup
from nextbell.features.alpha158 import Alpha158
from nextbell.forecaster.rows import divide
from nextbell.numerics.stats.comparison import diebold_mariano
from nextbell.runs.comparison.leaderboard import standings
from nextbell.targets.base import truth_of
from nextbell.targets.calibration import Calibrator
from nextbell.targets.tables import columns_of

# The baselines that no forecast can beat, without drift and with it. Beating the rest is real: a
# drift does favour the majority, and a constant variance favours a mean over persistence and HAR.
# A new target fails here until it is listed.
UNBEATABLE = {
    "direction": (["majority", "repeat_last_move", "reverse_last_move"], ["majority"]),
    "return_increase": (["below_median_return"], ["below_median_return"]),
    "trend": (["one_lag_and_volatility"], ["one_lag_and_volatility"]),
    "price": (["last_close", "drift"], ["drift"]),
    "return": (["no_change", "drift"], ["drift"]),
    "path": (["last_close", "drift"], ["drift"]),
    "volatility": (["training_mean"], ["training_mean"]),
    "change_point": (["constant_guess", "last_close"], ["constant_guess", "drift"]),
    "rank": (["no_skill"], ["no_skill"]),
}
MARKETS = {
    "walk": {},
    "drift": {"drift": 0.0004},
    "bounce": {"spread": 0.02},  # Each trade is 1% above or below the middle.
    "ticks": {"first_price": 0.5, "tick_size": 0.01},
}
ONE_MARKET = [name for name in options("target") if name != "rank"]
FEWEST_RUNS = 14  # One false claim among them fails. A true rate of 20% gives one 96 times in 100.


@cache
def target_of(*overrides):
    target = build(settle(compose([*overrides, "model=ridge"])), "target")
    return target.set_params(history=60) if "target=change_point" in overrides else target


@cache
def walks(runs, bars, **shape):
    """Every target is tried on the same markets, so they and their `inputs` are made once."""
    clock = Market.of(simulate(pd.bdate_range("2000-01-03", periods=bars), 0))
    return [
        Universe.of(replace(clock, bars=simulate(clock.dates, seed, **shape)))
        for seed in range(runs)
    ]


@cache
def market_factor_alone(count, seed):
    dates = pd.bdate_range("2000-01-03", periods=700)
    return Universe.of_bars(*simulate_universe(dates, count, seed, 0.0))


@cache
def stocks(kind, seed, count=12, days=700):
    """Random walks with a common drift and market factor. Every other one is of this `kind`."""
    rng, dates = np.random.default_rng(seed), pd.bdate_range("2000-01-03", periods=days)
    market, bars = simulate(dates, [seed, 0], drift=0.001).drop(columns="volume") / 100, {}
    for n in range(count):
        own = simulate(dates, [seed, n + 1], volatility=rng.uniform(0.008, 0.016))
        # A market that closes earlier sees the others' day on its next.
        factor = market.shift().bfill() if n % 2 and kind == "time zones" else market
        own[factor.columns] *= factor
        own["high"], own["low"] = (own[factor.columns].agg(end, axis=1) for end in ("max", "min"))
        if n % 2 and kind == "repeated closes":
            idle = np.r_[False, rng.random(days - 1) < 0.3]
            last = own["close"].mask(idle).ffill()
            own.loc[idle, factor.columns] = np.tile(last[idle], (4, 1)).T
        bars[f"S{n:02}"] = own
    return Universe.of_bars(bars)


def among_others(universe):
    """What shows that a close lags: how often it is repeated, and how the others have moved."""
    returns = np.log(universe.table("close")).diff()
    repeated, rows = (returns == 0).astype(float), Rows.on(universe)
    odd = np.arange(returns.shape[1]) % 2
    mean, of_even = (part.mean(axis=1) for part in (returns, returns.iloc[:, ::2]))
    tables = [
        repeated,
        repeated.rolling(60, min_periods=1).mean(),
        repeated.mul(mean, axis="index"),
        np.outer(mean, 1 - odd),
        np.outer(of_even, odd),
    ]
    return np.nan_to_num([np.asarray(table)[rows.days, rows.instruments] for table in tables]).T


def last_moves(market):
    level = np.log(market.close.ffill().to_numpy())
    moves = [np.nan_to_num(level - np.roll(level, bars)) for bars in (1, 2, 3, 5, 30)]
    shape = np.log(market.bars[["open", "high", "low"]]).sub(level, axis="index").fillna(0)
    return np.column_stack([np.ones(len(level)), *moves, shape])


def inputs(universe):
    own = Rows.on(universe).at(last_moves)
    if len(universe.markets) == 1:
        return own
    return np.column_stack([own, among_others(universe)])


@pytest.fixture(scope="module", autouse=True)
def forget_the_markets():
    yield
    for remembered in (walks, market_factor_alone, stocks):
        remembered.cache_clear()


def verdict(target, universe, test_days, step=1):
    """The scores of least squares on the last few moves and the last bar's shape, fitted once."""
    first, task = len(universe) - test_days, target.task
    days = np.arange(40, first)
    training = divide(Rows.on(universe.known_at(universe.issues[first]), days), target, 0.15, 0)
    y = training.labels[training.learn]
    y = np.eye(task.classes)[y[:, 0].astype(int), -task.outputs :] if task.classes else y
    x = universe.once("inputs", lambda: inputs(universe))
    outputs = x @ np.linalg.lstsq(x[training.learn], y)[0]
    outputs = outputs.clip(0.01, 0.99) if task.classes else outputs
    calibrator = target.calibrate(Calibrator(False), outputs[training.valid], training)
    rows = Rows.on(universe, np.arange(first, len(universe), step))
    known = identify(rows, target).join(truth_of(target, rows), how="inner")
    forecasts = target.forecast(outputs[rows.numbers], rows, calibrator).set_axis(rows.numbers)
    baselines = naive_forecasts(target, training, days, rows)
    baselines = {name: known.join(table) for name, table in baselines.items()}
    return judge(target, known.join(forecasts), baselines, intervals=False)


def claims(scores):
    """How often the verdict is skill, and how often each baseline is beaten."""
    scores = list(scores)
    allowed = int(LEVEL * len(scores))
    assert binom.sf(allowed, len(scores), 0.2) >= 0.95, "Too few runs to catch a rate of 20%."
    beaten = pd.DataFrame([one.comparisons for one in scores]) < LEVEL
    return np.mean([one.skill for one in scores]), beaten.mean()


@pytest.mark.parametrize("market", MARKETS)
@pytest.mark.parametrize("name", ONE_MARKET)
def test_noise_is_rarely_called_skill(name, market):
    unbeatable, target = UNBEATABLE[name], target_of(f"target={name}")
    runs, bars, step = (FEWEST_RUNS, 1000, 40) if name == "change_point" else (40, 2400, 1)
    universes = walks(runs, bars, **MARKETS[market])
    skill, beaten = claims(verdict(target, universe, 600, step) for universe in universes)
    assert skill <= LEVEL
    if market in ("walk", "drift"):
        # About 25 such counts are checked, so each may reach the 99.8th percentile of chance.
        assert beaten[unbeatable[market == "drift"]].max() <= binom.ppf(0.998, runs, LEVEL) / runs


@pytest.mark.parametrize("name", options("target"))
def test_stocks_that_share_only_a_market_factor_earn_no_verdict_of_skill(name):
    target = target_of(f"target={name}")
    runs, count, step = (FEWEST_RUNS, 4, 15) if name == "change_point" else (22, 10, 1)
    universes = (market_factor_alone(count, seed) for seed in range(runs))
    skill, beaten = claims(verdict(target, universe, 300, step) for universe in universes)
    assert set(UNBEATABLE[name][0]) <= set(beaten.index)
    assert skill <= 0.05


@pytest.mark.parametrize("kind", ["repeated closes", "time zones"])
@pytest.mark.parametrize("name", [*options("target"), "rank target.delay=0"])
def test_closes_that_lag_the_market_earn_no_verdict_of_skill(name, kind):
    target = target_of(*f"target={name}".split())
    count, step = (4, 15) if name == "change_point" else (12, 1)
    runs = 100 if name.startswith("rank") and kind == "repeated closes" else FEWEST_RUNS
    skill, _ = claims(verdict(target, stocks(kind, s, count), 300, step) for s in range(runs))
    assert skill <= LEVEL


@pytest.mark.parametrize("seed", range(2))
def test_a_whole_run_finds_no_skill_in_closes_that_are_often_repeated(seed):
    method = Forecaster(Direction(), LogisticRegression(), Alpha158(), window=1)
    universe, split = stocks("repeated closes", seed, 24, 900), WalkForward(refit_every=None)
    scores = evaluate(Setup(universe, method, split)).scores
    assert scores.model["accuracy"] > scores.baselines["repeat_last_move"]["accuracy"] + 0.02
    assert not scores.skill and "own_majority" in scores.baselines


def test_a_model_that_knows_a_bounce_better_than_the_linear_rule_has_no_skill():
    dates = pd.bdate_range("2000-01-03", periods=900)
    universe = Universe.of_bars({f"S{n}": simulate(dates, n, spread=0.02) for n in range(24)})
    trees = HistGradientBoostingRegressor(max_iter=40, max_features=0.2, random_state=0)
    method = Forecaster(target_of("target=return"), trees, Alpha158(), window=1)
    result = evaluate(Setup(universe, method, WalkForward(refit_every=None)))
    assert result.scores.model["rmse"] < min(
        one["rmse"] for one in result.scores.baselines.values()
    )
    assert not result.scores.skill and "bounce or lag" in result.scores.verdict
    assert not standings([result])[0].table["skill"].any()


def test_the_one_lag_baseline_knows_which_stocks_of_a_universe_bounce():
    dates, target = pd.bdate_range("2000-01-03", periods=1200), target_of("target=return")
    bars = {f"S{n}": simulate(dates, n, spread=0.04 * (n % 2)) for n in range(10)}
    universe, days = Universe.of_bars(bars), np.arange(40, 900)
    training = divide(Rows.on(universe.known_at(universe.issues[900]), days), target, 0.15, 0)
    rows = Rows.on(universe, np.arange(900, 1199))
    forecast = naive_forecasts(target, training, days, rows)["one_lag"]["y_pred"].to_numpy()
    outcome, bounces = rows.at(target.labels)[:, 0], rows.instruments % 2 == 1
    assert np.corrcoef(forecast[bounces], outcome[bounces])[0, 1] > 0.5
    assert forecast[~bounces].std() < 0.2 * outcome[~bounces].std()


def test_a_thirty_day_label_is_rarely_called_skill():
    target = target_of("target.horizon=30")
    skill, _ = claims(verdict(target, universe, 1000) for universe in walks(60, 4000))
    assert skill <= 0.05


@pytest.mark.parametrize("days", [570, 970])
def test_a_single_comparison_of_thirty_day_labels_holds_its_level(days):
    """Thousands of runs are needed to tell 8% from 5%, so this one is on plain arrays."""
    rng, train, test, beaten = np.random.default_rng(0), slice(40, 2500), slice(3000, -30), []
    for _ in range(2000):
        level = rng.normal(size=3030 + days).cumsum()
        x = np.column_stack([np.ones(len(level)), *(level - np.roll(level, k) for k in (1, 5, 30))])
        up = np.roll(level, -30) > level
        wrong = (x[test] @ np.linalg.lstsq(x[train], up[train])[0] > 0.5) != up[test]
        rules = up[train].mean() > 0.5, x[test, -1] > 0, x[test, -1] <= 0
        beaten.append(
            [diebold_mariano(1.0 * wrong, rule != up[test], 30) < LEVEL for rule in rules]
        )
    assert np.mean(beaten, axis=0).max() <= 0.08


def mean_auc(universes, horizon):
    """Of a logistic regression on five returns, with the default refits."""
    forecaster, areas = Forecaster(Direction(horizon), LogisticRegression(), Returns()), []
    for universe in universes:
        setup = Setup(universe, forecaster, WalkForward(test_fraction=0.6))
        forecasts = pd.concat([step.forecasts for step in walk(setup, setup.folds())])
        table = truth_of(forecaster.target, Rows.on(universe)).join(forecasts, how="inner")
        areas.append(forecaster.target.metrics(columns_of(table))["roc_auc"])
    return np.mean(areas)


@pytest.mark.parametrize("horizon", [1, 20])
def test_roc_auc_averages_a_half_on_noise_although_refits_are_pooled(horizon):
    assert mean_auc(walks(25, 1700), horizon) == pytest.approx(0.5, abs=0.02)


def test_roc_auc_still_shows_a_planted_signal():
    assert mean_auc(walks(1, 1700, coefficient=0.4, lag=2), horizon=1) > 0.55
