import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nextbell import Denoiser, UserError
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.experiment.config.instantiate import build

CLOSE = pd.Series(100 + np.random.default_rng(0).normal(size=100).cumsum())
DENOISERS = [name for name in options("denoiser") if name != "none" and "published" not in name]


def denoiser(name, *overrides):
    return build(settle(compose([f"denoiser={name}", "budget=smoke", *overrides])), "denoiser")


@pytest.mark.parametrize("name", DENOISERS)
def test_a_history_within_the_warm_up_gives_nan_and_cannot_be_learnt_from(name):
    fitted = denoiser(name).fit(CLOSE)
    for bars in (0, 1, fitted.warmup, fitted.warmup + 1):
        filtered = fitted.transform(CLOSE.iloc[:bars])
        assert filtered.notna().tolist() == [bar >= fitted.warmup for bar in range(bars)]
    if fitted.warmup and type(fitted).fit is not Denoiser.fit:
        with pytest.raises(UserError, match=f"needs {fitted.warmup + 1} bars"):
            denoiser(name).fit(CLOSE.iloc[: fitted.warmup])


@pytest.mark.parametrize("name", ["ceemdan", "vmd", "ssa"])
def test_a_decomposition_takes_the_noise_off_a_slow_wave(name):
    wave = 100 + 5 * np.sin(np.arange(256) / 10)
    noise = np.random.default_rng(0).normal(size=256)
    assert np.std(denoiser(name).filter((wave + noise)[None])[0] - wave) < 0.8 * noise.std()


@pytest.mark.parametrize("name", ["ceemdan", "vmd", "ssa"])
def test_each_bar_is_the_last_point_of_its_filtered_window(name):
    fitted = denoiser(name, "denoiser.drop=2", "denoiser.window=50").fit(CLOSE)
    expected = fitted.filter(CLOSE.to_numpy()[None, 30:80])[0, -1]
    assert_allclose(fitted.transform(CLOSE)[79], expected, rtol=1e-12)


@pytest.mark.parametrize("drop", [0, 5])
def test_dropping_nothing_or_the_trend_is_refused(drop):
    with pytest.raises(UserError, match="must be from 1 to 4"):
        denoiser("ssa", f"denoiser.drop={drop}").fit(CLOSE)
