"""`model=cross_stock` knows each stock's sector."""

import numpy as np
import pandas as pd
import pytest

from nextbell.experiment.run import evaluate

from ..laws.test_no_lookahead import holds

STOCKS, DAYS = 60, 300


def sectors_that_lead(folder, seed):
    """Each stock follows its sector's last mean move. Midway the sectors are redrawn."""
    rng = np.random.default_rng(seed)
    dates, tickers = pd.bdate_range("2010-01-04", periods=DAYS), [f"S{i}" for i in range(STOCKS)]
    drawn = [rng.permutation(STOCKS) % 6 for _ in range(2)]
    own = 0.01 * rng.normal(size=(DAYS, STOCKS))
    returns = own + 0.01 * rng.normal(size=(DAYS, 1))
    for day in range(DAYS - 1):
        sectors = drawn[day >= DAYS // 2]
        returns[day + 1] += 1.5 * pd.Series(own[day]).groupby(sectors).transform("mean")
    closes = pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), dates.rename("date"), tickers)
    closes.mask(rng.random(closes.shape) < 0.01).to_csv(folder / "prices.csv")
    lists = [
        pd.DataFrame({"ticker": tickers, "date": date, "sector": np.array([*"ABCDEF"])[sectors]})
        for date, sectors in zip(dates[[0, DAYS // 2]], drawn, strict=True)
    ]
    pd.concat(lists).to_csv(folder / "sectors.csv", index=False)
    data = f"dataset.path={folder / 'prices.csv'}", f"dataset.attributes=[{folder / 'sectors.csv'}]"
    model = "model=cross_stock", "model.trainer.epochs=4", "model.trainer.lr=0.01", "window=1"
    inputs = "features.returns.lags=1", "cross_section=zscore"
    return (
        "dataset=universe",
        *data,
        *inputs,
        *model,
        "target=rank",
        "target.delay=0",
        "split=holdout",
        f"seed={seed}",
    )


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_a_signal_that_only_the_sectors_show(seed, setup_of, tmp_path):
    chain = sectors_that_lead(tmp_path, seed)
    knowing, blind = (
        evaluate(setup_of(*chain, f"model.network.group={group}")).scores.model["rank_ic"]
        for group in ("sector", "absent")
    )
    assert knowing > blind + 0.05 > 0.1


def test_later_sectors_move_no_earlier_forecast(setup_of, tmp_path):
    assert holds(setup_of(*sectors_that_lead(tmp_path, 0)))
