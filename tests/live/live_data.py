"""The prices that the live tests share."""

import numpy as np
import pandas as pd
import pytest

from nextbell.data.datasets.simulation import simulate

# The runs end on the Thursday before Good Friday, and the bars go on to the end of June.
END = "2019-04-18"
DAYS = pd.bdate_range("2017-06-01", "2019-06-28").drop(pd.to_datetime(["2019-04-19", "2019-05-27"]))
BARS = simulate(DAYS, seed=3, coefficient=0.4).rename_axis("date")
LATER = BARS[END:].index


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def evening(day):
    """17:30 in New York, when the manual's cron line runs."""
    return utc(f"{pd.Timestamp(day):%Y-%m-%d} 21:30")


def close_to(values):
    return {k: pytest.approx(v, rel=1e-6) if isinstance(v, float) else v for k, v in values.items()}


def after_split(bars, ratio=2):
    return (bars / ratio).assign(volume=bars["volume"] * ratio)


def write(bars, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    bars.to_csv(path)
    return path


def write_rate(folder, end):
    rate = pd.DataFrame({"rate": np.sin(np.arange(len(DAYS)))}, index=BARS.index)
    write(rate[:end], folder / "rate.csv")


def log_of(run):
    return pd.read_csv(run / "forecast_log.csv", parse_dates=["date"])
