"""Rewrite the generated parts of docs/papers.

docs/papers/NAME.csv holds the figures of a page. Those that have finished in the folder of
`nextbell reproduce NAME` replace them. After a change that moves only some, `--run` makes those:

    python scripts/update_paper_docs.py tablstm --run text causal:full random_walk
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nextbell.api.reproduction import run_sweep
from nextbell.experiment.config.compose import compose, settle
from nextbell.experiment.config.instantiate import build
from nextbell.runs.papers.paper import CAUSAL, METHOD, NOISE, TEXT, Paper, Sweep, load_paper
from nextbell.runs.papers.reproduction import COLUMNS, Reproduction, gather
from nextbell.runs.report import reproduction as page

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAPERS = ("plstm_tal", "tablstm", "covid_ann", "dae_lstm", "bert_bilstm")
GENERATED = re.compile(r"(?s)(?<=<!-- generated -->\n).*?(?=<!-- end -->)")
CELL = ["reading", "market", "arm", "measure"]


def run(sweeps: list[Sweep], wanted: list[str], folder: Path, seeds: int) -> None:
    """Run the arms that `wanted` names, as READING or READING:ARM."""
    for sweep in sweeps:
        arms = [arm for arm in sweep.arms if {sweep.reading, f"{sweep.reading}:{arm}"} & {*wanted}]
        if arms:
            run_sweep(replace(sweep, arms=arms), folder, seeds)


def figures(paper: Paper, wanted: list[str], folder: Path, seeds: int) -> Reproduction:
    """The page's figures, with those of `folder` in place of the ones that they repeat."""
    target = build(settle(compose(paper.readings[CAUSAL].run)), "target")
    metrics = {measure: target.explain(measure) for measure in (paper.measure, *paper.also)}

    def renewed(old: Reproduction, sweeps: list[Sweep]) -> Reproduction:
        run(sweeps, wanted, folder, seeds)
        new = gather(paper, sweeps, folder, seeds).cells
        cells = pd.concat([old.cells, new]) if len(new) else old.cells
        return replace(old, cells=cells.drop_duplicates(CELL, keep="last").sort_values(CELL))

    cells = pd.read_csv(DOCS / "papers" / f"{paper.name}.csv", dtype={"lookahead": str})
    cells = cells.reindex(columns=COLUMNS).fillna({"lookahead": ""})
    cells = cells[cells["reading"].isin([*paper.readings, NOISE])]
    before = Reproduction(paper, cells, metrics)
    now = renewed(before, paper.sweeps())
    if now.best() != before.best():  # The random walk was run under another reading.
        now = replace(now, cells=now.cells[now.cells["reading"] != NOISE])
    return renewed(now, [paper.on_noise(now.best() or TEXT)])


def markdown(table: pd.DataFrame) -> str:
    """A table of text, with its index as the first column."""
    rows = [[table.index.name, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def fill(path: Path, text: str) -> None:
    """Put `text` between a page's marks `<!-- generated -->` and `<!-- end -->`."""
    path.write_text(GENERATED.sub(lambda _: f"{text}\n", path.read_text("utf-8")), "utf-8")


def rivals(reproduction: Reproduction) -> str:
    """The paper's own table on its first market, as published, as described and causal."""
    first = page.tables(reproduction)[0]
    rows = ["published", page.title(reproduction, TEXT), page.title(reproduction, CAUSAL)]
    if "published" not in first.body.index:  # The paper compares with no other model.
        return ""
    return f"{first.title}:\n\n{markdown(first.body.loc[rows])}"


def paper_section(reproduction: Reproduction) -> str:
    """The summary on a paper's own page."""
    name = reproduction.paper.name
    parts = [
        f"{page.heading(reproduction)} {page.warning(reproduction)}".strip(),
        markdown(page.summary(reproduction)),
        f"![{page.STEPS}](../images/{name}.png)",
        rivals(reproduction),
        f"[{name}.csv]({name}.csv) has every reading, model and market of "
        f"[`nextbell reproduce {name}`](README.md#5-reproduce-its-tables).",
        reproduction.lead(),
    ]
    return "\n\n".join(filter(None, parts))


def overview_row(reproduction: Reproduction) -> dict[str, str]:
    """A paper's row in the table of all five: means over its markets."""

    def mean(reading: str, column: str = "ours") -> str:
        cells = reproduction.of(reading, METHOD)
        return page.mean_of(cells) if column == "ours" else page.number(cells[column].mean())

    paper, best = reproduction.paper, reproduction.best() or TEXT
    return {
        "paper": f"[{paper.title}]({paper.name}.md)",
        "measure": page.measure_name(reproduction),
        "published": mean(TEXT, "published"),
        "as the paper describes it": mean(TEXT),
        "the closest reading": f"{mean(best)}: {page.title(reproduction, best)}",
        "that reading on a random walk": mean(NOISE),
        "causal": f"**{mean(CAUSAL)}**",
        "naive baseline": mean(CAUSAL, "naive"),
    }


def update_overview(overview: Path, row: dict[str, str]) -> None:
    """Rewrite one paper's row, and keep the others."""
    head, rule, new = markdown(pd.DataFrame([row]).set_index("paper")).splitlines()
    lines = [*GENERATED.findall(overview.read_text("utf-8"))[0].splitlines(), new]
    rows = {name: line for name in PAPERS for line in lines if f"({name}.md)" in line}
    fill(overview, "\n".join([head, rule, *rows.values()]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("papers", nargs="*", metavar="PAPER", help="default: all five")
    parser.add_argument("--sweeps", type=Path, default=Path("multirun_outputs"), metavar="DIR")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--run", nargs="+", default=[], metavar="READING[:ARM]")
    args = parser.parse_args()
    for name in args.papers or PAPERS:
        folder = args.sweeps / f"reproduce_{name}"
        reproduction = figures(load_paper(name), args.run, folder, args.seeds)
        reproduction.cells.to_csv(DOCS / "papers" / f"{name}.csv", index=False, float_format="%.5g")
        fill(DOCS / "papers" / f"{name}.md", paper_section(reproduction))
        page.steps(reproduction).savefig(DOCS / "images" / f"{name}.png", dpi=110)
        update_overview(DOCS / "papers" / "README.md", overview_row(reproduction))
