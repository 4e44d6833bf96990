"""Law 3: a planted signal is found, nearly as well as it can be."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.build import build_setup
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.experiment.loop import walk
from nextbell.experiment.run import evaluate

ONCE = "split=holdout", "split.test_fraction=0.25", "budget=full"


def one_of_each(group, size_key):
    """Options that only change another's sizes belong to its family."""
    families = {}
    for name in sorted(options(group), key=len):
        node = compose([f"{group}={name}"])[group]
        families.setdefault(size_key(node, name), name)
    return sorted(families.values())


def family(node, name):
    if network := node.get("network"):
        return network._target_, network.get("cell")
    return node.get("estimator", node)._target_


# Two of these learn nothing from the training rows, and three need many stocks.
OTHERS = ("chronos", "passthrough", "cross_stock", "ranking_following", "ranking_replaying")
MODELS = [name for name in one_of_each("model", family) if name not in OTHERS]


def shortfall(setup, coefficient, lag):
    """Expected accuracy below that of the best rule, from the true chance of each rise."""
    forecasts = pd.concat(step.forecasts for step in walk(setup, setup.folds()))
    last = np.log(setup.universe.market.close).diff().shift(lag - 1).iloc[forecasts.index]
    up = ndtr(coefficient * last / 0.01)
    return np.maximum(up, 1 - up).mean() - np.where(forecasts["y_pred"], up, 1 - up).mean()


@pytest.mark.parametrize("model", MODELS)
def test_each_family_of_learner_finds_a_planted_signal(model, setup_of):
    planted = "dataset=planted", "dataset.rows=3000", f"model={model}", "window=3", *ONCE
    if model in ("har", "garch"):
        scores = evaluate(setup_of(*planted, "target=volatility", "dataset.clustering=0.5")).scores
        assert scores.comparisons["training_mean"] < 0.01
    else:
        assert shortfall(setup_of(*planted), coefficient=0.4, lag=2) < 0.04


@pytest.mark.parametrize("model", [[], ["model=cross_stock", "model.trainer.epochs=2", "window=2"]])
def test_a_planted_cross_sectional_signal_is_found(model, setup_of):
    data = "dataset=planted_universe", "dataset.stocks=60", "dataset.rows=1200", *model
    scores = evaluate(setup_of(*data, "target=rank", "cross_section=rank", *ONCE)).scores
    # The best possible IC is the planted coefficient, 0.1.
    assert scores.model["rank_ic"] > 0.07
    assert scores.skill


@pytest.mark.parametrize(("coefficient", "seed"), [(0.15, 0), (0, 0)])
def test_the_updated_ranking_finds_a_planted_one_in_bars_alone_and_no_other(coefficient, seed):
    data = f"dataset.coefficient={coefficient}", f"dataset.seed={seed}", "dataset.stocks=40"
    chain = "experiment=csi300_updated", "budget=smoke", "portfolio=simple", "window=10"
    span = "dataset.rows=750", "split.test_start=null", "split.update_every=60"
    config = settle(compose([*chain, "dataset=planted_universe", *data, *span]))
    result = evaluate(build_setup(config))
    assert result.scores.skill == bool(coefficient)
    assert result.scores.model["rank_ic"] == pytest.approx(0.7 * coefficient, abs=0.04)
    assert any("lacks" in text and "close_against_vwap" in text for text in result.findings)


def test_the_traded_ranking_finds_a_planted_one_in_bars_alone_and_earns_it():
    data = "dataset=planted_universe", "dataset.coefficient=0.5", "dataset.stocks=30"
    chain = "experiment=csi300_traded", "budget=smoke", "window=5"
    span = "dataset.rows=750", "split.test_start=null", "split.update_every=100"
    result = evaluate(build_setup(settle(compose([*chain, *data, *span]))))
    assert result.scores.model["rank_ic"] > 0.08
    excess = result.backtest["optimized"] - result.backtest["equal_weight"]
    assert excess.mean() > 2 * excess.sem()


@pytest.mark.parametrize("model", ["ridge", "lightgbm", "mlp", "lstm", "arima"])
def test_a_planted_signal_is_found_in_prices(model, setup_of):
    scores = evaluate(setup_of("dataset=planted", f"model={model}", "target=price", *ONCE)).scores
    assert scores.model["r2_oos"] > 0.10  # An AR coefficient of 0.4 explains 16% of the variance.
    assert scores.skill


@pytest.mark.parametrize(("coefficient", "lag"), [(0.4, 1), (-0.4, 1), (0.4, 10)])
def test_the_default_chain_keeps_a_plain_signal_in_closes(coefficient, lag, setup_of, tmp_path):
    bars = simulate(pd.bdate_range("2005-01-03", periods=4000), 0, coefficient=coefficient, lag=lag)
    bars["close"].to_csv(tmp_path / "closes.csv")
    default = "denoiser=eemd", "features=ta40", "feature_selector=cae", "model=plstm_tal"
    data = "dataset=csv", f"dataset.path={tmp_path}/closes.csv"
    setup = setup_of(*data, *default, "window=20", "denoiser.trials=10", *ONCE)
    assert shortfall(setup, coefficient, lag) < 0.04
