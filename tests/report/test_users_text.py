from dataclasses import replace
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text

from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.runs.comparison.leaderboard import standings
from nextbell.runs.comparison.paper_table import TableOptions
from nextbell.runs.report.latex import escape
from nextbell.runs.report.run_page import write_run_page
from nextbell.runs.report.sweep_page import write_sweep
from nextbell.runs.store.records import Unfinished

NAME = r"=S&P_500 <script>$5 #1 {50%} \stop ^GSPC 上证 ../é"
VALUES = ["@SUM(A1)", "+1+1", "-1+1", "[a]*", "*a|b", "-0.5"]


@pytest.fixture(scope="module")
def written(setup_of, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    run = replace(evaluate(setup_of("target=price")), dataset=NAME, warnings=(NAME,))
    runs = [
        replace(run, origin=Origin(v, v, overrides={"dataset.sheet": v}, config={NAME: v}))
        for v in VALUES
    ]
    failed = Unfinished("job", {"path": NAME}, "failed", NAME)
    write_sweep(standings(runs), [failed], folder, TableOptions(caption=NAME))
    write_run_page(runs[0], folder / "run.html")
    return folder


@pytest.mark.parametrize("name", ["report.html", "run.html"])
def test_names_stay_text_in_html(written, name):
    page = (written / name).read_text(encoding="utf-8")
    assert "<script" not in page and NAME in unescape(page)


def test_no_cell_is_a_formula_and_numbers_stay_numbers(written):
    table = pd.read_csv(written / "leaderboard.csv", dtype=str)
    assert set(table["dataset"]) == {f"'{NAME}"}
    inert = {"'@SUM(A1)", "'+1+1", "'-1+1", "[a]*", "*a|b", "-0.5"}
    assert set(table["dataset.sheet"]) == inert
    paper = pd.read_csv(written / "table.csv", dtype=str)
    assert inert < set(paper["model"]) and f"'{NAME}, 1 bar" in paper


def test_names_stay_text_in_markdown(written):
    page = MarkdownIt().enable("table").render((written / "table.md").read_text(encoding="utf-8"))
    assert "<script" not in page and f">{NAME}</th>" in unescape(page)
    assert all(f">{value}<" in unescape(page) for value in VALUES)


def test_a_name_does_not_steer_where_figures_land(written):
    assert {file.parent for file in written.rglob("*.pdf")} == {written / "figures"}


@pytest.mark.parametrize("text", ["S&P_500 5% $1 #2 {x}", r"\stop", "Nestlé ± 1", "a--b"])
def test_escaped_text_reads_back_the_same(text):
    assert escape(text).isascii()
    assert LatexNodes2Text().latex_to_text(escape(text)) == text


def test_a_character_that_the_fonts_lack_appears_as_its_code():
    assert "4E0A" in escape("上") and "0416" in escape("Ж")


@pytest.mark.parametrize("name", ["leaderboard.tex", "table.tex"])
def test_tables_with_any_names_compile_and_fit_the_page(written, pdflatex, name):
    pdflatex((written / name).read_text())


def test_every_character_compiles(pdflatex):
    pdflatex("\n\n".join(escape(f"a{chr(code)}b") for code in range(0x2300)))
