import numpy as np
import pandas as pd
import pytest

import nextbell as nb

CHAIN = ("denoiser=none", "features=returns", "feature_selector=none", "model=ridge", "window=5")


@pytest.mark.parametrize("target", ["target=rank", "target=direction"])
def test_score_gives_the_backtest_of_train_with_halts_delistings_and_odd_tickers(target, tmp_path):
    rng, dates = np.random.default_rng(0), pd.bdate_range("2020-01-01", periods=400, name="date")
    tickers = pd.Index(["=A", "-B", "@C", *"DEFGHIJ"], name="ticker")
    closes = np.exp(rng.normal(0, 0.02, (400, 10)).cumsum(axis=0))
    closes[rng.random(closes.shape) < 0.04] = closes[350:, 0] = np.nan
    prices = pd.DataFrame(closes, dates, tickers).stack().dropna().rename("close").reset_index()

    trained = nb.train(
        *CHAIN, target, "split=holdout", "bundle=false", "report=false", prices=prices
    )
    scored = nb.score(trained.save(tmp_path) / "predictions.csv", target, prices=prices)

    assert set(scored.predictions["ticker"]) == set(tickers)
    pd.testing.assert_frame_equal(scored.backtest, trained.backtest)
