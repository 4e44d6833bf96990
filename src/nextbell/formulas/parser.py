"""From a formula's text to its steps. The text is read here, and is never run as Python."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal, NamedTuple

from nextbell.core.errors import UserError
from nextbell.core.quoting import quoted
from nextbell.formulas.operators import OPERATORS, Reach, reach

LONGEST, DEEPEST, WIDEST = 2_000, 50, 5_000  # In characters, in brackets, and in bars.

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<field>\$\w+)"
    r"|(?P<word>\w+)|(?P<sign>\*\*|[<>=!]=|\S)|(?P<end>\Z))"
)
# Each sign's operator, and how tightly it binds.
_BETWEEN = {
    "|": ("Or", 1), "&": ("And", 2),
    ">": ("Gt", 3), ">=": ("Ge", 3), "<": ("Lt", 3), "<=": ("Le", 3), "==": ("Eq", 3),
    "!=": ("Ne", 3), "+": ("Add", 4), "-": ("Sub", 4), "*": ("Mul", 5), "/": ("Div", 5),
    "**": ("Power", 7),
}  # fmt: skip
_BEFORE = {"-": "Neg", "~": "Not", "+": ""}
_COMPARISON, _PREFIX = 3, 6
_OTHER_INSTRUMENT = "Give the other instrument as an attribute, such as $index_close, or in series."
_REPORTS = "Reports are attributes, known from their announcement: write $roe for P($$roe)."
_HINTS = {
    "ChangeInstrument": _OTHER_INSTRUMENT, "Mask": _OTHER_INSTRUMENT, "P": _REPORTS,
    "PRef": _REPORTS, "^": "A power is written **.", "=": "Equality is written ==.",
}  # fmt: skip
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
    """

    label: str
    text: str
    steps: tuple[Step, ...]
    reach: Reach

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
    looks_back = parser.formula()
    if parser.token.kind != "end":
        raise parser.unexpected("an operator, such as + or *,")
    return Formula(label, text, tuple(parser.steps), looks_back)


def _error(label: str, text: str, place: int, problem: str) -> UserError:
    start = max(0, place - 60)
    line = "".join(c if c.isprintable() else " " for c in text[start : place + 30])
    return UserError(f"{label}: {problem}\n  {line}\n  {' ' * (place - start)}^")


class _Token(NamedTuple):
    kind: str
    text: str
    place: int


class _Parser:
    """Precedence climbing. Each method adds the steps that it reads, and returns their reach."""

    def __init__(self, text: str, label: str) -> None:
        self.text, self.label, self.depth = text, label, 0
        self.steps: list[Step] = []
        self._tokens = (
            _Token(kind, found[kind], found.start(kind))
            for found in _TOKEN.finditer(text)
            if (kind := found.lastgroup)
        )
        self.token = next(self._tokens)

    def take(self) -> _Token:
        token, self.token = self.token, next(self._tokens, self.token)
        return token

    def error(self, problem: str, token: _Token | None = None) -> UserError:
        return _error(self.label, self.text, (token or self.token).place, problem)

    def unexpected(self, wanted: str) -> UserError:
        found = "the end" if self.token.kind == "end" else quoted(self.token.text)
        hint = _HINTS.get(self.token.text, "" if "$" in self.text else _SHELL)
        return self.error(f"{wanted} was expected, not {found}. {hint}".strip())

    def formula(self, binding: int = 0) -> Reach:
        self.depth += 1
        if self.depth > DEEPEST:
            raise self.error(f"it is nested more than {DEEPEST} deep.")
        looks_back, compared = self.operand(), False
        while (found := _BETWEEN.get(self.token.text)) and found[1] > binding:
            name, strength = found
            if compared and strength == _COMPARISON:
                raise self.error("comparisons do not chain. Write (a < b) & (b < c).")
            sign, compared = self.take(), strength == _COMPARISON
            looks_back = _furthest([looks_back, self.formula(min(strength, _PREFIX))])
            self.steps.append(Step("call", name, (), sign.place))
        self.depth -= 1
        return looks_back

    def operand(self) -> Reach:
        kind, text, place = self.token
        if kind not in ("number", "field", "word") and text not in (*_BEFORE, "("):
            raise self.unexpected("a number, a $field or a function")
        token = self.take()
        if kind == "word":
            return self.call(token)
        if kind == "sign":
            looks_back = self.formula(0 if text == "(" else _PREFIX)
            if text == "(":
                self.expect(")", "a closing bracket")
            elif _BEFORE[text]:
                self.steps.append(Step("call", _BEFORE[text], (), place))
            return looks_back
        if kind == "number":
            self.steps.append(Step("number", "", (float(text),), place))
        else:
            self.steps.append(Step("field", text[1:], (), place))
        return Reach()

    def expect(self, sign: str, wanted: str) -> None:
        if self.token.text != sign:
            raise self.unexpected(wanted)
        self.take()

    def call(self, word: _Token) -> Reach:
        name = word.text
        if name not in OPERATORS:
            raise self.error(_unknown(name, called=self.token.text == "("), word)
        operator = OPERATORS[name]
        usage = f"{name}({', '.join(operator.parameters)})"
        parts, numbers = [], []
        for position, parameter in enumerate(operator.parameters):
            sign = "," if position else "("
            self.expect(sign, f"in {usage}, {quoted(sign)} and then {parameter}")
            if parameter in ("x", "y", "z"):
                parts.append(self.formula())
            elif parameter == "group":
                parts.append(self.group())
            else:
                numbers.append(self.number(usage, parameter, operator.least))
        self.expect(")", f"the closing bracket of {usage}")
        self.steps.append(Step("call", name, tuple(numbers), word.place))
        return reach(name, numbers[0], _furthest(parts)) if numbers else _furthest(parts)

    def group(self) -> Reach:
        if self.token.kind == "word" and self.token.text not in OPERATORS:
            word = self.take()
            self.steps.append(Step("group", word.text, (), word.place))
            return Reach()
        looks_back = self.formula()
        if self.steps[-1].kind == "field":
            self.steps[-1] = self.steps[-1]._replace(kind="group")
        return looks_back

    def number(self, usage: str, parameter: str, least: int) -> float:
        if self.token.text == "-" and parameter != "q":
            raise self.error(f"in {usage}, a negative number would read the future.")
        if self.token.kind != "number":
            raise self.unexpected(f"in {usage}, a plain number for {parameter}")
        value = float(self.token.text)
        if parameter == "q":
            if value > 1:
                raise self.error(f"in {usage}, q is a share from 0 to 1.")
        elif least <= value <= WIDEST and value.is_integer():
            value = int(value)
        elif not (parameter == "span" and 1 / WIDEST <= value < 1):
            share = f", or a share from {1 / WIDEST} to below 1" if parameter == "span" else ""
            whole = " Qlib's 0, the whole history, depends on where the data starts." * (value == 0)
            raise self.error(
                f"in {usage}, {parameter} is a whole number from {least} to {WIDEST:,}{share}."
                + whole
            )
        self.take()
        return value


def _furthest(parts: list[Reach]) -> Reach:
    return Reach(*map(max, zip(*parts, strict=True)))


def _unknown(name: str, called: bool) -> str:
    if not called:
        return f"{quoted(name)} is not known. A field starts with $, as in $close."
    spelt = {known.casefold(): known for known in OPERATORS}
    near = get_close_matches(name.casefold(), spelt, 1)
    advice = f"Did you mean {spelt[near[0]]}?" if near else f"Use one of: {', '.join(OPERATORS)}."
    return f"there is no function {quoted(name)}. {_HINTS.get(name, advice)}"
