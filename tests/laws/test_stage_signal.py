"""Law 6: a signal that can reach the model only through one stage is found, on every seed.

Each test fails when its stage gives noise.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from nextbell import Denoiser, Ranker, Universe
from nextbell.experiment.loop import step
from nextbell.features import text
from nextbell.features.columns import Columns
from nextbell.models.recurrent import CELLS, Encoder

from .test_real_skill import ONCE, one_of_each

SEEDS = range(3)
FOUND = 0.68  # The ROC-AUC that counts as finding a signal. Each allows about 0.8 or more.
NOISE = "noise"


def every(group):
    def kind(node, name):
        return node.get("_target_"), node.get("decomposition", {}).get("_target_")

    return [*(name for name in one_of_each(group, kind) if name != "none"), NOISE]


def with_columns(setup, **columns):
    market = setup.universe.market
    return replace(setup, universe=Universe.of(replace(market, bars=market.bars.assign(**columns))))


def rises(setup):
    close = setup.universe.market.close
    return (close.shift(-setup.forecaster.target.horizon) > close).to_numpy()


def found(setup):
    scores = step(setup, setup.folds()[0]).forecasts["probability"]
    scores = scores.iloc[: -setup.forecaster.target.horizon]
    return roc_auc_score(rises(setup)[scores.index], scores) > FOUND


class NoisyDenoiser(Denoiser):
    def transform(self, close):
        return pd.Series(np.random.default_rng(0).uniform(90, 110, len(close)), close.index)


@pytest.mark.parametrize("name", every("denoiser"))
def test_a_denoiser_carries_a_drift_that_turns_now_and_then(name, setup_of):
    smaller = {
        "dae": ["denoiser.trainer.max_steps=100"],
        "eemd": ["denoiser.trials=4", "denoiser.window=64"],
        "ceemdan": ["denoiser.trials=4", "denoiser.window=64"],
        **{other: ["denoiser.window=64"] for other in ("ssa", "vmd", "wavelet")},
    }
    chain = "features=none", "model=logistic", "model.flatten=true", "window=10", *ONCE
    if name != NOISE:
        chain = *chain, f"denoiser={name}", *smaller.get(name, [])
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        drift = np.repeat(np.tile([1, -1], 20), rng.integers(25, 75, 40))[:1000]
        close = 100 * np.exp(np.cumsum(0.01 * (drift + rng.normal(size=1000))))
        setup = setup_of(*chain, "dataset.rows=1000", f"seed={seed}")
        if name == NOISE:
            setup.forecaster.denoiser = NoisyDenoiser()
        assert found(with_columns(setup, close=close)) == (name != NOISE), seed


class NoisyRanker(Ranker):
    keep = 10

    def score(self, train, valid, task):
        return np.zeros(len(train.frame.names))

    def project(self, x):
        return np.random.default_rng(0).normal(size=(len(x), self.keep))


# The others rank by straight lines or by monotone ones, or read no labels.
FIND_SIZES = ("tabnet", "random_forest", NOISE)


@pytest.mark.parametrize(
    ("name", "telling"),
    [*((name, "sign") for name in every("feature_selector")), *((n, "size") for n in FIND_SIZES)],
)
def test_a_selector_carries_a_factor_among_indicators_and_slow_figures(name, telling, setup_of):
    """Monthly figures tell the dates apart, and so can learn overlapping labels by heart.

    A factor whose size is telling has a random sign, so the label is U-shaped in it.
    """
    model = {"sign": "model=logistic", "size": "model=gbdt"}[telling]
    rows, chain = 1500, ("features=ta72", "target.horizon=10", model, "window=1", *ONCE)
    if name != NOISE:
        chain = *chain, f"feature_selector={name}"
    if name in ("hybrid", "random_forest"):
        chain = *chain, f"feature_selector.{'rounds' if name == 'hybrid' else 'trees'}=10"
    for seed in SEEDS:
        setup = setup_of(*chain, f"dataset.rows={rows}", f"dataset.seed={seed}", f"seed={seed}")
        selector = setup.forecaster.feature_selector = (
            setup.forecaster.feature_selector or NoisyRanker()
        )
        rng = np.random.default_rng(seed)
        causes = lfilter([1], [1, -0.5], rng.normal(size=(8, rows // 20)))
        monthly = rng.normal(size=(40, 8)) @ causes + rng.normal(size=(40, rows // 20))
        columns = {f"figure_{i}": values.repeat(20) for i, values in enumerate(monthly)}
        # A stage that reads no labels keeps only what several columns share.
        factor = 1.8 * rises(setup) + rng.normal(size=rows)
        if telling == "size":
            factor = (factor + 3) * rng.choice([-1, 1], rows)
        for i in range(1 if selector.supervised else 8):
            columns[f"factor_{i}"] = factor + 0.3 * rng.normal(size=rows)
        setup.forecaster.features["own"] = Columns(list(columns))
        assert found(with_columns(setup, **columns)) == (name != NOISE), seed


@pytest.mark.parametrize("cell", [*CELLS, NOISE])
def test_a_price_encoder_carries_a_signal_from_earlier_bars(cell, setup_of, monkeypatch):
    if cell == NOISE:
        monkeypatch.setattr(Encoder, "summary", lambda self, x: torch.randn(len(x), 16).to(x))
    mixer = "model=mixer", f"model.network.encoder={cell.replace(NOISE, 'gru')}", "window=3"
    sizes = "model.network.units=16", "model.network.depth=1", "model.trainer.epochs=3"
    data = "dataset=planted", "dataset.rows=1000", "dataset.coefficient=0.8"
    for seed in SEEDS:
        setup = setup_of(*mixer, *sizes, *data, *ONCE, f"dataset.seed={seed}", f"seed={seed}")
        assert found(setup) == (cell != NOISE), seed


@pytest.mark.parametrize("noise", [False, True])
def test_the_text_encoder_carries_a_hint_among_other_posts(
    noise, setup_of, encoder, tmp_path, monkeypatch
):
    def drawn(vectors, texts):
        return np.random.default_rng(0).normal(size=(len(texts), 8))

    if noise:
        monkeypatch.setattr(text.Text, "_vectors", drawn)
    hints = np.array([["Expect a sell-off", "Weak results"], ["Buyers line up", "A record profit"]])
    chatter = ["Meeting at noon", "Anyone watching this stock?", "New chief named"]
    for seed in SEEDS:
        data = "dataset.rows=1000", f"dataset.seed={seed}"
        plain, rng = setup_of(*data), np.random.default_rng(seed)
        hinted = rises(plain) == (rng.random(1000) < 0.9)
        texts = np.r_[hints[1 * hinted, rng.integers(2, size=1000)], rng.choice(chatter, 1000)]
        times = np.tile(plain.universe.closes - pd.Timedelta(minutes=1), 2)
        pd.DataFrame({"timestamp": times, "text": texts}).to_csv(tmp_path / f"{seed}.csv")
        posts = (
            f"features.text.posts.file={tmp_path}/{seed}.csv",
            f"features.text.encoder={encoder}",
        )
        setup = setup_of(*data, "features=[returns,text]", *posts, "model=logistic", *ONCE)
        assert found(setup) != noise, seed
