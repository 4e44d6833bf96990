import numpy as np
import pytest

import nextbell
from nextbell.targets.price import Price, Return

CLOSE = 11_000 + 100 * np.random.default_rng(0).normal(size=50).cumsum()
TABLE = {"last_close": CLOSE[:-1], "y_true": CLOSE[1:]}


@pytest.mark.parametrize(
    ("forecasts", "folds", "constant"),
    [
        (np.r_[10_900, 10_950, np.full(47, 11_234.0)], 1, True),
        (11_234 + 1e-4 * np.arange(49), 1, True),
        (1.0003 * CLOSE[:-1], 1, True),
        (11_000 + np.arange(49) // 25 * 300.0, 2, True),
        (np.r_[CLOSE[:20] + np.arange(20), np.full(29, 11_234.0)], 1, False),
        (CLOSE[:-1] + np.arange(49) / 10, 1, False),
        (CLOSE[:-1] + np.arange(49), 49, False),
    ],
)
def test_forecasts_are_constant_if_each_fit_gives_one_price_or_one_return(
    forecasts, folds, constant
):
    table = TABLE | {"y_pred": forecasts, "fold": np.arange(49) * folds // 49}
    assert ("all but constant" in Price().remark(table)) == constant


def test_small_returns_that_vary_are_not_constant():
    returns = np.random.default_rng(0).normal(0, 0.01, (2, 500))
    assert not Return().remark({"y_true": returns[0], "y_pred": 0.01 * returns[1]})


@pytest.mark.parametrize("lookahead", ["[]", "[scaler]"])
def test_a_runs_verdict_says_so_with_look_ahead_too(cheap, lookahead):
    dead = "target=price", "levels=true", "model.estimator.alpha=1e15", f"lookahead={lookahead}"
    assert "all but constant" in nextbell.train(*cheap(*dead), "bundle=false").scores.verdict
