"""A mistaken override gets one message, never a traceback."""

import random

import pytest

from nextbell import UserError, train
from nextbell.core.config_tree import leaves
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.instantiate import build

pytestmark = pytest.mark.usefixtures("blank_figures")

VALUES = [
    "-1", "0", "0.5", "200000", "9" * 20, "1e300", "nan", "inf", "abc", "", "null", "true", "[]",
    "[1,2]", "[a]", "{a:1}", "9999-01-01", "2020-13-45", "${nope}", "${", "???", "[1,",
]  # fmt: skip


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset.rows=200000", "dataset.rows"),
        ("split.test_start=9999-01-01", "split.test_start=9999-01-01 is out of range"),
        (f"target.horizon={'9' * 20}", "target.horizon=99999999999999999999 is too large"),
        ("target.horizon=4000000000", "horizon"),
        ("lookahead=5", "lookahead=5 must be a list of switches"),
        ("~window", "window cannot be removed"),
        ("~denoiser", "Write denoiser=none"),
        ("model=[lstm,gru]", "a run has one model"),
        ("features=[1,2]", "must list the names of options"),
        ("workers=0", "workers=0 must be auto, or 1 or more"),
        ("bundle=maybe", "bundle=maybe must be true, false or auto"),
        ("calibration=5", "calibration describes no stage"),
        ("scaler.method=robust", "scaler.method=robust must be a table"),
        ("~model.estimator._target_", "cannot be removed"),
        ("prices.csv", "prices.csv is not an override"),
        ("seed=0,1", "add -m"),
    ],
)
def test_the_message_names_the_cause(override, message, nextbell, cheap, tmp_path):
    status, out, err = nextbell("train", *cheap(), override)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_random_mistakes_give_a_run_or_one_line(cheap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = cheap("split=holdout", "bundle=false", "workers=1")
    paths = [key.split(".") for key, _ in leaves(settle(compose(base)))]
    keys = sorted({".".join(path[:n]) for path in paths for n in range(1, len(path) + 1)})
    draw, refused = random.Random(0), 0
    for _ in range(40):
        key, value = draw.choice(keys), draw.choice(VALUES)
        override = draw.choices([f"{key}={value}", f"+{key}.x={value}", f"~{key}"], [6, 1, 1])[0]
        try:
            train(*base, override)
        except UserError as error:
            assert len(str(error).splitlines()) == 1, override
            refused += 1
    assert refused > 20


def test_a_missing_libomp_says_how_to_install_it(tmp_path, monkeypatch):
    (tmp_path / "booster.py").write_text(
        "raise OSError('dlopen(lib_lightgbm.dylib): Library not loaded: @rpath/libomp.dylib')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="brew install libomp"):
        build({"model": {"_target_": "booster.Classifier"}}, "model")
