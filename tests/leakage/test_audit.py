from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter

from nextbell import Denoiser, Direction, FeatureSet, Model
from nextbell.experiment.leakage.audit import audit


def returns(close):
    return close.pct_change()


def rarely(close):
    """Tomorrow's return on one day in a hundred, and today's on the rest."""
    day = close.index.to_julian_date().astype(int)
    return returns(close).mask(day * 2654435761 % 2**32 % 100 == 0, returns(close).shift(-1))


def mondays(close):
    return close.where(close.index.day_of_week == 0)


# Each leak, and how many bars ahead it reads where that is fixed.
LEAKS = {
    "centred_mean": (lambda c: c.rolling(11, center=True).mean() / c, 5),
    "shift_by_minus_one": (lambda c: returns(c).shift(-1), 1),
    "three_bars_ahead": (lambda c: c.shift(-3) / c, 3),
    "one_row_in_a_hundred": (rarely, 1),
    "backward_fill": (lambda c: mondays(c).bfill() / c, None),
    "interpolation": (lambda c: mondays(c).interpolate() / c, None),
    "whole_series_z_score": (lambda c: (c - c.mean()) / c.std(), None),
    "whole_series_rank": (lambda c: returns(c).rank(pct=True), None),
    "whole_series_maximum": (lambda c: c / c.max(), None),
    "whole_series_clipping": (lambda c: returns(c).clip(upper=returns(c).quantile(0.9)), None),
    "month_mean": (lambda c: c.groupby(c.index.to_period("M")).transform("mean") / c, None),
    "two_sided_filter": (lambda c: savgol_filter(c, 9, 2) / c, None),
    "reversed_average": (lambda c: c[::-1].ewm(span=5).mean()[::-1] / c, None),
    "fourier": (lambda c: np.fft.irfft(np.fft.rfft(c)[:20], len(c)) / c, None),
}


class Column(FeatureSet):
    def __init__(self, compute):
        self.compute = compute

    def transform(self, market):
        close = market.close
        return pd.DataFrame({"honest": returns(close), "suspect": self.compute(close)})


def with_column(setup, compute):
    setup.forecaster.features["mine"] = Column(compute)
    return setup


@pytest.mark.parametrize("name", LEAKS)
def test_a_planted_leak_is_named_with_its_column_and_reach(name, setup_of):
    compute, reach = LEAKS[name]
    (leak,) = audit(with_column(setup_of(), compute)).leaks
    assert leak.stage == "features.mine"
    assert leak.text.startswith("suspect: ")
    assert reach is None or f"at least {reach} bar" in leak.text


def test_an_honest_stage_passes(setup_of):
    found = audit(with_column(setup_of(), lambda close: close.rolling(5).mean() / close))
    assert not found.leaks
    assert not found.notes
    assert {"split", "labels", "features.mine", "scaler", "model"} <= set(found.passed)


def test_a_running_total_is_a_note_and_no_leak(setup_of):
    found = audit(with_column(setup_of(), lambda close: returns(close).cumsum()))
    assert not found.leaks
    assert found.notes[0].endswith("the same first bar: suspect.")


@pytest.mark.parametrize(
    ("switch", "stage"),
    [
        ("denoiser", "denoiser"),
        ("scaler", "scaler"),
        ("feature_selector", "feature_selector"),
        ("label", "labels"),
        ("same_day", "labels"),
        ("shuffle", "split"),
        ("test_filter", "split"),
    ],
)
def test_a_switch_is_traced_to_its_stage(switch, stage, setup_of):
    setup = setup_of("denoiser=wavelet", "feature_selector=pca", f"lookahead=[{switch}]")
    assert audit(setup).leaks[0].stage == stage


def test_side_data_used_before_its_release_is_named(setup_of, real_data):
    setup = setup_of("features=[returns,factors]", "lookahead=[release_dates]")
    assert audit(setup).leaks[0].stage == "side data"


def test_a_denoiser_a_label_and_a_model_of_the_users_are_covered(setup_of):
    class Centred(Denoiser):
        def transform(self, close):
            return close.rolling(3, center=True, min_periods=1).mean()

    class Smoothed(Direction):
        def compared(self, market):
            return market.close.rolling(7, center=True, min_periods=1).mean()

    class Oracle(Model):
        def fit(self, train, valid, task):
            return self

        def predict(self, samples):
            # The next sample's history holds this one's outcome.
            closes = samples.histories("close", 1)[:, 0]
            return 0.5 + np.diff(np.log(closes), append=np.log(closes[-1]))

    setup = setup_of()
    stages = {"denoiser": Centred(), "target": Smoothed(), "model": Oracle()}
    found = [
        audit(replace(setup, forecaster=setup.forecaster.fresh().set_params(**{key: stage})))
        for key, stage in stages.items()
    ]
    assert [one.leaks[0].stage for one in found] == ["denoiser", "labels", "model"]


def test_the_command_exits_with_one_only_on_look_ahead(nextbell, cheap):
    status, out, _ = nextbell("audit", *cheap(), "--simulations", 1)
    assert status == 0
    assert "No look-ahead found" in out
    assert "random walk 1" in out
    status, out, _ = nextbell("audit", *cheap("lookahead=[scaler]"), "--simulations", 0)
    assert status == 1
    assert out.startswith("LOOK-AHEAD first in scaler")


class SmoothsItsTrainingSpan(Denoiser):
    """A centred mean on the bars that it was fitted on, and a trailing one on later bars."""

    def fit(self, close):
        self.noise_ = close - close.rolling(5, center=True, min_periods=1).mean()
        return self

    def transform(self, close):
        trailing = close - close.rolling(5, min_periods=1).mean()
        return close - self.noise_.reindex(close.index).fillna(trailing)


def test_look_ahead_within_the_training_rows_is_named(setup_of):
    setup = setup_of()
    setup.forecaster.denoiser = SmoothsItsTrainingSpan()
    leak = audit(setup).leaks[0]
    assert leak.stage == "denoiser"
    assert leak.text.startswith("within its training rows")
    assert leak.text.endswith("2 bars ahead")


def test_a_stage_that_ignores_the_market_is_not_among_those_that_passed(setup_of):
    setup = setup_of()
    smooth = setup.universe.market.close.rolling(11, center=True).mean()
    found = audit(with_column(setup, lambda close: smooth.reindex(close.index)))
    assert "features.mine" not in found.passed
    assert found.notes[0].startswith("Not checked for look-ahead: suspect (in mine)")


def test_first_rows_that_are_filled_in_backwards_are_a_leak(setup_of):
    leaky = with_column(setup_of(), lambda close: close.rolling(60).mean().bfill() / close)
    assert audit(leaky).leaks
