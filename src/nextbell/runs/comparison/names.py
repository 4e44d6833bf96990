"""Display names. They are text, unless the user gives one expressly as LaTeX."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from pylatexenc.latex2text import LatexNodes2Text
from pylatexenc.latexwalker import LatexWalker, LatexWalkerError

from nextbell.core.errors import UserError

LATEX = "latex:"  # Starts a name that is given as LaTeX.


class Piece(NamedTuple):
    """A part of a name, as the user or nextbell wrote it."""

    source: str
    is_latex: bool = False


class Name(str):
    r"""Words that remember which of their pieces are LaTeX. They print and compare as plain text.

    Example:
        >>> name = Name.joined([Name.given(r"latex:$\pm$1"), "50%"], " / ")
        >>> print(name, [piece.is_latex for piece in name.pieces])
        ±1 / 50% [True, False, False]
    """

    pieces: tuple[Piece, ...]

    def __new__(cls, text: str, pieces: Iterable[Piece] = ()) -> Self:
        """Without `pieces`, all of it is text."""
        name = super().__new__(cls, text)
        name.pieces = tuple(pieces) or (Piece(text),)
        return name

    @classmethod
    def given(cls, words: str) -> Self:
        """The name that a user typed. Formats other than LaTeX get the nearest plain text."""
        if not words.startswith(LATEX):
            return cls(words)
        source = words.removeprefix(LATEX)
        try:
            nodes, *_ = LatexWalker(f"{{{source}}}", tolerant_parsing=False).get_latex_nodes()
        except LatexWalkerError:
            nodes = []
        if len(nodes) != 1:
            raise UserError(
                f"{words} is not whole LaTeX. Close each brace and each $, and write % as \\%."
            )
        text = LatexNodes2Text().nodelist_to_text(nodes).strip()
        return cls(text or source, [Piece(source, is_latex=True)])

    @classmethod
    def joined(cls, parts: Iterable[str], separator: str = "") -> Self:
        """As `separator.join(parts)`, which would forget what is LaTeX."""
        parts = list(parts)
        pieces: list[Piece] = []
        for i, part in enumerate(parts):
            if i and separator:
                pieces.append(Piece(separator))
            pieces += part.pieces if isinstance(part, Name) else [Piece(part)]
        return cls(separator.join(parts), pieces)

    def plus(self, ending: str) -> "Name":
        """This name, followed by some text."""
        return Name.joined([self, ending]) if ending else self


def display(key: str, names: Mapping[str, str], default: str = "") -> Name:
    """The user's name for `key`; without one `default`, or else `key` itself."""
    if key in names:
        return Name.given(names[key])
    return Name(default or key)


def is_unmarked_latex(words: str) -> bool:
    r"""Whether a user's name has a command or a formula, and yet does not start with `latex:`.

    Example:
        >>> [is_unmarked_latex(name) for name in (r"S\&P", "$L_2$", "$5 to $10", r"latex:$\pm$")]
        [True, True, False, False]
    """
    return not words.startswith(LATEX) and bool(re.search(r"\\\S|\$\S+\$", words))
