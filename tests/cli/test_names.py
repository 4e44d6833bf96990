import json
from pathlib import Path

import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config import overrides
from nextbell.experiment.config.compose import compose, settle

FILES = [
    "AAPL (1).csv", "S&P 500 Historical Data.csv", "SP_SPX, 1D.csv", "Börse.csv", "삼성전자.csv",
    "^GSPC.csv", "EURUSD=X.csv", "McDonald's.csv", "[2024] prices.csv", "50% #2;{b}.csv", "1e3",
]  # fmt: skip


def write_prices(name, seed=0):
    simulate(pd.bdate_range("2015-01-05", periods=500), seed).to_csv(name)


@pytest.mark.parametrize("name", FILES)
def test_a_file_name_arrives_as_it_was_typed(name, tmp_path):
    (tmp_path / name).touch()
    path = str(tmp_path / name)
    assert compose(["dataset=csv", f"dataset.path={path}"]).dataset.path == path


@pytest.mark.parametrize(
    "name", ["^GSPC", "EURUSD=X", "M&M.NS", "BRK-B", "TRUE", "NAN", "0700.HK", "000001", "1E3"]
)
def test_a_ticker_arrives_as_text(name):
    assert settle(compose(["dataset=yahoo", f"dataset.ticker={name}"]))["dataset"]["ticker"] == name


@pytest.mark.parametrize(
    ("override", "value"),
    [
        (r"+x.path=C:\Users\Jo Ann\prices (2).csv", r"C:\Users\Jo Ann\prices (2).csv"),
        (r"+x.path=\\server\share\a.csv", r"\\server\share\a.csv"),
        ("+x.path='a,b.csv'", "a,b.csv"),
        ("+x.path=null", None),
        ("+x.path=${seed}.csv", "0.csv"),
        ("+x.decimal=,", ","),
        ("+x.date_format=%b %d, %Y", "%b %d, %Y"),
        ("+x.tickers=[^GSPC, M&M.NS,TRUE]", ["^GSPC", "M&M.NS", "TRUE"]),
        ("+x.names=[Signal (1),Größe]", ["Signal (1)", "Größe"]),
        ("+x.sheet=Übersicht", "Übersicht"),
        ("+x.sizes=[1,2]", [1, 2]),
    ],
)
def test_other_values_keep_their_meaning(override, value):
    config = settle(compose([override.replace("+x.", "+scaler.about.")]))
    assert list(config["scaler"]["about"].values()) == [value]


def test_names_with_commas_and_brackets_can_be_swept(nextbell, cheap):
    names = ["SP_SPX, 1D.csv", "삼성전자 (1).csv"]
    for seed, name in enumerate(names):
        write_prices(name, seed)
    data = cheap("dataset=csv", f"dataset.path={','.join(names)}")
    status, _, err = nextbell("train", "-m", *data, "hydra.sweep.dir=Läufe (neu), 2")
    assert status == 0, err
    runs = [json.loads(f.read_text("utf-8")) for f in Path("Läufe (neu), 2").glob("*/run.json")]
    assert sorted(run["dataset"] for run in runs) == ["SP_SPX, 1D", "삼성전자 (1)"]


def test_two_files_without_a_sweep_get_the_advice_to_add_m(nextbell):
    status, _, err = nextbell("train", "dataset=csv", "dataset.path=a.csv,b.csv")
    assert status == 2 and "add -m" in err


def test_on_windows_a_jobs_folder_is_short_and_still_its_own(monkeypatch):
    monkeypatch.setattr(overrides.sys, "platform", "win32")
    long = [f"dataset.path=C:/{'very long/' * 30}{name}" for name in ("con", "CON", "a?.csv")]
    names = [overrides.job_folder([override]) for override in long]
    assert len({name.lower() for name in names}) == 3
    assert all(len(name) < 50 and not set(name) & set('<>:"/\\|?* ') for name in names)


@pytest.mark.parametrize("sign", ["", "+", "++"])
def test_a_formula_keeps_its_commas_with_or_without_hydras_plus(sign):
    formula = "Mean($close,5)/$close"
    config = compose(["features=formulas", f"{sign}features.formulas.expressions.gap={formula}"])
    assert config.features.formulas.expressions == {"gap": formula}
