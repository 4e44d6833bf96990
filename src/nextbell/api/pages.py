"""A run's page and figures. Importing this module imports matplotlib."""

import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from nextbell.core.errors import UserError
from nextbell.experiment.result import Result
from nextbell.runs.live.track_record import track_record
from nextbell.runs.report import canvas
from nextbell.runs.report.pdf import write_run_figures
from nextbell.runs.report.run_page import run_figures, write_run_page
from nextbell.runs.store import records
from nextbell.runs.store.folder import PAGE, reading, replacing

__all__ = ["choose_figure", "figures_of", "rebuild_page", "write_run_figures", "write_run_page"]

DEFAULT_FIGURE = "cumulative"


def figures_of(result: Result) -> dict[str, Figure]:
    """The figures of a run's page by title, each able to show itself in a notebook."""
    return {title: _inline(figure) for title, figure in run_figures(result).items()}


def _inline(figure: Figure) -> Figure:
    """`figure`, able to show itself. A notebook shows only pyplot's figures by itself."""

    def png() -> bytes:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png")
        return buffer.getvalue()

    figure._repr_png_ = png  # type: ignore[attr-defined]
    return figure


def choose_figure(figures: Mapping[str, Figure], words: str | None) -> Figure:
    """The first figure whose title holds `words`, with that title drawn above it."""
    titles = [title for title in figures if (words or DEFAULT_FIGURE).lower() in title.lower()]
    if words and not titles:
        raise UserError(f"No figure's title holds {words!r}. There are: {'; '.join(figures)}.")
    title = (titles or list(figures))[0]
    if not figures[title].get_suptitle():  # A warning of look-ahead stands there, and must stay.
        figures[title].suptitle(canvas.plain(title, 70), fontsize=canvas.FONT + 1)
    return figures[title]


def rebuild_page(run_dir: Path) -> None:
    """Write the run's page again, with its track record. A run without a page is left so."""
    with reading(run_dir):  # Or a retrain that ends meanwhile would get the old run's page.
        if not (run_dir / PAGE).exists():
            return
        result = records.load(run_dir)
        with replacing(run_dir, stale="") as staged:
            write_run_page(result, staged / PAGE, track_record(run_dir))
