"""The README and the manual work as they are written, and the reference follows its sources."""

import json
import re
import runpy
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from arch.data import sp500

from nextbell import __version__, load
from nextbell.core.own_code import find_own_code
from nextbell.data.datasets.simulation import simulate
from nextbell.experiment.config.compose import compose, conf_dir, settle
from nextbell.experiment.config.datasets import load_universe

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
# These are run by scripts/manual/tutorial.py, tests/api/test_notebook.py and tests/test_study.py.
RUN_ELSEWHERE = [DOCS / "tutorial.md", DOCS / "python.md", DOCS / "study.md"]
NAMED_FILE = re.compile(r"(?:# @package \S+\n)?# (\S+\.(?:py|yaml))\n")
COMMAND = re.compile(r"(?m)(?:^|&& )(?:nextbell|python|pip|pytest|mkdocs|wandb|sh|bash) ")
SMALL = ["budget=smoke", "split.refit_every=null", "workers=1", "report=false"]
PRICES = simulate(pd.bdate_range("2012-01-02", periods=1000), 0)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page, language):
    """The arguments of each call of nextbell, by either of its names."""
    text = "\n".join(blocks(page, language)).replace("\\\n", " ")
    calls = re.findall(r"(?m)(?:^|&& )(nextbell .*|python train\.py.*)", text)
    spelt = (call.replace("python train.py", "nextbell train") for call in calls)
    return [shlex.split(call, comments=True)[1:] for call in spelt]


def made_small(arguments):
    """A command at the smallest budget, and on three years if it reads the default prices."""
    if arguments[0] not in ("train", "audit"):
        return arguments
    names_data = re.search(r"dataset|experiment=(?!minimal)", " ".join(arguments))
    return [*arguments, *SMALL, *([] if names_data else ["dataset.start=2016-01-01"])]


def save_files(page):
    """Write each block that starts with a comment that is a file's name."""
    for code in blocks(page, "(?:python|yaml)"):
        if named := NAMED_FILE.match(code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, "utf-8")


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """A folder with prices and the examples. What is imported from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    PRICES.assign(signal=np.sin(np.arange(len(PRICES)))).to_csv("prices.csv")
    months = pd.date_range("2010-01-01", "2015-12-01", freq="MS", name="date")
    pd.Series(100 + np.arange(len(months)) ** 1.1, months, name="CPI").to_csv("cpi.csv")
    pd.Series(0.6, PRICES.index[-200:].rename("date"), name="probability").to_csv("forecasts.csv")
    stocks = {name: simulate(PRICES.index[-300:], i) for i, name in enumerate("ABCDEFGHIJKL")}
    pd.concat(stocks, names=["ticker"]).to_csv("stocks.csv")
    tickers = pd.DataFrame({"ticker": list(stocks)})
    tickers.assign(start="2012-01-02", end=None).to_csv("members.csv", index=False)
    tickers.assign(start="2012-01-02", sector=["Banks", "Oil"] * 6).to_csv(
        "sectors.csv", index=False
    )
    reports = tickers.merge(pd.Series(PRICES.index[::63], name="announced"), how="cross")
    reports.assign(roe=np.sin(reports.index)).to_csv("reports.csv", index=False)
    Path("holdings.csv").write_text("ticker,shares\nA,100\nCASH,50000\n", "utf-8")
    shutil.copytree(ROOT / "examples", "examples")
    yield tmp_path
    for file in tmp_path.rglob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def script(monkeypatch):
    """Imports one of the scripts that make the manual."""
    pytest.importorskip("mkdocstrings", reason="needs the extra docs")
    monkeypatch.syspath_prepend(ROOT / "scripts" / "manual")
    return import_module


@each([p for p in PAGES if p not in RUN_ELSEWHERE and blocks(p, "(?:sh|python)")])
def test_runnable_blocks_run(page, nextbell, readers_folder, monkeypatch):
    save_files(page)
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        assert program == "nextbell", f"No test can run this, so it belongs in a text block: {line}"
        status, _, err = nextbell(*made_small(arguments))
        assert status == 0, (arguments, err)
    for code in blocks(page, "python"):
        if not NAMED_FILE.match(code):
            Path("block.py").write_text(code, "utf-8")
            runpy.run_path("block.py")


@each(PAGES)
def test_a_command_that_is_not_run_says_what_it_needs(page):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    not_run = [code for language, code in fenced if language not in ("sh", "python", "output")]
    assert [code for code in not_run if COMMAND.search(code) and "# needs " not in code] == []


FIRST_OF_SEVERAL = r"=(?:glob\(\[|choice\(|interval\()?([\w.-]+),.*"


@each([page for page in PAGES if commands(page, "text")])
def test_commands_that_need_data_or_a_cluster_compose(page):
    for command, *arguments in commands(page, "text"):
        if command in ("train", "audit") and "--config-dir" not in arguments:
            given = (argument for argument in arguments if "=" in argument)
            first = [re.sub(FIRST_OF_SEVERAL, r"=\1", override) for override in given]
            assert settle(compose(first))["model"], arguments


@each(PAGES)
def test_links_lead_to_files_of_the_repository(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@each(PAGES)
def test_anchors_lead_to_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text("utf-8")):
        linked = page.parent / (file or page.name)
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
        anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
        assert anchor in anchors, file


def test_the_guides_dataset_reads_its_ticker_from_a_database(readers_folder):
    save_files(DOCS / "extending.md")
    closes = PRICES["close"].rename_axis("date").reset_index()
    with closing(sqlite3.connect("prices.db")) as database:
        both = [closes.assign(ticker="ACME"), closes.assign(ticker="OTHER", close=1.0)]
        pd.concat(both).to_sql("prices", database, index=False)
    find_own_code(Path("myconf"))
    market = load_universe(settle(compose(["dataset=warehouse"], Path("myconf")))).market
    assert market.close.to_numpy() == pytest.approx(PRICES["close"][market.dates].to_numpy())
    assert len(market) > 950


def test_a_target_in_under_sixty_lines_is_tuned_reported_saved_and_predicted_from(
    nextbell, readers_folder
):
    example = Path("examples/own_target")
    files = [*example.rglob("*.py"), *example.rglob("*.yaml")]
    assert sum(len(file.read_text("utf-8").splitlines()) for file in files) < 60
    prices = sp500.load()["2015":]
    prices[:-5].to_csv("old.csv")
    prices.to_csv("new.csv")
    status, out, err = nextbell(
        *("train", "--config-dir", example, "target=deepest_fall", "hydra.run.dir=run"),
        *("dataset=csv", "dataset.path=old.csv", "dataset.calendar=XNYS", "denoiser=none"),
        *("features=returns", "feature_selector=none", "model=ridge", "tuner=grid"),
        "tuner.space={model.estimator.alpha:[3.0,300.0]}",
    )
    assert status == 0, err
    assert "the deepest fall within 10 bars" in out
    assert "the deepest fall within 10 bars" in Path("run/report.html").read_text("utf-8")
    tuned = json.loads(Path("run/bundle/bundle.json").read_text("utf-8"))["tuned"]
    assert tuned["model.estimator.alpha"] in (3.0, 300.0)  # Untuned, it is 10.

    result, close = load("run"), prices["Adj Close"]
    days = close.index.get_indexer(result.predictions["date"])
    falls = [max(0, 1 - close.iloc[day + 1 : day + 11].min() / close.iloc[day]) for day in days]
    assert result.predictions["y_true"].to_numpy() == pytest.approx(100 * np.array(falls), abs=1e-4)
    assert set(result.baselines) == {"training_mean", "last_fall", "volatility"}

    status, _, err = nextbell("predict", "run", "--prices", "new.csv")
    assert status == 2 and "--trust deepest_fall" in err
    predict = "predict", "run", "--prices", "new.csv", "--json", "--trust", "deepest_fall"
    status, out, err = nextbell(*predict)
    assert status == 0, err
    forecast = json.loads(out)
    # Ten sessions after 2018-12-31, of which New Year's Day is none.
    assert (forecast["date"], forecast["target_date"]) == ("2018-12-31", "2019-01-15")
    assert forecast["lower"] < forecast["y_pred"] < forecast["upper"]
    assert f"{forecast['y_pred']:.1f}%" in forecast["answer"]

    tested = result.predictions.iloc[-1]
    _, out, _ = nextbell(*predict, "--as-of", f"{tested['date']:%Y-%m-%d}")
    assert json.loads(out)["y_pred"] == pytest.approx(tested["y_pred"], abs=1e-5)


def test_the_list_of_options_is_current_and_has_every_file(script):
    index = (DOCS / "options.md").read_text("utf-8")
    assert index == script("options").index(), "Run scripts/manual/options.py."
    files = {file.relative_to(conf_dir()).as_posix() for file in conf_dir().glob("*/**/*.yaml")}
    listed = set(re.findall(r"\(\.\./conf/(\S+?)\)", index))
    assert listed == {file for file in files if not file.startswith("parts/")}
    assert [file for file in listed if not script("options").summary(conf_dir() / file)] == []


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    assert {ROOT / link for link in linked} == set(DOCS.rglob("*.md"))


def test_the_reference_gives_a_key_its_default_and_its_docstrings_meaning(script):
    options = script("options")
    gru, sliding = options.section("model", "gru"), options.section("split", "sliding")
    assert "| `model.network.cell` = `gru` |" in gru  # From its own file,
    assert "| `model.network.units` = `64` |" in gru  # from lstm.yaml at the full budget,
    assert "| `model.trainer.batch_size` = `auto` |" in gru  # and from parts/trainer.yaml.
    assert "| `split.train_bars` = `1260` | Train on this many latest bars" in sliding
    assert "| `+features.ta40.bands` = `20` |" in options.section("features", "ta40")


def test_the_reference_has_a_section_for_an_option_with_keys_and_no_class(script):
    assert "exclude: null" in script("options").section("portfolio", "simple")


def test_the_site_leads_a_link_out_of_docs_to_the_option_or_the_file(script):
    repository = script("repository")
    text = "[a](../../conf/model/gru.yaml) [b](../../train.py) [c](../data.md#limits) [d](../../no)"
    assert repository.relinked(text, "docs/papers/README.md").split() == [
        "[a](../reference/model.md#gru)",
        "[b](../repository/train.py.md)",
        "[c](../data.md#limits)",
        "[d](../repository/no.md)",
    ]
    # The missing file gets no page, so its link fails the build.
    assert list(repository.linked(text, "docs/papers/README.md")) == ["train.py"]


def test_the_configuration_page_explains_every_top_level_key():
    keys = set(yaml.safe_load((conf_dir() / "config.yaml").read_text("utf-8"))) - {"defaults"}
    page = (DOCS / "config.md").read_text("utf-8")
    assert [key for key in sorted(keys) if not re.search(rf"`{key}[`.]", page)] == []


def test_the_overrides_in_the_configuration_pages_tables_compose():
    cells = re.findall(
        r"(?m)^\| [A-Z[].* \| `([^-].*)` \|$", (DOCS / "config.md").read_text("utf-8")
    )
    assert len(cells) >= 10
    for cell in cells:
        assert settle(compose(shlex.split(cell)))["model"], cell


def test_the_citation_names_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == __version__
