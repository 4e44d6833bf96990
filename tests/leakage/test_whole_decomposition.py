import numpy as np
from numpy.testing import assert_array_equal
from sklearn.base import clone

from nextbell.core.cache import Cache
from nextbell.decomposition.ssa import Ssa
from nextbell.experiment.leakage.switches import WholeDecomposition, with_whole_decompositions
from nextbell.features.components import Components

FIRST, SECOND, UNSEEN = 100 + np.random.default_rng(0).normal(size=(3, 120)).cumsum(axis=1)
SSA = Ssa(window=40)


def test_a_window_gets_the_same_bars_of_its_own_whole_series(tmp_path):
    whole = clone(WholeDecomposition(SSA, [FIRST[:5], FIRST, SECOND]))
    windows = np.array([SECOND[10:50], FIRST[:40], UNSEEN[:40], FIRST[80:]])
    first, second = SSA.split(np.array([FIRST, SECOND]))
    alone = SSA.split(UNSEEN[None, :40])[0]
    expected = [second[:, 47:50], first[:, 37:40], alone[:, -3:], first[:, -3:]]
    for cache in (None, Cache(tmp_path)):
        assert_array_equal(whole.tails(windows, 3, cache), expected)
    assert np.isnan(whole.trailing(FIRST[:5], 1)).all()


def test_the_stages_that_were_given_stay_causal():
    features = {"components": Components(SSA), "left_out": None}
    peeking = with_whole_decompositions(features, [FIRST])
    assert peeking["components"].decomposition.decomposition is SSA
    assert features["components"].decomposition is SSA
