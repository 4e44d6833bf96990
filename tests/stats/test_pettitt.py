import numpy as np
import pytest
from pyhomogeneity import pettitt_test

from nextbell.numerics.stats.pettitt import all_changes, pettitt, rightward


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_pyhomogeneity_with_and_without_ties(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(10, 400)).cumsum().round(0 if seed % 2 else 8)
    expected, found = pettitt_test(values, sim=None), pettitt(values)
    assert found.at == expected.cp
    assert found.p_value == pytest.approx(min(expected.p, 1))


def test_a_constant_series_has_no_change():
    assert pettitt(np.ones(50)).p_value == 1


def test_the_procedure_moves_right_until_it_passes_the_origin():
    steps = np.repeat([0.0, 1, 2, 3], [200, 100, 50, 25])
    assert [change.at for change in rightward(steps, beyond=250, level=0.05)] == [200, 300]
    assert all_changes(steps, level=0.05) == [200, 300, 350]
