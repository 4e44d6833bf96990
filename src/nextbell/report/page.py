"""Self-contained HTML pages from the templates in this package."""

import base64
import io
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nextbell import __version__
from nextbell.core.files import write_text
from nextbell.report import text


def write_page(template: str, path: Path, **context: object) -> None:
    """A template extends base.html, which needs `title` and shows `warning` first if it is given.

    parts.html has the macros `table(frame)` and `exhibits(list of Exhibit)`.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nextbell.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": _svg, "rows": _rows, "count": text.count}
    environment.tests["figure"] = lambda body: isinstance(body, Figure)
    defaults = {"version": __version__, "mark": "", "warning": ""}
    write_text(path, environment.get_template(template).render(defaults | context))


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    if engine := figure.get_layout_engine():
        # Lay it out once. While it has an engine, each save draws it twice.
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _rows(table: pd.DataFrame) -> list[tuple[str, ...]]:
    columns = [text.column(one) for _, one in table.items()]
    return list(zip(text.column(table.index), *columns, strict=True))
