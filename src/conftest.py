"""What the examples in the docstrings find when `pytest` runs them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.simulation import simulate


@pytest.fixture(scope="session")
def simulated_stocks() -> pd.DataFrame:
    """A long table of 400 bars of 8 stocks, whose returns follow those of two bars before."""
    days = pd.bdate_range("2015-01-05", periods=400)
    bars = {f"S{seed}": simulate(days, seed, coefficient=0.4, lag=2) for seed in range(8)}
    return pd.concat(bars, names=["ticker", "date"]).reset_index()


@pytest.fixture(autouse=True)
def example_namespace(
    doctest_namespace: dict[str, Any],
    simulated_stocks: pd.DataFrame,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    """Each example runs in an empty folder, with one stock's `prices` and many `stocks`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    stocks = simulated_stocks.copy()
    prices = stocks[stocks["ticker"] == "S0"].drop(columns="ticker").set_index("date")
    doctest_namespace.update(nextbell=nextbell, np=np, pd=pd, prices=prices, stocks=stocks)
