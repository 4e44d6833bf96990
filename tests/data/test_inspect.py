import argparse
import json
import subprocess
import sys

import pytest

from nextbell.cli import arguments as flags
from nextbell.cli import inspect
from nextbell.core.errors import UserError


def run(*arguments):
    parser = argparse.ArgumentParser()
    flags.inspect(parser)
    return inspect.run(parser.parse_args([str(argument) for argument in arguments]))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.csv").write_text("Date,Close,Adj Close\n01/02/2024,10,5\n02/02/2024,11,5.5\n")
    return tmp_path / "a.csv"


def test_json_gives_the_plain_close(file, capsys):
    assert run(file, "--json", "--date-format", "%d/%m/%Y") == 0
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("rows", "first_date", "last_date")] == [
        2,
        "2024-02-01",
        "2024-02-02",
    ]
    assert (found["first_close"], found["last_close"]) == (10, 11)
    assert "close: column 'Close'." in found["findings"]


def test_text_shows_a_chosen_column(file, capsys):
    run(file, "--date-format", "%m/%d/%Y", "--columns", "close=Adj Close")
    assert "last close   5.5\n" in capsys.readouterr().out


def test_a_refusal_names_the_flag_beside_the_config_key(file):
    with pytest.raises(UserError, match=r"dataset\.date_format.*--date-format"):
        run(file)


def test_reading_prices_imports_no_heavy_library():
    modules = "nextbell.cli.inspect, nextbell.data.readers.prices.read"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "scipy", "yfinance"} & set(loaded)


def test_warnings_come_first_and_rows_before_the_start_cannot_block(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("Date,Close\n20240110,-1\n20240111,500\n20240112,5.01\n")
    run(tmp_path / "a.csv", "--start", "2024-01-11")
    assert capsys.readouterr().out.startswith("warnings\n  A change of unit on 2024-01-12")
