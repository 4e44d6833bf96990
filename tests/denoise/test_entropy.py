import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nextbell.denoise import reference
from nextbell.numerics.kernels.entropy import sample_entropy


def test_entropy_equals_antropy():
    rng = np.random.default_rng(0)
    draws = [rng.normal(size=n) for n in (8, 30, 256, 1000, 5001)]
    for series in [*draws, draws[3].cumsum(), draws[3].round()[::2], np.ones(20)]:
        for order, tolerance in [(2, 0.2), (3, 0.5)]:
            expected = reference.sample_entropy(series, order, tolerance)
            assert_allclose(sample_entropy(series, order, tolerance), expected, rtol=1e-10)


def test_a_worked_example():
    # 0 starts three of the runs and 1 two: four pairs. Only (0, 1) comes twice.
    assert sample_entropy(np.array([0, 1, 0, 1, 2, 0, 3]), order=1) == pytest.approx(math.log(4))


def test_white_noise_has_its_closed_form():
    series = np.random.default_rng(0).normal(size=4000)
    assert sample_entropy(series) == pytest.approx(-math.log(math.erf(0.1)), abs=0.03)


def test_a_periodic_series_has_none():
    assert sample_entropy(np.tile([0, 1, 2], 20)) == 0


def test_a_constant_series_is_undefined():
    assert math.isnan(sample_entropy(np.zeros(50)))
