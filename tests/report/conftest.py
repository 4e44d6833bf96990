import shutil
import subprocess

import pytest


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles LaTeX in plain articles of one and of two columns, and fails if it does not fit."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def pdflatex(body):
        for options in ("10pt", "twocolumn,12pt"):
            preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}"
            paper = f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}\n"
            (tmp_path / "paper.tex").write_text(paper, encoding="utf-8")
            command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout
            assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout

    return pdflatex
