from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from nextbell.decomposition.ssa import Ssa
from nextbell.features.components import Components


def test_columns_are_shares_of_the_close_that_add_up_to_its_move(setup_of):
    market = setup_of().universe.market
    table = Components(Ssa(window=64)).transform(market)
    assert table.iloc[:63].isna().all(axis=None)
    steps = table.iloc[63:].filter(like="_step")
    assert_allclose(steps.sum(axis=1), (market.close.diff() / market.close).iloc[63:], atol=1e-12)
    assert_allclose(table.iloc[63:].drop(columns=steps.columns).sum(axis=1), 0, atol=1e-12)


def test_levels_add_up_to_the_close(setup_of):
    market = setup_of().universe.market
    table = Components(Ssa(window=64), levels=True).transform(market)
    assert list(table) == ["remainder", "mode_4", "mode_3", "mode_2", "trend"]
    assert_allclose(table.iloc[63:].sum(axis=1), market.close.iloc[63:])


def test_a_history_shorter_than_the_window_gives_nan(setup_of):
    market = setup_of().universe.market
    table = Components(Ssa()).transform(replace(market, bars=market.bars.iloc[:3]))
    assert table.shape == (3, 10)
    assert np.isnan(table.to_numpy()).all()
