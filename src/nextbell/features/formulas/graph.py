"""The steps that some formulas need, each once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Node:
    """One step. Equal steps are one object, so a part that formulas share is computed once.

    Attributes:
        compute: Takes the values of `arguments`. Without any nodes among them, it takes the bars.
        arguments: Other nodes, or plain values.
        across: Whether it compares stocks, and so needs its arguments for the whole panel.
        level: How many such steps lie in a row below it, itself included.
    """

    compute: Callable[..., Any]
    arguments: tuple[Any, ...]
    across: bool
    level: int

    @property
    def inputs(self) -> list["Node"]:
        """The nodes among its arguments."""
        return [argument for argument in self.arguments if isinstance(argument, Node)]


class Graph:
    """Makes nodes, and gives the same one when it is asked for again.

    Args:
        tolerance: The share of their size within which its steps take two numbers for equal.
    """

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def __call__(self, compute: Callable[..., Any], *arguments: Any, across: bool = False) -> Node:
        """The node for `compute(*arguments)`. See `Node` for the parameters."""
        key = (compute, *arguments)
        if key not in self._nodes:
            level = max((one.level for one in arguments if isinstance(one, Node)), default=0)
            self._nodes[key] = Node(compute, arguments, across, level + across)
        return self._nodes[key]

    def below(self, nodes: Iterable[Node], through_across: bool) -> list[Node]:
        """`nodes` and all that they need, each after its inputs.

        Without `through_across`, a step across stocks counts as already computed.
        """
        needed = set()
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if node in needed:
                continue
            needed.add(node)
            if through_across or not node.across:
                waiting += node.inputs
        return [node for node in self._nodes.values() if node in needed]
