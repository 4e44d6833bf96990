import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextbell.core.errors import UserError
from nextbell.data.fred_md import FredMd
from nextbell.experiment.run import evaluate
from nextbell.features.side import SideFeatures

GROWTH = {"growth": {"column": "X", "transform": "pct_change"}}


@pytest.fixture
def load(tmp_path):
    def load(editions, columns=GROWTH, **options):
        with zipfile.ZipFile(tmp_path / "md.zip", "w") as archive:
            for name, text in editions.items():
                archive.writestr(name, text)
        return FredMd("md.zip", columns, **options).load_with_revisions(tmp_path)

    return load


def at(side, *stamps):
    return side.latest(pd.DatetimeIndex(stamps, tz="UTC")).iloc[:, 0].to_numpy()


def test_a_change_is_taken_within_the_edition_of_the_day_whatever_its_layout(load):
    side = load(
        {
            "old/2008-10.csv": "sasdate,Y\nTransform:,5\n08/01/2008,  100\n09/01/2008,  110\n",
            "2008-11.csv": "sasdate,X\nTransform:,5\n8/1/08,10\n9/1/08,12\n10/1/08,15\n,\n",
            "FRED-MD_2008m12.csv": "\ufeffsasdate,X\n8/1/2008,10\n9/1/2008,13\n10/1/2008,26\n",
            "__MACOSX/._2009-01.csv": "\0",
            "readme.txt": "",
        },
        aliases={"X": "Y"},
    )
    days = "2008-11-01 11:59", "2008-11-01 12:00", "2008-12-31", "2009-01-02"
    np.testing.assert_allclose(at(side, *days), [np.nan, 0.1, 0.25, 1])
    np.testing.assert_allclose(at(side.revised, *days), [np.nan, 0.3, 1, 1])
    assert list(side.describes.month) == [9, 10, 10]


def test_a_figure_that_is_only_repeated_grows_stale(load):
    text = "sasdate,X\n8/1/2008,1\n9/1/2008,2\n"
    side = load({f"2008-{month}.csv": text for month in (10, 11, 12)})
    np.testing.assert_array_equal(at(side, "2009-01-10", "2009-01-11"), [1, np.nan])


@pytest.mark.parametrize(
    ("editions", "message"),
    [
        ({"current.csv": "sasdate,X\n9/1/2008,1\n"}, "holds no edition"),
        ({"2008-10.csv": "sasdate,Z\n9/1/2008,1\n"}, "no edition has a column X.*'Z'"),
        ({"2008-10.csv": "sasdate,X\n9/1/2008,n.a.\n"}, "2008-10 is not a table of numbers"),
        ({"2008-10.csv": "<html>Sign in</html>"}, "needs a row for each month"),
        ({"2008-10.csv": "sasdate,X\n1/8/2008,1\n1/9/2008,2\n"}, "needs a row for each month"),
        ({"2008-10.csv": "sasdate,X\n9/1/2008,1\n9/1/2009,2\n"}, "later months, so it is misnamed"),
        ({"2008-10.csv": "sasdate,X\n9/1/2008,1\n"}, "too few months"),
    ],
)
def test_a_broken_archive_gets_a_message(load, editions, message):
    with pytest.raises(UserError, match=message):
        load(editions)


def test_changing_a_later_edition_moves_no_earlier_forecast(load, setup_of):
    def forecasts(changed_from):
        editions = {}
        for month in pd.period_range("2004-06", "2007-06", freq="M"):
            days = pd.date_range("2004-01-01", (month - 1).start_time, freq="MS", name="sasdate")
            rng = np.random.default_rng([month.ordinal, str(month) >= changed_from])
            figures = pd.Series(rng.uniform(90, 110, len(days)), days, name="X")
            editions[f"{month}.csv"] = figures.to_csv(date_format="%m/%d/%Y")
        setup = setup_of("split.refit_every=40")
        setup.forecaster.features["macro"] = SideFeatures({"macro": FredMd("md.zip", GROWTH)})
        setup = replace(setup, universe=setup.universe.with_side({"macro": load(editions)}))
        return evaluate(setup).predictions.set_index("date")["probability"]

    changed = forecasts("never") != forecasts("2007-01")
    assert changed.idxmax() == pd.Timestamp("2007-02-01")
