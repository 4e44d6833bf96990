import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import nextbell
from nextbell.data.datasets.simulation import simulate_universe
from nextbell.forecaster import reliance
from nextbell.models.passthrough import Passthrough

SIGNAL = "Ref(Delta($close, 1) / Ref($close, 1), {})"
PLANTED = f"{SIGNAL.format(1)} - 2 * {SIGNAL.format(2)} + {SIGNAL.format(3)}"


@pytest.fixture(scope="module")
def universe():
    dates = pd.bdate_range("2010-01-04", periods=400)
    plain = nextbell.Universe.of_bars(*simulate_universe(dates, 30, seed=1, coefficient=0.3))
    count = len(plain.tickers)

    def table(values):
        return pd.DataFrame(
            np.tile(values, (len(plain), 1)), plain.dates, plain.tickers, values.dtype
        )

    sectors = np.array(["a", "b", "c"], dtype=object)[np.arange(count) % 3]
    sizes = np.exp(np.random.default_rng(0).normal(size=count))
    return plain.with_attributes({"sector": table(sectors), "float_value": table(sizes)})


def neutral(*parts):
    return nextbell.Neutral(["sector", "Log($float_value)"], apply_to=parts)


def exposures(rows):
    sectors = pd.get_dummies(rows.pick(rows.universe.attribute("sector"))).to_numpy(float)
    return np.column_stack([sectors, np.log(rows.pick(rows.universe.attribute("float_value")))])


def run(universe, formulas, model=None, **stages):
    features = nextbell.Formulas(formulas)
    forecaster = nextbell.Forecaster(
        nextbell.Rank(), model or Passthrough(), features, window=1, **stages
    )
    return nextbell.run(universe, forecaster)


def test_neutral_values_are_a_days_residuals_where_they_are_known(universe):
    rows = nextbell.Rows.on(universe, np.array([100, 101]))
    given = np.random.default_rng(0).normal(size=(len(rows), 3))
    given[::4, 1] = np.nan
    neutral("features").apply(left := given.copy(), rows)
    for day, column in np.ndindex(2, 3):
        known = (rows.days == 100 + day) & np.isfinite(given[:, column])
        x, y = exposures(rows)[known], given[known, column]
        wanted = y - LinearRegression().fit(x, y).predict(x)
        np.testing.assert_allclose(left[known, column], wanted, atol=1e-6)
    assert np.isnan(left[::4, 1]).all()


@pytest.mark.parametrize("part", ["features", "scores"])
def test_tested_and_live_scores_have_no_exposure_once_neutral(part, universe):
    formula = f"Fill({PLANTED}, 0) + Log($float_value)"
    plain, result = (run(universe, formula, cross_section=one) for one in (None, neutral(part)))
    assert plain.scores.model["rank_ic"] < 0.1 < result.scores.model["rank_ic"]
    live = result.predict().sort_values("ticker")["y_pred"].to_numpy()
    rows = nextbell.Rows.on(universe, np.array([len(universe) - 1]))
    assert np.abs((live - live.mean()) @ exposures(rows)).max() < 1e-4
    to_size = [
        next(d.table for d in one.outcomes if d.title == "Exposure to styles").loc[
            "size", "exposure"
        ]
        for one in (plain, result)
    ]
    assert to_size[0] > 0.9 and abs(to_size[1]) < 0.1


def test_a_model_learns_nothing_of_what_is_taken_out_of_its_labels(universe):
    slopes = [
        run(
            universe, "Log($float_value)", LinearRegression(), cross_section=stage
        ).fitted.model_.estimator_.coef_[0]
        for stage in (None, neutral("labels"))
    ]
    assert abs(slopes[1]) < 1e-6 < abs(slopes[0])


def test_the_page_names_the_feature_that_the_model_relied_on(universe):
    others = {f"other {n}": f"Ref($volume, {n})" for n in range(2, 20)}
    result = run(universe, others | {"planted": PLANTED}, LinearRegression())
    rises = next(d.table["rise"] for d in result.stages if d.title == reliance.TITLE)
    assert rises.index[0] == "planted" and rises.iloc[0] > 3 * rises.iloc[1:].abs().max()


def test_a_formula_keeps_its_name_on_the_page_though_an_indicator_has_it_too(universe):
    result = run(universe, {"mom": PLANTED, "ROC5": "Ref($volume, 2)"})
    rises = next(d.table for d in result.stages if d.title == reliance.TITLE)
    assert set(rises.index) == {"mom", "ROC5"}


def test_a_feature_set_that_reads_the_panels_future_is_found_out(universe):
    class Against(nextbell.FeatureSet):
        def __init__(self, ahead=0):
            self.ahead = ahead

        def transform_panel(self, universe, since=0):
            moves = universe.table("close").diff().shift(-self.ahead).where(universe.members)
            excess = moves.sub(moves.mean(axis=1), axis=0)
            yield pd.DataFrame({"excess": excess.to_numpy()[universe.grid >= 0]})

    found = [
        nextbell.run(universe, nextbell.Forecaster(nextbell.Rank(), Passthrough(), stage)).lookahead
        for stage in (Against(0), Against(2))
    ]
    assert found == [(), ("found in against",)]
