import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.market import Market
from nextbell.features.columns import Columns

DAYS = pd.bdate_range("2024-01-01", periods=4)
MARKET = Market.of(pd.DataFrame({"close": [5.0, 6, 7, 8], "Signal": [1, np.nan, -2, 0]}, DAYS))


def test_a_column_is_seen_at_its_own_bar_or_after_its_lag():
    np.testing.assert_array_equal(Columns("Signal").transform(MARKET)["Signal"], [1, np.nan, -2, 0])
    late = Columns(["Signal"], lag=2)
    np.testing.assert_array_equal(late.transform(MARKET)["Signal"], [np.nan, np.nan, 1, np.nan])
    assert late.assumptions() == [
        "each value of the column 'Signal' was known by the close 2 bars after its row"
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (Columns(["singal"]), "Did you mean 'Signal'"),
        (Columns(["zzz"]), "Its own columns are 'Signal'"),
        (Columns([]), "needs the names"),
        (Columns(["Signal"], lag=-1), "would read the future"),
        (Columns(["Signal"], lag="1 day"), "not a number of bars"),
    ],
)
def test_a_mistaken_name_or_lag_gets_a_message_that_names_it(columns, message):
    with pytest.raises(UserError, match=message):
        columns.transform(MARKET)


def test_a_signal_in_the_price_file_scores_as_often_as_it_is_right(nextbell, cheap, tmp_path):
    random = np.random.default_rng(0)
    moves = random.normal(0, 0.01, 3001)
    right = random.permutation(3000) < 0.63 * 3000
    frame = pd.DataFrame(
        {
            "close": 100 * np.exp(moves.cumsum())[:-1],
            "signal": np.sign(moves[1:]) * np.where(right, 1, -1),
            "right": right,
        },
        pd.bdate_range("2005-01-03", periods=3000),
    )
    frame.drop(columns="right").to_csv(tmp_path / "mine.csv")
    chain = "features=columns", "features.columns.names=[signal]", "model=logistic"
    overrides = cheap("dataset=csv", "dataset.path=mine.csv", *chain, "hydra.run.dir=run")
    overrides = [*overrides, "bundle=false", "report=false"]
    status, _, errors = nextbell("train", *overrides)
    assert status == 0, errors
    forecasts = pd.read_csv(tmp_path / "run" / "predictions.csv", parse_dates=["date"])
    accuracy = (forecasts["y_pred"] == forecasts["y_true"]).mean()
    assert accuracy == pytest.approx(frame["right"][forecasts["date"]].mean(), abs=0.03)
    assert accuracy == pytest.approx(0.63, abs=0.03)
