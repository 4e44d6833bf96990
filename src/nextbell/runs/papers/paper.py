"""A paper's published figures, the ways to read its method, and the sweeps that try each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nextbell.core.errors import choose

FOLDER = Path(__file__).with_name("readings")
METHOD = "full"  # The arm of the paper's own method.
TEXT = "text"  # The reading that holds only what the paper's text says.
CAUSAL = "causal"  # The method without look-ahead.
NOISE = "random_walk"  # The closest reading, run where nothing can be forecast.


@dataclass(frozen=True)
class Arm:
    """A row of the paper's table: its method, a baseline or an ablation.

    Attributes:
        title: Its name in a table.
        published: The paper's figure for each market in turn; later markets may have none.
        markets: On how many of the first markets it runs; None for all.
    """

    title: str
    published: Sequence[float] = ()
    markets: int | None = None


@dataclass(frozen=True)
class Reading:
    """One way to run a paper's method, whose text leaves some choices open.

    Attributes:
        title: Its name in a table.
        run: The overrides that set it up.
        next: The reading that is one step nearer to the causal one.
        from_paper: False for a variant of ours, which is no guess at what the authors ran. The
            causal reading always counts as one.
        arms: The only arms that it runs; None for the usual ones.
        max_seeds: The most seeds that it runs, counted from 0; None for all that are asked for.
    """

    title: str
    run: Sequence[str]
    next: str | None = None
    from_paper: bool = True
    arms: Sequence[str] | None = None
    max_seeds: int | None = None


@dataclass(frozen=True)
class Sweep:
    """The jobs of one reading on one market: one for each arm and seed.

    Attributes:
        reading: The reading's key, or `NOISE`.
        market: The market's position among the paper's.
        folder: Where the jobs go, within the reproduction's folder.
        overrides: What every job is given.
        arms: The arms' keys.
        max_seeds: As for `Reading`.
    """

    reading: str
    market: int
    folder: Path
    overrides: list[str]
    arms: list[str]
    max_seeds: int | None = None

    def seeds(self, asked: int) -> int:
        """How many seeds it runs, when the reproduction is `asked` for that many."""
        return min(asked, self.max_seeds or asked)


@dataclass(frozen=True)
class Paper:
    """A paper's main table and the readings of its method, as a file in `readings/` gives them.

    Attributes:
        name: The file's stem, such as `plstm_tal`.
        title: Its name in a report.
        measure: The metric of its main table.
        markets: The overrides that choose each market, by the market's title.
        arms: The rows of that table, by their option of the group `arm`.
        readings: By key. `TEXT` and `CAUSAL` are among them.
        random_walk: Further overrides for the run on a random walk.
        actual: The outcome that the paper states for each market, if it scores its forecasts
            against outcomes of its own. `Target.metrics_against` takes them.
        baseline: The one naive baseline to show. Where a market has a single forecast, the best of
            several would owe its score to luck. None shows the best.
        also: Further metrics, each of which gets a table.
        fit_scores: The paper's figure on its `validation` rows, and any on its `training` rows, for
            each market in turn. Each gets a table, with the scores of our last fit.
        lead: The summary's first paragraph, with fields for its figures. See `Reproduction.lead`.
    """

    name: str
    title: str
    measure: str
    markets: dict[str, list[str]]
    arms: dict[str, Arm]
    readings: dict[str, Reading]
    random_walk: Sequence[str] = ()
    actual: Sequence[Any] = ()
    baseline: str | None = None
    also: Sequence[str] = ()
    fit_scores: Mapping[str, Sequence[float]] = field(default_factory=dict)
    lead: str = ""

    @property
    def variants(self) -> list[str]:
        """The keys of the readings that are our own, the causal one first."""
        own = [key for key, reading in self.readings.items() if not reading.from_paper]
        return list(dict.fromkeys([CAUSAL, *own]))

    def published(self, arm: str, market: int) -> float:
        """The paper's figure for an arm on the market at that position; NaN if it gives none."""
        figures = self.arms[arm].published
        if market >= len(figures):
            return float("nan")
        return float(figures[market])

    def sweeps(self, extra: Sequence[str] = ()) -> list[Sweep]:
        """A sweep for each reading and market. The overrides in `extra` go to every job."""
        sweeps = []
        for key, reading in self.readings.items():
            for position, (market, choice) in enumerate(self.markets.items()):
                folder = Path(key, re.sub(r"\W+", "_", market).lower())
                overrides = _merged(reading.run, choice, extra)
                arms = self._arms(key, position)
                if arms:
                    sweeps.append(Sweep(key, position, folder, overrides, arms, reading.max_seeds))
        return sweeps

    def on_noise(self, reading: str, extra: Sequence[str] = ()) -> Sweep:
        """The method under `reading`, with another random walk for each seed as its market."""
        walk = ["dataset=random_walk", "dataset.seed=${seed}", *self.random_walk]
        first = next(iter(self.markets.values()))
        overrides = _merged(self.readings[reading].run, first, walk, extra)
        seeds = self.readings[reading].max_seeds
        return Sweep(NOISE, 0, Path(NOISE, reading), overrides, [METHOD], seeds)

    def steps(self, reading: str) -> list[str]:
        """The keys of the readings that lead from `reading` to the causal one, both included."""
        following = self.readings[reading].next
        if not following:
            return [reading]
        return [reading, *self.steps(following)]

    def _arms(self, reading: str, market: int) -> list[str]:
        """Usually `TEXT` and `CAUSAL` run every arm, and the rest those with a published figure."""
        names = self.readings[reading].arms or [
            name
            for name, arm in self.arms.items()
            if reading in (TEXT, CAUSAL) or market < len(arm.published)
        ]
        return [name for name in names if market < (self.arms[name].markets or len(self.markets))]


def paper_names() -> list[str]:
    """The papers that `nextbell reproduce` knows, in alphabetical order."""
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def load_paper(name: str) -> Paper:
    """The paper of this name, one of `paper_names()`, from its file in readings/."""
    path = choose({known: FOLDER / f"{known}.yaml" for known in paper_names()}, name, "PAPER")
    spec = yaml.safe_load(path.read_text("utf-8"))
    arms = {key: Arm(**fields) for key, fields in spec.pop("arms").items()}
    readings = {key: Reading(**fields) for key, fields in spec.pop("readings").items()}
    return Paper(name, arms=arms, readings=readings, **spec)


def _merged(*lists: Sequence[str]) -> list[str]:
    """Of overrides with one key, the last."""
    by_key = {override.partition("=")[0]: override for given in lists for override in given}
    return list(by_key.values())
