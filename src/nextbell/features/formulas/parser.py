"""From a formula's text to its steps. The text is read here, and is never run as Python."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from nextbell.core.errors import UserError, quoted
from nextbell.features.formulas import spellings
from nextbell.features.formulas.operators import OPERATORS, Reach, reach

LONGEST = 2_000  # Characters in a formula.
DEEPEST = 50  # Brackets within each other.
WIDEST = 5_000  # Bars in a window.
MOST_STEPS = 10_000  # A name such as `scale` repeats its argument, so nesting doubles the steps.

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<field>\$\w+)"
    r"|(?P<word>(?i:IndClass\.)?\w+)|(?P<sign>\*\*|[<>=!]=|&&|\|\||\.[*/^]|\S)|(?P<end>\Z))"
)
# Each sign's operator, and how tightly it binds. `test ? x : y` binds least of all.
_BETWEEN = {
    "|": ("Or", 1), "&": ("And", 2),
    ">": ("Gt", 3), ">=": ("Ge", 3), "<": ("Lt", 3), "<=": ("Le", 3), "==": ("Eq", 3),
    "!=": ("Ne", 3), "+": ("Add", 4), "-": ("Sub", 4), "*": ("Mul", 5), "/": ("Div", 5),
    "**": ("Power", 7),
}  # fmt: skip
_BEFORE = {"-": "Neg", "~": "Not"}
_COMPARISON = 3  # How tightly a comparison binds,
_PREFIX = 6  # and a sign before its operand.
_TESTS = ("Gt", "Ge", "Lt", "Le", "Eq", "Ne", "And", "Or", "Not")
_OPERAND = "a number, a $field or a function"
_SHELL = "A shell removes $close and its like, unless the override stands in single quotes."


class Step(NamedTuple):
    """A number, a field, or a call that takes its formulas from the results of the steps before.

    Attributes:
        kind: A `group` is a field that may hold classes.
        name: Of the field or the operator.
        numbers: The number itself, or the call's windows and shares.
        place: Where it stands in the text.
    """

    kind: Literal["number", "field", "group", "call"]
    name: str
    numbers: tuple[float, ...]
    place: int


@dataclass(frozen=True)
class Formula:
    """A checked formula.

    Attributes:
        label: What a message calls it.
        text: As it was written.
        steps: In the order in which they are computed.
        reach: How far back it looks.
        doubts: Warnings on where it may not mean what its author did.
    """

    label: str
    text: str
    steps: tuple[Step, ...]
    reach: Reach
    doubts: tuple[str, ...] = ()

    @property
    def fields(self) -> list[str]:
        """The names of the fields that it reads, without their `$`."""
        return [step.name for step in self.steps if step.kind in ("field", "group")]

    def error(self, place: int, problem: str) -> UserError:
        """The error for a mistake at `place` in the text."""
        return _error(self.label, self.text, place, problem)


@lru_cache(maxsize=4096)
def parse(text: str, label: str = "The formula") -> Formula:
    """Read a formula, or raise a `UserError` that starts with `label` and points at the mistake.

    Example:
        >>> parse("Mean($close / Ref($close, 1), 5)").reach.warmup
        5
    """
    if len(text) > LONGEST:
        raise UserError(f"{label} has {len(text):,} characters, and may have {LONGEST:,}.")
    parser = _Parser(text, label)
    whole = parser.formula()
    if parser.token.kind != "end":
        raise parser.unexpected("an operator, such as + or *,")
    return Formula(label, text, whole.steps, whole.reach, spellings.doubts(text))


def _error(label: str, text: str, place: int, problem: str) -> UserError:
    start = max(0, place - 60)
    line = "".join(c if c.isprintable() else " " for c in text[start : place + 30])
    return UserError(f"{label}: {problem}\n  {line}\n  {' ' * (place - start)}^")


class _Token(NamedTuple):
    kind: str
    text: str
    place: int


class _Term(NamedTuple):
    """A part of a formula, which starts at `place`. It is `foreign` if a field lacks its `$`."""

    steps: tuple[Step, ...]
    place: int
    reach: Reach = Reach()
    foreign: bool = False

    @property
    def number(self) -> float | None:
        """Its value, if it is a plain number, with or without a minus."""
        first, *rest = self.steps
        if first.kind != "number" or any(step.name != "Neg" for step in rest):
            return None
        return first.numbers[0] * (-1) ** len(rest)

    @property
    def is_test(self) -> bool:
        return self.steps[-1].kind == "call" and self.steps[-1].name in _TESTS


class _Parser:
    """Precedence climbing. Each method reads one term.

    Args:
        text: The user's formula.
        label: What a message calls it.
    """

    def __init__(self, text: str, label: str) -> None:
        self.text = text
        self.label = label
        self.depth = 0
        self._tokens = self.tokens()
        self.token = next(self._tokens)

    def tokens(self) -> Iterator[_Token]:
        return _tokens(self.text)

    def take(self) -> _Token:
        token = self.token
        self.token = next(self._tokens, token)
        return token

    def error(self, problem: str, place: int | None = None) -> UserError:
        """The error for a mistake at `place`, which by default is that of the next token."""
        if place is None:
            place = self.token.place
        return _error(self.label, self.text, place, problem)

    def unexpected(self, wanted: str) -> UserError:
        found = "the end" if self.token.kind == "end" else quoted(self.token.text)
        problem = f"{wanted} was expected, not {found}."
        if "$" not in self.text and wanted == _OPERAND:
            problem += f" {_SHELL}"
        return self.error(problem)

    def expect(self, sign: str, wanted: str) -> None:
        if self.token.text != sign:
            raise self.unexpected(wanted)
        self.take()

    def formula(self, binding: int = 0) -> _Term:
        """All up to the first sign that binds no tighter than `binding`."""
        self.depth += 1
        if self.depth > DEEPEST:
            raise self.error(f"it is nested more than {DEEPEST} deep.")
        term = self.operand()
        compared = False
        while self.token.text in _BETWEEN:
            name, strength = _BETWEEN[self.token.text]
            if strength <= binding:
                break
            if compared and strength == _COMPARISON:
                raise self.error("comparisons do not chain. Write (a < b) & (b < c).")
            compared = strength == _COMPARISON
            sign = self.take()
            right = self.formula(min(strength, _PREFIX))
            term = self.applied(name, [term, right], sign.place)._replace(place=term.place)
        if not binding and self.token.text == "?":
            term = self.choice(term)
        self.depth -= 1
        return term

    def choice(self, test: _Term) -> _Term:
        mark = self.take()
        if_true = self.formula()
        self.expect(":", "in test ? x : y, the colon")
        return self.applied("If", [test, if_true, self.formula()], mark.place)

    def operand(self) -> _Term:
        kind, text, place = self.token
        if kind not in ("number", "field", "word") and text not in (*_BEFORE, "+", "("):
            raise self.unexpected(_OPERAND)
        word = self.take()
        if kind == "number":
            return _Term((Step("number", "", (float(text),), place),), place)
        if kind == "field":
            return _Term((Step("field", text[1:], (), place),), place)
        if kind == "word" and self.token.text == "(":
            return self.call(word)
        if kind == "word":
            return self.bare(word)
        if text == "(":
            term = self.formula()
            self.expect(")", "a closing bracket")
            return term
        term = self.formula(_PREFIX)
        if text == "+":
            return term
        return self.applied(_BEFORE[text], [term], place)

    def bare(self, word: _Token) -> _Term:
        """A word without brackets: a series that has a definition, or else a field."""
        definition = spellings.series(word.text)
        if definition:
            term = self.written_out(definition, {}, word.place)
        else:
            name = word.text.rpartition(".")[2]  # IndClass.sector is $sector.
            term = _Term((Step("field", name, (), word.place),), word.place)
        return term._replace(foreign=True)

    def call(self, word: _Token) -> _Term:
        """A word with brackets: one of `OPERATORS`, or another spelling, written out in them."""
        hint = spellings.FUNCTION_HINTS.get(word.text.casefold())
        if hint:
            raise self.error(f"there is no function {quoted(word.text)}. {hint}", word.place)
        self.take()
        arguments = [self.formula()]
        while self.token.text == ",":
            self.take()
            regression = word.text.casefold() in spellings.REGRESSIONS
            if regression and self.token.text.casefold() == "sequence":
                arguments += self.sequence()
            else:
                arguments.append(self.formula())
        self.expect(")", f"a comma or the closing bracket of {word.text}")
        spelling = self.spelling(word, arguments)
        if spelling is None:
            return self.applied(word.text, arguments, word.place)
        bound = dict(zip(spelling.parameters, arguments, strict=True))
        if "n" in bound:
            bound["n"] = _rounded_down(bound["n"])
        return self.written_out(spelling.definition, bound, word.place)

    def sequence(self) -> list[_Term]:
        """GTJA191's regressor 1, 2, ..., n, as its window n, unless the window follows it."""
        self.take()
        window = []
        if self.token.text == "(":
            window.append(self.operand())
        if self.token.text == ",":
            return []
        return window

    def spelling(self, word: _Token, arguments: Sequence[_Term]) -> spellings.Spelling | None:
        try:
            return spellings.function(word.text, arguments)
        except UserError as error:
            raise self.error(str(error), word.place) from None

    def written_out(self, definition: str, bound: Mapping[str, _Term], place: int) -> _Term:
        return _Definition(self, definition, bound, place).formula()._replace(place=place)

    def applied(self, name: str, arguments: Sequence[_Term], place: int) -> _Term:
        """The call of one of `OPERATORS`."""
        terms: list[_Term] = []
        numbers: list[float] = []
        for parameter, argument in zip(OPERATORS[name].parameters, arguments, strict=True):
            if parameter in ("x", "y", "z"):
                terms.append(argument)
            elif parameter == "group":
                terms.append(_as_group(argument))
            else:
                numbers.append(self.number(name, parameter, argument, numbers))
        steps = [step for term in terms for step in term.steps]
        if len(steps) >= MOST_STEPS:
            raise self.error(f"written out, it has more than {MOST_STEPS:,} steps.", place)
        steps.append(Step("call", name, tuple(numbers), place))
        furthest = Reach(
            warmup=max(term.reach.warmup for term in terms),
            memory=max(term.reach.memory for term in terms),
            endless=any(term.reach.endless for term in terms),
        )
        if numbers:
            furthest = reach(name, numbers, furthest)
        return _Term(tuple(steps), place, furthest, any(term.foreign for term in terms))

    def number(self, name: str, parameter: str, argument: _Term, before: Sequence[float]) -> float:
        """The checked value of a numeric parameter, which follows the numbers `before`."""
        problem = _wrong_number(name, parameter, argument.number, before)
        if problem:
            raise self.error(f"in {spellings.usage(name)}, {problem}", argument.place)
        value = argument.steps[0].numbers[0]
        if parameter != "q" and value % 1 == 0:
            return int(value)
        return value


class _Definition(_Parser):
    """Reads what a name of `spellings` stands for, as if it stood at `place` in the user's text.

    Args:
        outer: The parser of that text.
        definition: A formula whose bare words are the keys of `bound`.
        bound: The name's arguments.
    """

    def __init__(
        self, outer: _Parser, definition: str, bound: Mapping[str, _Term], place: int
    ) -> None:
        self.definition = definition
        self.bound = bound
        self.place = place
        super().__init__(outer.text, outer.label)

    def tokens(self) -> Iterator[_Token]:
        return (token._replace(place=self.place) for token in _tokens(self.definition))

    def bare(self, word: _Token) -> _Term:
        return self.bound[word.text]

    def spelling(self, word: _Token, arguments: Sequence[_Term]) -> None:
        return None


def _tokens(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        kind = str(found.lastgroup)
        yield _Token(kind, spellings.SIGNS.get(found[kind], found[kind]), found.start(kind))


def _rounded_down(window: _Term) -> _Term:
    if window.number is None or not 1 <= window.number < math.inf:
        return window
    step = Step("number", "", (float(math.floor(window.number)),), window.place)
    return window._replace(steps=(step,))


def _as_group(term: _Term) -> _Term:
    """A group's name needs no `$` in our own spelling either."""
    if term.steps[-1].kind != "field":
        return term
    return term._replace(steps=(term.steps[-1]._replace(kind="group"),), foreign=False)


def _wrong_number(name: str, parameter: str, value: float | None, before: Sequence[float]) -> str:
    """Why `value` cannot be this parameter of the operator, after the numbers `before`; or ''."""
    if value is None:
        value = math.nan  # It is a formula, and NaN lies in no range.
    if parameter == "q":
        if 0 <= value <= 1:
            return ""
        return "q is a share from 0 to 1."
    if parameter == "weight":
        window = before[0]
        if window / WIDEST <= value <= window:
            return ""
        return "weight is a number above 0, and up to the window."
    return _wrong_window(name, parameter, value)


def _wrong_window(name: str, parameter: str, value: float) -> str:
    """As `_wrong_number`, for a `window`, `bars` or a `span`."""
    if value < 0:
        return "a negative number would read the future."
    least = OPERATORS[name].least
    if least <= value <= WIDEST and value.is_integer():
        return ""
    problem = f"{parameter} is a whole number from {least} to {WIDEST:,}"
    if parameter == "span":
        if 1 / WIDEST <= value < 1:
            return ""
        problem += f", or a share from {1 / WIDEST} to below 1"
    if name in ("Max", "Min"):
        return f"{problem}. To choose between two values, write Greater(x, y) or Less(x, y)."
    if value == 0:
        return f"{problem}. Qlib's 0, the whole history, depends on where the data starts."
    return f"{problem}."
