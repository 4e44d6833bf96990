"""Rewrite the generated parts of the README and docs/papers from `nextbell reproduce` folders."""

import argparse
import re
from pathlib import Path

import pandas as pd

from nextbell.experiment.paper import CAUSAL, METHOD, NOISE, TEXT, load_paper
from nextbell.experiment.reproduction import Reproduction, gather
from nextbell.report import reproduction as page

ROOT = Path(__file__).resolve().parents[1]
PAPERS = ("plstm_tal", "tablstm", "covid_ann", "dae_lstm", "bert_bilstm")
SEEDS = 3


def read(name: str, folder: Path) -> Reproduction:
    paper = load_paper(name)
    best = gather(paper, paper.sweeps(), folder, SEEDS).best()
    if not best:
        raise SystemExit(f"{folder} holds no results. Run `nextbell reproduce {name}`.")
    return gather(paper, [*paper.sweeps(), paper.on_noise(best)], folder, SEEDS)


def markdown(table: pd.DataFrame) -> str:
    rows = [[table.index.name, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def fill(path: Path, text: str) -> None:
    between = r"(?s)(<!-- generated -->\n).*?(<!-- end -->)"
    path.write_text(re.sub(between, lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text("utf-8")))


def paper_section(found: Reproduction) -> str:
    parts = [
        f"{page.warning(found)} The measure is {page.measure_name(found.paper.measure)}.".strip(),
        markdown(page.summary(found)),
        "\n".join(f"- {line}" for line in page.findings(found)),
        f"![From the published figure to the causal one](../images/{found.paper.name}.png)",
        *(f"{one.title}:\n\n{markdown(one.body)}" for one in page.tables(found)),
    ]
    return "\n\n".join(parts)


def readme_row(found: Reproduction) -> dict[str, str]:
    def mean(reading: str, column: str = "ours") -> str:
        return page.number(found.of(reading, METHOD)[column].mean())

    best = found.best() or TEXT
    return {
        "paper": f"[{found.paper.title}](docs/papers/{found.paper.name}.md)",
        "measure": page.measure_name(found.paper.measure),
        "published": mean(TEXT, "published"),
        "as the text reads": mean(TEXT),
        "best-fitting reading": f"{mean(best)}: {page.title(found, best)}",
        "that reading on a random walk": mean(NOISE),
        "causal": f"**{mean(CAUSAL)}**",
        "naive baseline": mean(CAUSAL, "naive"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path, nargs="?", default=Path("multirun_outputs"))
    sweeps = parser.parse_args().sweeps
    everything = [read(name, sweeps / f"reproduce_{name}") for name in PAPERS]
    for found in everything:
        fill(ROOT / "docs" / "papers" / f"{found.paper.name}.md", paper_section(found))
        page.steps(found).savefig(ROOT / "docs" / "images" / f"{found.paper.name}.png", dpi=110)
    fill(ROOT / "README.md", markdown(pd.DataFrame(map(readme_row, everything)).set_index("paper")))
