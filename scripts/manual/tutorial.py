"""Runs the tutorial in a Jupyter kernel, and writes what it printed into its page and its notebook.

docs/tutorial.md is the source. Each `sh` and `python` block of it becomes a cell. With --check
nothing is written, and the exit status is 1 if either file is out of date.
"""

import argparse
import base64
import difflib
import os
import re
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE, NOTEBOOK, FIGURE = DOCS / "tutorial.md", DOCS / "tutorial.ipynb", "images/tutorial.png"
# A block of code, with the output and the figure that an earlier run put after it.
CELL = re.compile(
    rf"(?ms)^```(sh|python)\n(.*?)\n```\n(?:\n```output\n.*?^```\n)?(?:\n!\[[^\n]*{FIGURE}\)\n)?"
)
# What a terminal does not keep: a progress bar, during which the cursor is hidden, and codes.
PASSING = re.compile(r"(?s)\x1b\[\?25l.*?\x1b\[\?25h|\x1b\[[\d;]*[A-Za-z]|\r")
# What is printed around a verdict or a forecast. The page has it once, and the notebook each time.
REPEATED = re.compile(
    r"(?ms)^Chain: .*?\n\n.*?\n(?=\n)|^After costs, .*^Saved in [^\n]*\n|^In its test: .*?\n(?=\n)"
)
COLUMNS = 110
TERMINAL = {"COLUMNS": str(COLUMNS), "LINES": "50"}


def notebook_of(page: str) -> NotebookNode:
    """The page as a notebook without outputs. A command runs in the shell, after a `!`."""
    parts, cells = CELL.split(page), []
    for text, language, code in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        source = re.sub(r"(?m)^", "!", code) if language == "sh" else code
        cells += [new_markdown_cell(text.strip()), new_code_cell(source)]
    cells = [cell for cell in [*cells, new_markdown_cell(parts[-1].strip())] if cell.source]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def execute(notebook: NotebookNode) -> None:
    """Run the cells in an empty folder and with an empty cache, and tidy their outputs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        own = {"NEXTBELL_CACHE": str(folder / "cache"), "NEXTBELL_DATA": str(folder / "data")}
        client = NotebookClient(notebook, timeout=900, record_timing=False)
        client.execute(cwd=folder, env=os.environ | TERMINAL | own)
    del notebook.metadata["language_info"]
    for cell in _code_cells(notebook):
        text = "".join(output.get("text", "") for output in cell.outputs)
        text = PASSING.sub("", text).replace(f"{folder}{os.sep}", "")
        text = "\n".join(textwrap.fill(line, COLUMNS) for line in text.splitlines()).strip("\n")
        shown = [output for output in cell.outputs if "data" in output]
        cell.outputs = [new_output("stream", text=f"{text}\n"), *shown] if text else shown


def with_outputs(page: str, notebook: NotebookNode) -> str:
    """The page with each cell's output after its block."""
    cells = enumerate(_code_cells(notebook))

    def block(code: re.Match[str]) -> str:
        text = f"```{code[1]}\n{code[2]}\n```\n"
        number, cell = next(cells)
        for output in cell.outputs:
            if "text" in output:
                printed = REPEATED.sub("[...]\n", output.text) if number else output.text
                text += f"\n```output\n{printed}```\n"
            elif "image/png" in output.data:
                text += f"\n![The figure that this code draws]({FIGURE})\n"
        return text

    return CELL.sub(block, page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    check, page = parser.parse_args().check, PAGE.read_text("utf-8")
    notebook = notebook_of(page)
    execute(notebook)
    if check:
        return _check(page, notebook)
    PAGE.write_text(with_outputs(page, notebook), "utf-8")
    nbformat.write(notebook, NOTEBOOK)
    data = [output.get("data", {}) for cell in _code_cells(notebook) for output in cell.outputs]
    (image,) = [shown["image/png"] for shown in data if "image/png" in shown]
    (DOCS / FIGURE).write_bytes(base64.b64decode(image))
    return 0


def _check(page: str, notebook: NotebookNode) -> int:
    fresh, kept = with_outputs(page, notebook), nbformat.read(NOTEBOOK, as_version=4)
    sources = [[cell.source for cell in each.cells] for each in (notebook, kept)]
    if fresh == page and sources[0] == sources[1]:
        return 0
    lines = page.splitlines(keepends=True), fresh.splitlines(keepends=True)
    sys.stdout.writelines(difflib.unified_diff(*lines, "the page", "this run"))
    print("The tutorial is out of date. Run scripts/manual/tutorial.py, and read its text again.")
    return 1


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


if __name__ == "__main__":
    sys.exit(main())
