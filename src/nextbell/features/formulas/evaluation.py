"""Formulas into tables by sample.

The formulas become one graph of steps. Those across stocks are computed first, for the whole panel,
from the innermost out. All others are computed a chunk of stocks at a time, and each result is
dropped after its last use, which bounds the memory.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError, listing
from nextbell.core.progress import track
from nextbell.core.rounding import TOLERANCE
from nextbell.data.rows import History, unbroken
from nextbell.data.universe import Universe
from nextbell.features.formulas.fields import Fields, spelt
from nextbell.features.formulas.graph import Graph, Node
from nextbell.features.formulas.operators import OPERATORS
from nextbell.features.formulas.panel import Bars, Panel, at_quoted_levels
from nextbell.features.formulas.parser import Formula, Step
from nextbell.features.formulas.spellings import FIELD_HINTS

PANEL_CELLS = 2**26  # Numbers that the steps across stocks hold at a time.

Results = Iterator[tuple[int, np.ndarray]]  # A node's position in a list, and its values.


def lookback(formulas: Collection[Formula]) -> int | None:
    """How many earlier bars the formulas read. None if an exponential mean reads them all."""
    if any(formula.reach.endless for formula in formulas):
        return None
    return max((formula.reach.memory for formula in formulas), default=0)


def _repeated(formula: Formula) -> int:
    """The earlier bars that are read again at a new level of prices.

    After three times its memory, an exponential mean has forgotten its start to the last digit.
    """
    return formula.reach.memory * (3 if formula.reach.endless else 1)


class Program:
    """Formulas, bound to the fields of some data.

    Args:
        formulas: By the names of their columns.
        universe: The data.
        series: The names of its side data that they may read.
        optional: Fields that the data may lack. Any other absent field is an error.
        tolerance: As for `Formulas`.
        reads_levels: False spares the work of following the quotes, for formulas of ratios alone.

    Attributes:
        left_out: The names of the formulas that need a field which is absent.
    """

    def __init__(
        self,
        formulas: Mapping[str, Formula],
        universe: Universe,
        series: Sequence[str] = (),
        optional: Collection[str] = (),
        tolerance: float = TOLERANCE,
        reads_levels: bool = True,
    ) -> None:
        self._universe = universe
        self._reads_levels = reads_levels
        self._fields = Fields(universe, series)
        self._graph = Graph(tolerance)
        self._optional = {spelt(name) for name in optional}
        nodes = {name: self._node(formula) for name, formula in formulas.items()}
        self._nodes = {name: node for name, node in nodes.items() if node}
        self._lookback = lookback([formulas[name] for name in self._nodes])
        self._repeated = max((_repeated(formulas[name]) for name in self._nodes), default=0)
        self.left_out = [name for name, node in nodes.items() if not node]

    def tables(self, since: int = 0) -> Iterator[pd.DataFrame]:
        """The values from day `since` on, in float32 tables that are indexed by sample.

        The first has every column and no row. Each later one has some stocks and some columns.
        """
        yield pd.DataFrame(np.empty((0, len(self._nodes)), np.float32), columns=list(self._nodes))
        panel = self._panel(since)
        if not len(panel.days):
            return
        for names in self._batches(len(panel.days)):
            nodes = [self._nodes[name] for name in names]
            columns = pd.Index(names)
            known = self._across(nodes, panel)
            for bars, results in self._walk(nodes, panel, known):
                samples = panel.samples[bars.place]
                wanted = (samples >= 0) & (panel.days[bars.place] >= since)
                yield _table(results, columns, samples, np.flatnonzero(wanted))

    def _node(self, formula: Formula) -> Node | None:
        """The formula's last step, or None if it needs an optional field that is absent."""
        stack: list[Node | None] = []
        for step in formula.steps:
            if step.kind == "number":
                stack.append(self._graph(Bars.number, *step.numbers))
            elif step.kind != "call":
                stack.append(self._field(formula, step))
            else:
                count = len(OPERATORS[step.name].parameters) - len(step.numbers)
                inputs = stack[-count:]
                del stack[-count:]
                stack.append(self._call(step, inputs))
        return stack[0]

    def _call(self, step: Step, inputs: list[Node | None]) -> Node | None:
        """An operator's node. Only `Fill` can do without an input that is absent."""
        if all(inputs):
            return OPERATORS[step.name].build(self._graph, *inputs, *step.numbers)
        if step.name == "Fill":
            return inputs[0] or inputs[1]
        return None

    def _field(self, formula: Formula, step: Step) -> Node | None:
        name = spelt(step.name)
        readers = self._fields.readers
        if name in self._fields.classes and step.kind != "group":
            problem = (
                f"${step.name} is a class, so it can only be the group of GroupMean or GroupRank."
            )
            raise formula.error(step.place, problem)
        if name in readers:
            return self._graph(Bars.field, readers[name])
        if name in self._optional:
            return None
        raise self._absent(formula, step)

    def _absent(self, formula: Formula, step: Step) -> UserError:
        names = sorted(self._fields.readers)
        name = spelt(step.name)
        near = get_close_matches(name, names, 1)
        if name in FIELD_HINTS:
            advice = FIELD_HINTS[name]
        elif near:
            advice = f"Did you mean ${near[0]}?"
        else:
            advice = "dataset.attributes takes files of more."
        problem = f"{self._universe.name} has no ${step.name}. Its fields are {listing(names, 30)}."
        return formula.error(step.place, f"{problem} {advice}")

    def _panel(self, since: int) -> Panel:
        """A window over a step across stocks needs every member on each of the window's dates."""
        if self._lookback is None:
            return self._panel_of(unbroken(self._universe))
        histories = unbroken(self._universe, self._lookback, since)
        for _ in range(max((node.level for node in self._nodes.values()), default=0)):
            if since and histories:
                since = min(history.days[0] for history in histories)
                histories = unbroken(self._universe, self._lookback, since)
        return self._panel_of(histories)

    def _panel_of(self, histories: list[History]) -> Panel:
        if self._reads_levels:
            histories = at_quoted_levels(self._universe, histories, self._repeated)
        return Panel(self._universe, histories)

    def _batches(self, bars: int) -> Iterator[list[str]]:
        """The formulas in order, as many at a time as `PANEL_CELLS` allows."""
        names: list[str] = []
        held: set[Node] = set()
        for name, node in self._nodes.items():
            own = set(self._steps_across([node]))
            if held and own - held and len(held | own) * bars > PANEL_CELLS:
                yield names
                names = []
                held = set()
            names.append(name)
            held |= own
        if names:
            yield names

    def _steps_across(self, nodes: list[Node]) -> list[Node]:
        """The steps across stocks that `nodes` need, each after its inputs."""
        if not any(node.level for node in nodes):
            return []
        return [step for step in self._graph.below(nodes, through_across=True) if step.across]

    def _across(self, nodes: list[Node], panel: Panel) -> dict[Node, np.ndarray]:
        """The values of the steps across stocks that `nodes` need, for every bar of the panel."""
        known: dict[Node, np.ndarray] = {}
        steps = self._steps_across(nodes)
        for level in sorted({step.level for step in steps}):
            ready = [step for step in steps if step.level == level]
            inputs = list(dict.fromkeys(node for step in ready for node in step.inputs))
            given = {node: np.empty(len(panel.days)) for node in inputs}
            for bars, results in self._walk(inputs, panel, known):
                for position, result in results:
                    given[inputs[position]][bars.place] = result
            last_use = {node: step for step in ready for node in step.inputs}
            for step in ready:
                with np.errstate(all="ignore"):
                    values = step.compute(panel, *(given.get(a, a) for a in step.arguments))
                known[step] = panel.shared(values)
                given = {node: own for node, own in given.items() if last_use[node] is not step}
        return known

    def _walk(
        self, nodes: list[Node], panel: Panel, known: Mapping[Node, np.ndarray]
    ) -> Iterator[tuple[Bars, Results]]:
        """For each chunk of the panel, the value of each of `nodes` with its position."""
        steps = self._graph.below(nodes, through_across=False)
        spent = _spent_after(steps)
        positions: dict[Node, list[int]] = {step: [] for step in steps}
        for position, node in enumerate(nodes):
            positions[node].append(position)
        leaves = {step for step in steps if not step.inputs}

        def results(bars: Bars) -> Results:
            values: dict[Any, Any] = {}
            with np.errstate(all="ignore"):
                for step in steps:
                    if step.across:
                        values[step] = known[step][bars.place]
                    elif step in leaves:
                        values[step] = step.compute(bars, *step.arguments)
                    else:
                        values[step] = step.compute(*[values.get(a, a) for a in step.arguments])
                    for position in positions[step]:
                        yield position, values[step]
                    for node in spent[step]:
                        del values[node]

        return ((bars, results(bars)) for bars in track(list(panel.chunks()), "Formulas"))


def _spent_after(steps: list[Node]) -> dict[Node, list[Node]]:
    """For each of `steps`, in their order, the nodes whose values no later one reads."""
    last_use = {step: step for step in steps}
    last_use |= {node: step for step in steps if not step.across for node in step.inputs}
    spent: dict[Node, list[Node]] = {step: [] for step in steps}
    for node, step in last_use.items():
        spent[step].append(node)
    return spent


def _table(
    results: Results, columns: pd.Index, samples: np.ndarray, wanted: np.ndarray
) -> pd.DataFrame:
    """One chunk's results at the positions `wanted`, in float32, with NaN for infinities."""
    values = np.empty((len(columns), len(samples)), np.float32)
    with np.errstate(over="ignore"):
        for position, result in results:
            values[position] = result
    if len(wanted) < len(samples):
        values = values.take(wanted, axis=1)
    values[np.isinf(values)] = np.nan
    return pd.DataFrame(values.T, samples[wanted], columns, copy=False)
