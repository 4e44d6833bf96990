import numpy as np
import pandas as pd
import pytest

from nextbell.data.readers.prices.read import read_prices
from nextbell.portfolio.market_data import real_opens


def real(opens, closes):
    return real_opens(np.asarray(opens)[:, None], np.asarray(closes)[:, None])[:, 0]


def index_with(night_shown, seed=0, rows=2000):
    """Opens that hold only a share of the night's move, and closes that hold all of it."""
    rng = np.random.default_rng(seed)
    night, day = rng.normal(0, 0.006, rows), rng.normal(0, 0.008, rows)
    closes = 100 * np.exp(np.cumsum(night + day))
    return closes / np.exp(day + (1 - night_shown) * night), closes


def test_a_funds_opens_are_real_once_there_is_a_past_to_show_it():
    trusted = np.array([real(*index_with(1, seed)) for seed in range(10)])
    assert not trusted[:, :60].any()
    assert trusted[:, 500:].mean() > 0.85


def test_opens_that_hold_part_of_the_night_are_not_real():
    assert np.mean([real(*index_with(0.6, seed)) for seed in range(10)]) < 0.005


def test_stale_opens_are_not_real_after_rounding_and_adjustment():
    _, closes = index_with(0)
    closes = closes.round(2)
    dividends = 1.01 ** (np.arange(len(closes)) // 63)
    adjusted = (0.1 * closes * dividends).round(2)
    assert not real(np.r_[100, closes[:-1]] * adjusted / closes, adjusted).any()


def test_whether_an_open_is_real_depends_on_nothing_after_it():
    opens, closes = index_with(0.9)
    whole = real(opens, closes)
    assert 0.05 < whole.mean() < 0.95
    for day in range(100, 2000, 50):
        assert real(opens[: day + 1], np.r_[closes[:day], 1.0])[day] == whole[day]


@pytest.mark.parametrize(
    ("name", "low", "high"), [("russell2000", 0, 0), ("ftse", 0, 0), ("xlk", 0.8, 1)]
)
def test_real_indices_are_filled_at_the_close_and_a_fund_at_the_open(real_data, name, low, high):
    bars = read_prices(real_data / "prices" / f"{name}.csv").bars
    assert low <= real(bars["open"], bars["close"])[bars.index >= "2005"].mean() <= high


def test_no_rounding_of_a_files_adjusted_close_makes_its_stale_opens_real():
    closes = index_with(0)[1].round(2)
    file = pd.DataFrame(
        {"Open": np.r_[100, closes[:-1]], "Close": closes, "Adj Close": (closes / 50).round(2)},
        pd.bdate_range("2010-01-04", periods=len(closes)),
    )
    bars = read_prices(file).bars
    assert not real(bars["open"], bars["close"]).any()
