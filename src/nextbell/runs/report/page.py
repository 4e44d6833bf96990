"""Self-contained HTML pages from the templates in this package."""

import base64
import io
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nextbell import __version__
from nextbell.core.files import write_text
from nextbell.core.text import count
from nextbell.core.workers import free_workers, side_by_side
from nextbell.runs.report import text

PLACE = "\0"  # Stands for a figure until all are drawn. Quotes in users' text are escaped.


def write_page(template: str, path: Path, **context: object) -> None:
    """Fill in a template that extends base.html.

    base.html needs `title`. It shows `warning` first, in red, and then each of `warnings`.
    parts.html has the macros `table(frame)` and `exhibits(list of Exhibit)`.
    """
    figures: list[Figure] = []

    def place(figure: Figure) -> str:
        figures.append(figure)
        return f"{PLACE}figure{PLACE}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nextbell.runs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": place, "rows": _rows, "count": count}
    environment.tests["figure"] = lambda body: isinstance(body, Figure)
    defaults = {"version": __version__, "mark": "", "warning": "", "warnings": ()}
    page = environment.get_template(template).render(defaults | context)
    first, *rest = page.split(f'src="{PLACE}figure{PLACE}"')
    images = side_by_side(_svg, figures, free_workers(), "Figures")
    parts = (f'src="{image}"{after}' for image, after in zip(images, rest, strict=True))
    write_text(path, first + "".join(parts))


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    if engine := figure.get_layout_engine():
        # Lay it out once. While it has an engine, each save draws it twice.
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _rows(table: pd.DataFrame) -> list[tuple[str, ...]]:
    columns = [text.column(column) for _, column in table.items()]
    return list(zip(text.column(table.index), *columns, strict=True))
