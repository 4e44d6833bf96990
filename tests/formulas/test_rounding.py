"""Values that are equal but for rounding tie, in every step that orders them."""

import numpy as np
import pandas as pd
import pytest

from nextbell import Formulas, Universe
from nextbell.data.datasets.simulation import simulate
from nextbell.forecaster import feature_table
from nextbell.forecaster.cross_section import CrossSectionalRank, CrossSectionalZscore

DATES = pd.bdate_range("2010-01-04", periods=60)
TWO_BARS = "Corr($close, $volume, 2)"
ITS_SIGN = "Sign(Delta($close, 1) * Delta($volume, 1))"
ONE = f"Abs({TWO_BARS})"
# Each formula, and one of the same value in which nothing is rounded.
SAME = {
    TWO_BARS: ITS_SIGN,
    f"Rank({TWO_BARS}, 5)": f"Rank({ITS_SIGN}, 5)",
    f"IdxMax({TWO_BARS}, 5)": f"IdxMax({ITS_SIGN}, 5)",
    f"Sum({TWO_BARS}, 4)": f"Sum({ITS_SIGN}, 4)",
    f"Delta({TWO_BARS}, 1)": f"Delta({ITS_SIGN}, 1)",
    f"WMA({TWO_BARS}, 3)": f"3 * {ITS_SIGN} + 2 * Ref({ITS_SIGN}, 1) + Ref({ITS_SIGN}, 2)",
    f"{TWO_BARS} >= 1": f"{ITS_SIGN} > 0",
    f"Std({ONE}, 5) + Mad({ONE}, 5) + Skew({ONE}, 5) + Slope({ONE}, 5) + Log({ONE})": "0",
    f"Resi({ONE}, 5)": "0",
    "Mean(Log($volume), 60) - Mean(Log($volume), 250)": "0",
    "$close * 0.1 + $close * 0.7 + -$close * 0.8": "0",
    "GroupMean($close - GroupMean($close, $close > $open), $close > $open)": "0",
}


@pytest.fixture(scope="module")
def universe():
    return Universe.of_bars({f"S{seed}": simulate(DATES, seed) for seed in range(12)})


def computed(universe, text, **options):
    block = feature_table.block("f", Formulas([text], **options).transform_panel, universe)
    return block.values.reshape(len(DATES), -1)[8:]


@pytest.mark.parametrize("text", SAME)
def test_ranks_across_stocks_do_not_see_rounding(text, universe):
    exact = computed(universe, SAME[text]).round(5)
    wanted = pd.DataFrame(exact).rank(axis=1, pct=True)
    np.testing.assert_allclose(computed(universe, f"CSRank({text})"), wanted, rtol=1e-6)
    stage = CrossSectionalRank()
    ranked = stage.transform(computed(universe, text).T)
    np.testing.assert_array_equal(ranked, stage.transform(exact.T))


def test_without_a_tolerance_rounding_is_ranked(universe):
    ranks = pd.DataFrame(computed(universe, f"CSRank({TWO_BARS})", tolerance=0))
    assert ranks.nunique(axis=1).max() > 2


def test_a_cross_section_ties_the_rounding_of_any_feature_but_not_small_values():
    values = np.array(
        [
            [-0.02, -0.01, -1e-17, 0.0, 2e-16, 0.01, 0.02],
            [0.0, 0.1, 0.3, 0.1 + 0.2, 0.7 - 0.4, 0.4, 0.5],
            [1e-20, 2e-20, 3e-20, 4e-20, 5e-20, 6e-20, 1e18],
        ]
    ).T
    places = (CrossSectionalRank().transform(values) + 1) * 3.5 + 0.5
    tied = [1, 2, 4, 4, 4, 6, 7]
    np.testing.assert_allclose(places.T, [tied, tied, range(1, 8)])
    assert not CrossSectionalZscore().transform(values[2:5, 1:2]).any()
