"""Figures as PDF files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from nextbell.core.files import atomic
from nextbell.core.workers import free_workers, side_by_side
from nextbell.experiment.result import Result
from nextbell.runs.comparison.arms import distinct
from nextbell.runs.report.run_page import run_figures

LONGEST_NAME = 100


def write_figures(figures: Mapping[str, Figure], folder: Path) -> None:
    """Save figures, given by title, in `folder`: `ROC curve` becomes `roc-curve.pdf`."""
    names = distinct([_file_name(title) for title in figures], "-")
    paths = [folder / f"{name}.pdf" for name in names]
    pairs = list(zip(figures.values(), paths, strict=True))
    side_by_side(_save, pairs, free_workers(), "PDF files")


def write_run_figures(result: Result, folder: Path) -> None:
    """Save every figure of a run's page in `folder`, each as a PDF file named by its title."""
    write_figures(run_figures(result), folder)


def write_each_runs_figures(results: Sequence[Result], folder: Path) -> None:
    """Save every run's figures, each in a folder named by what tells it from the other runs."""
    typed = [{f"{k}-{v}" for k, v in result.origin.overrides.items()} for result in results]
    common = set.intersection(*typed) if typed else set()
    names = [_file_name("-".join(["run", *sorted(settings - common)])) for settings in typed]
    for name, result in zip(distinct(names, "-"), results, strict=True):
        write_run_figures(result, folder / name)


def _save(figure_and_path: tuple[Figure, Path]) -> None:
    figure, path = figure_and_path
    # Journals refuse matplotlib's default, Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}), atomic(path) as scratch:
        figure.savefig(scratch, metadata={"CreationDate": None})


def _file_name(title: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", title.lower())[:LONGEST_NAME].strip("-") or "figure"
