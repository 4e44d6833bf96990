"""The side series that nextbell ships."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra.utils import instantiate

ROOT = Path(__file__).parents[2]


def entries(group):
    text = (ROOT / "conf" / "features" / f"{group}.yaml").read_text("utf-8")
    return yaml.safe_load(text)[group]["series"]


ENTRIES = entries("factors") | entries("cases")
FILES = {name: entry for name, entry in ENTRIES.items() if entry["_target_"].endswith("SideSeries")}


@pytest.fixture
def real(real_data):
    def real(name):
        """With its revisions, and never downloaded."""
        entry, source = ENTRIES[name], instantiate(ENTRIES[name], _convert_="all")
        if not any((real_data / entry.get(key, "?")).exists() for key in ("file", "older_file")):
            pytest.skip(f"needs $NEXTBELL_DATA/{entry['file']}")
        if name in FILES:
            source = replace(source, url=None, publisher=None)
        return source.load_with_revisions(real_data)

    return real


def test_factor_names_are_unique():
    names = [name for entry in ENTRIES.values() for name in entry["columns"]]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("name", FILES)
def test_each_file_says_if_it_is_revised_since_when_it_exists_and_how_it_is_had(name):
    assert {"revised", "published"} <= set(FILES[name])
    assert {"url", "publisher", "optional"} & set(FILES[name])


# Days from a period's end to its publisher's usual release.
USUAL_DELAYS = {
    "us_yield_10y": 3, "us_yield_3m": 3, "us_dollar": 7, "china_yuan": 7, "oil": 9, "us_styles": 62,
    "us_valuation": 155, "policy_uncertainty": 1, "geopolitical_risk": 7, "us_attention": 3,
    "china_cpi": 20, "china_ppi": 20, "china_pmi": 3, "china_money": 15,
}  # fmt: skip


@pytest.mark.parametrize(("name", "days"), USUAL_DELAYS.items())
def test_no_lag_is_shorter_than_its_publishers_delay(name, days):
    count, unit = FILES[name]["lag"].split()
    assert int(count) * {"days": 1, "months": 28}[unit] >= days


@pytest.mark.parametrize("name", entries("factors"))
def test_real_factors_cover_2011_to_2014_and_follow_what_they_describe(name, real):
    side = real(name).revised
    values = side.latest(pd.date_range("2011-02-01", "2014-12-31", tz="UTC"))
    # FRED-MD took up vacancies in 2015.
    assert values.drop(columns="vacancy_ratio_change", errors="ignore").notna().all(axis=None)
    assert (side.times > side.describes).all()


def test_real_payrolls_of_september_2008_are_as_first_reported(real):
    side, day = real("us_labour"), pd.DatetimeIndex(["2008-11-14"], tz="UTC")
    # The jobs report of 3 October 2008 gave a loss of 159,000, to 137,318,000.
    first = side.latest(day)["payroll_growth"][0]
    assert first == pytest.approx(-159 / 137_400, rel=0.002)
    assert side.revised.latest(day)["payroll_growth"][0] < 2.5 * first


def test_real_cases_are_zero_before_the_outbreak_and_known_the_day_after_a_report(real):
    days = pd.DatetimeIndex(["2005-01-01 10:00", "2020-09-18 10:00"], tz="UTC")
    assert real("india").latest(days)["daily_cases"].tolist() == [0, 97894]
