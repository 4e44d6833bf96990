"""Data that is kept in the cache is the data that its files give."""

import os

import pandas as pd
import pytest

from nextbell.core import source_code
from nextbell.core.cache import Cache
from nextbell.core.findings import Code, with_code
from nextbell.core.fingerprint import fingerprint
from nextbell.data.datasets import cached, universes
from nextbell.data.datasets.own import UniverseFiles
from nextbell.data.datasets.simulation import simulate

DATES = pd.bdate_range("2020-01-06", periods=40, name="date")
BARS = {ticker: simulate(DATES, seed).round(2) for seed, ticker in enumerate(["AAA", "BBB"])}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a folder of prices through the cache, and counts in `reads` how often it is read."""
    monkeypatch.setattr(cached, "SMALL", 100)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stocks").mkdir()
    for ticker, bars in BARS.items():
        bars.to_csv(f"stocks/{ticker}.csv")
    (tmp_path / "members.csv").write_text("ticker,start,end\nAAA,2020-01-06,\nBBB,2020-01-07,\n")
    (tmp_path / "size.csv").write_text("ticker,date,size\nAAA,2020-01-06,5\nBBB,2020-01-06,6\n")
    read = universes.read_all_prices

    def counted(*arguments, **options):
        load.reads += 1
        return read(*arguments, **options)

    def load(kind=UniverseFiles, cache="cache", **keys):
        dataset = kind(path="stocks", attributes=["size.csv"], **keys)
        return cached.load(dataset, tmp_path, "close", Cache(cache))

    load.reads = 0
    monkeypatch.setattr(universes, "read_all_prices", counted)
    return load


def test_files_are_read_once_and_their_warnings_are_kept(load):
    first, again = load(), load()
    assert load.reads == 1
    assert fingerprint(again) == fingerprint(first)
    assert with_code(Code.SURVIVORSHIP, again.warnings)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (
            "stocks/BBB.csv",
            f"{BARS['BBB']['volume'].iloc[3]}",
            f"{BARS['BBB']['volume'].iloc[3] + 1}",
        ),
        ("members.csv", "01-07", "01-09"),
        ("size.csv", ",5", ",7"),
    ],
    ids=["prices", "members", "attributes"],
)
def test_an_edit_that_keeps_a_files_size_and_time_is_seen(load, tmp_path, file, old, new):
    before = load(members="members.csv")
    path = tmp_path / file
    state = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert path.stat().st_size == state.st_size
    assert fingerprint(load(members="members.csv")) != fingerprint(before)


def test_a_new_file_another_setting_and_other_code_are_seen(load, monkeypatch):
    load()
    BARS["AAA"].to_csv("stocks/CCC.csv")
    assert load().tickers == ["AAA", "BBB", "CCC"]
    assert len(load(end="2020-01-31")) == 20
    # The digest of a dataset's code goes by this list.
    code = source_code._closure(UniverseFiles.__module__, source_code._imported_by_own)
    assert {"nextbell.data.readers.prices.filled", "nextbell.data.calendars"} <= set(code)
    monkeypatch.setattr("nextbell.core.fingerprint.source_digest", lambda module: "edited")
    load()
    assert load.reads == 4


def test_a_bar_that_is_open_at_first_is_there_once_it_has_closed(load, monkeypatch):
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr("nextbell.data.calendars.is_trading", lambda *_: True)
        assert len(load()) == 39
    assert len(load()) == 40


def test_a_users_dataset_and_a_cache_that_cannot_be_written_keep_nothing(load):
    class Own(UniverseFiles):
        pass

    for keys in ({"kind": Own}, {"cache": "size.csv"}) * 2:
        assert len(load(**keys)) == 40
    assert load.reads == 4
