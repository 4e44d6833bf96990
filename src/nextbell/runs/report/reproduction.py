"""The summary that `nextbell reproduce` ends with: its sentences, tables, chart and files."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nextbell.core.files import atomic, write_text
from nextbell.runs.papers.paper import CAUSAL, METHOD, NOISE, TEXT
from nextbell.runs.papers.reproduction import Reproduction
from nextbell.runs.report import canvas, text
from nextbell.runs.report.canvas import Exhibit
from nextbell.runs.report.page import write_page
from nextbell.runs.store.folder import replacing

MARK = "[LOOK-AHEAD]"
WARNING = "Rows marked LOOK-AHEAD use what nobody could have known on the day."
CONSTANT = "†"  # After a figure that rests on forecasts which are all but constant.
STEPS = "From the published figure to the causal one"


def write_reproduction(reproduction: Reproduction, out: Path) -> None:
    """Write summary.csv, report.html, and the chart as steps.pdf and steps.png, into `out`."""
    with replacing(out, stale="") as staged:
        _write_files(reproduction, staged)


def _write_files(reproduction: Reproduction, out: Path) -> None:
    write_text(out / "summary.csv", reproduction.cells.to_csv(index=False, lineterminator="\n"))
    chart = steps(reproduction)
    for suffix in ("pdf", "png"):
        with atomic(out / f"steps.{suffix}") as scratch:
            chart.savefig(scratch)
    write_page(
        "reproduction.html",
        out / "report.html",
        title=f"{reproduction.paper.title}, reproduced",
        warning=warning(reproduction),
        lead=reproduction.lead(),
        heading=heading(reproduction),
        summary=summary(reproduction),
        legend=legend(reproduction),
        findings=findings(reproduction),
        chart=[Exhibit(STEPS, chart)],
        tables=tables(reproduction),
        readings={key: title(reproduction, key) for key in reproduction.paper.readings},
    )


def warning(reproduction: Reproduction) -> str:
    """What the mark of look-ahead means; empty if no row has it."""
    return WARNING if reproduction.cells["lookahead"].astype(bool).any() else ""


def measure_name(reproduction: Reproduction, measure: str | None = None) -> str:
    """A measure's title and unit, such as `MAPE (%)`; by default the paper's main one."""
    return reproduction.metrics[measure or reproduction.paper.measure].label


def heading(reproduction: Reproduction) -> str:
    """What the figures of `summary` are, in a line."""
    paper = reproduction.paper
    meaning = reproduction.metrics[paper.measure].meaning
    return f"{measure_name(reproduction)} of {paper.title}, by market. {meaning}".strip()


def title(reproduction: Reproduction, reading: str) -> str:
    """A reading's name in a table, marked if its runs had look-ahead."""
    readings = reproduction.paper.readings
    name = "the closest reading, on a random walk" if reading == NOISE else readings[reading].title
    if _has_lookahead(reproduction, reading):
        name += f" {MARK}"
    return name


def summary(reproduction: Reproduction) -> pd.DataFrame:
    """The method's figure on each market: published, by each reading, on noise, causal, naive."""
    paper = reproduction.paper
    distances = reproduction.distances()
    best = reproduction.best()
    published = [number(paper.published(METHOD, i)) for i in range(len(paper.markets))]
    rows = {"published": [*published, ""]}
    readings = [key for key in paper.readings if key not in paper.variants]
    for key in [*readings, NOISE, *paper.variants]:
        distance = number(distances[key]) if key in distances else ""
        if key == best:
            distance += " (closest)"
        figures = map(_with_interval, reproduction.of(key).itertuples())
        rows[title(reproduction, key)] = [*figures, distance]
    for key in (TEXT, CAUSAL):
        name = f"{_naive(reproduction)}, {paper.readings[key].title}"
        rows[name] = [*map(number, reproduction.of(key)["naive"]), ""]
    columns = [*paper.markets, "distance from the paper"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("run")


def legend(reproduction: Reproduction) -> list[str]:
    """How to read `summary`, a term a line, for someone who has not read the manual."""
    literal = reproduction.paper.readings[TEXT].title
    return [
        "A paper leaves some choices open, so we run its method in several ways, each called a "
        f'reading. "{_capitalised(literal)}" holds only what its text says; where that is '
        "silent, the choice is ours.",
        "The causal run is the same method, using only what was known on the day of each forecast.",
        "A figure is the mean over the seeds. The brackets hold its 95% interval or, for a single "
        "forecast, the seeds' extremes. A reading reaches a published figure when that range "
        f"holds it, or is better, and it has no {CONSTANT}.",
        f"{CONSTANT} marks a figure for which some run's forecasts are all but constant.",
        "The distance is the mean absolute difference from every published figure, those of the "
        "paper's other models too. The closest reading has the least, whatever its own score.",
        "A random walk cannot be forecast, so a good score on one is not skill. Its figure stands "
        "in the first market's column.",
        "The naive baseline is the best rule that needs no model, such as always forecasting the "
        "most common outcome.",
    ]


def tables(reproduction: Reproduction) -> list[Exhibit]:
    """The paper's own table for each market, its arms by reading; then each further measure."""
    paper = reproduction.paper
    exhibits = []
    titles = {key: title(reproduction, key) for key in paper.readings}
    columns = [arm.title for arm in paper.arms.values()]
    for position, market in enumerate(paper.markets):
        rows = {"published": [number(paper.published(arm, position)) for arm in paper.arms]}
        for key, name in titles.items():
            rows[name] = [mean_of(reproduction.of(key, arm).loc[[market]]) for arm in paper.arms]
        table = pd.DataFrame.from_dict(rows, "index", columns=columns)
        table = table.loc[:, (table != text.UNDEFINED).any()]
        if table.shape[1] > 1:
            caption = f"{measure_name(reproduction)} of each model, on {market}"
            exhibits.append(Exhibit(caption, table.rename_axis("run")))
    for measure in paper.also:
        ours = {name: reproduction.of(key, METHOD, measure)["ours"] for key, name in titles.items()}
        ours[_naive(reproduction)] = reproduction.of(CAUSAL, METHOD, measure)["naive"]
        table = pd.DataFrame(ours).T.map(number).rename_axis("run")
        exhibits.append(Exhibit(f"{measure_name(reproduction, measure)}, by market", table))
    for part, published in paper.fit_scores.items():
        both = {"published": pd.Series(published, list(paper.markets))}
        both |= {name: reproduction.of(key, METHOD, part)["ours"] for key, name in titles.items()}
        table = pd.DataFrame(both).T.dropna(how="all").map(number).rename_axis("run")
        exhibits.append(Exhibit(f"{measure_name(reproduction)} on the {part} rows", table))
    return exhibits


def findings(reproduction: Reproduction) -> list[str]:
    """Sentences on which readings reach the published figure, which is closest, and on skill."""
    sentences = [
        f"{_capitalised(title(reproduction, key))}: {_outcome(reproduction, key)}."
        for key in reproduction.paper.readings
        if reproduction.of(key)["ours"].notna().any()
    ]
    best = reproduction.best()
    if best:
        sentences.append(f"Closest to the paper's whole table: {title(reproduction, best)}.")
    return sentences


def steps(reproduction: Reproduction) -> Figure:
    """A bar chart: the published figure, each reading from the closest to the causal, naive."""
    paper = reproduction.paper
    keys = paper.steps(reproduction.best() or TEXT)
    published = [paper.published(METHOD, i) for i in range(len(paper.markets))]
    ours = [reproduction.of(key)["ours"] for key in keys]
    values = np.array([published, *ours, reproduction.of(CAUSAL)["naive"]], dtype=float)
    means = pd.DataFrame(values).mean(axis="columns").to_numpy()
    colours = [canvas.COLOURS[5 if _has_lookahead(reproduction, key) else 0] for key in keys]

    label = measure_name(reproduction)
    direction = reproduction.metrics[paper.measure].direction
    if direction:
        label += f"; {direction}"
    several = len(paper.markets) > 1
    prefix = ""
    if several:
        label += "; a dot is a market"
        prefix = "mean "
    figure, axes = canvas.new_figure(label, height=1.1 + 0.42 * len(values))
    figure.set_figwidth(7)
    y = np.arange(len(values))
    axes.barh(y, means, 0.62, color=[canvas.FAINT, *colours, canvas.FAINT])
    if several:
        axes.plot(values, y, "o", color=canvas.INK, markersize=2.5)
    labels = [number(means[0]), *(mean_of(reproduction.of(key)) for key in keys), number(means[-1])]
    for position, mean, end in zip(y, labels, np.fmax.reduce(values, axis=1), strict=True):
        axes.annotate(
            prefix + mean,
            (end, position),
            xytext=(6, 0),
            textcoords="offset points",
            va="center",
            fontsize=canvas.FONT,
        )
    names = ["published", *(title(reproduction, key) for key in keys), _naive(reproduction)]
    axes.set_yticks(y, [canvas.plain(name, 60) for name in names])
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.margins(x=0.2)
    axes.set_title(paper.title, fontsize=canvas.FONT + 1, loc="left", fontweight="bold")
    return figure


def number(value: float) -> str:
    """A figure as text, with three decimals between 0 and 1 and otherwise three digits."""
    if pd.isna(value):
        return text.UNDEFINED
    return f"{value:.3f}" if 0 < value < 1 else f"{value:.3g}"


def mean_of(cells: pd.DataFrame) -> str:
    """The mean of our figures in these cells, marked if any rests on a constant forecast."""
    return number(cells["ours"].mean()) + CONSTANT * bool(cells["constant_seeds"].sum())


def _outcome(reproduction: Reproduction, reading: str) -> str:
    """What came of a reading that has finished on some market, as clauses."""
    paper = reproduction.paper
    reached = reproduction.reached(reading)
    if not reached:
        outcome = "does not reach the published figure"
    elif len(reached) == len(paper.markets) > 1:
        outcome = "reaches the published figure on every market"
    else:
        outcome = f"reaches the published figure on {', '.join(reached)}"
    finished = reproduction.of(reading).dropna(subset="ours")
    runs, skilled, constant = finished[["seeds", "skilled_seeds", "constant_seeds"]].sum()
    if reading in paper.variants and not _has_lookahead(reproduction, reading):
        outcome += f"; the verdict is skill in {skilled:.0f} of {runs:.0f} runs"
    if constant:
        outcome += f"; the forecasts are all but constant in {constant:.0f} of {runs:.0f} runs"
        outcome += f" ({CONSTANT})"
    return outcome


def _naive(reproduction: Reproduction) -> str:
    return (reproduction.paper.baseline or "naive baseline").replace("_", " ")


def _has_lookahead(reproduction: Reproduction, reading: str) -> bool:
    cells = reproduction.cells
    return bool(cells.loc[cells["reading"] == reading, "lookahead"].astype(bool).any())


def _with_interval(cell: pd.Series) -> str:
    if pd.isna(cell.ours):
        return text.UNDEFINED
    mark = CONSTANT if cell.constant_seeds > 0 else ""
    return f"{number(cell.ours)}{mark} ({number(cell.low)} to {number(cell.high)})"


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]
