"""The names of Alpha101 (Kakushadze, 2016) and GTJA191 (Guotai Junan, 2017), in our operators.

A name of `OPERATORS`, spelt exactly so and applied to `$fields`, keeps its meaning. Any other is
looked up here, whatever its case. A name that could mean two things is refused with both.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, Protocol

from nextbell.core.errors import UserError, quoted
from nextbell.features.formulas.operators import OPERATORS

SIGNS = {
    "^": "**", ".^": "**", ".*": "*", "./": "/", "=": "==", "&&": "&", "||": "|", "!": "~",
    "AND": "&", "OR": "|",
    # As they are pasted from a PDF.
    "\N{EN DASH}": "-", "\N{MINUS SIGN}": "-", "\N{FULLWIDTH COMMA}": ",",
}  # fmt: skip

_RETURN = "$close / Ref($close, 1) - 1"
_PAIRED = "y + 0 * x"  # On the bars where x is known too.
_BETA = f"Cov(x, y, n) / Var({_PAIRED}, n)"
# Names that share a definition are parted by `|`. The window `n` is rounded down.
NAMES = {
    "returns|ret": _RETURN,
    "hd": "Delta($high, 1)",
    "ld": "-Delta($low, 1)",
    "tr": "Greater($high, Ref($close, 1)) - Less($low, Ref($close, 1))",
    "dtm": "If($open <= Ref($open, 1), 0, Greater($high - $open, Delta($open, 1)))",
    "dbm": "If($open >= Ref($open, 1), 0, Greater($open - $low, Delta($open, 1)))",
    "abs(x)": "Abs(x)",
    "sign(x)": "Sign(x)",
    "log|ln(x)": "Log(x)",
    "exp(x)": "Exp(x)",
    "sqrt(x)": "Sqrt(x)",
    "pow|power(x, y)": "x ** y",
    "signedpower|signed_power(x, y)": "Sign(x) * Abs(x) ** y",
    "max(x, y)": "Greater(x, y)",
    "min(x, y)": "Less(x, y)",
    "if|if_else(x, y, z)": "If(x, y, z)",
    "filter(x, y)": "If(y, x, 0 / 0)",
    "rank(x)": "CSRank(x)",
    "scale(x)": "x / CSSum(Abs(x))",
    "scale(x, y)": "y * x / CSSum(Abs(x))",
    "indneutralize|group_neutralize(x, group)": "x - GroupMean(x, group)",
    "delay|ref|ts_delay(x, n)": "Ref(x, n)",
    "delta|ts_delta(x, n)": "Delta(x, n)",
    "sum|ts_sum(x, n)": "Sum(x, n)",
    "sumif(x, n, y)": "Sum(If(y, x, 0), n)",
    "count(x, n)": "Sum(Abs(x) > 0, n)",
    "product|prod|ts_product(x, n)": "Product(x, n)",
    "mean|ma|ts_mean(x, n)": "Mean(x, n)",
    "sma|smean(x, n, m)": "SMA(x, n, m)",
    "decay_linear|decaylinear|ts_decay_linear(x, n)": "WMA(x, n)",
    "stddev|std|ts_std|ts_stddev|ts_std_dev(x, n)": "Std(x, n)",
    "ts_median(x, n)": "Med(x, n)",
    "ts_max|tsmax(x, n)": "Max(x, n)",
    "ts_min|tsmin(x, n)": "Min(x, n)",
    "ts_argmax(x, n)": "IdxMax(x, n)",
    "ts_argmin(x, n)": "IdxMin(x, n)",
    "highday(x, n)": "Count(1, n) - IdxMax(x, n)",
    "lowday(x, n)": "Count(1, n) - IdxMin(x, n)",
    "ts_rank|tsrank(x, n)": "Rank(x, n)",
    "correlation|corr|ts_corr(x, y, n)": "Corr(x, y, n)",
    "covariance|coviance|cov|ts_cov|ts_covariance(x, y, n)": "Cov(x, y, n)",
    "regbeta(x, n)": "Slope(x, n)",  # Written REGBETA(x, SEQUENCE(n)).
    "regresi(x, n)": "Resi(x, n)",
    "regbeta(x, y, n)": _BETA,
    "regresi(x, y, n)": f"x - Mean(x + 0 * y, n) - {_BETA} * (y - Mean({_PAIRED}, n))",
}
_AVERAGE_VOLUME = re.compile(r"adv([0-9]{1,4})", re.IGNORECASE)
REGRESSIONS = ("regbeta", "regresi")

_OTHER_INSTRUMENT = "Give the other instrument as an attribute, such as $index_close, or in series."
_REPORTS = "Reports are attributes, known from their announcement: write $roe for P($$roe)."
# For a function that is refused whatever its arguments.
FUNCTION_HINTS = {
    "changeinstrument": _OTHER_INSTRUMENT,
    "mask": _OTHER_INSTRUMENT,
    "p": _REPORTS,
    "pref": _REPORTS,
    "constant": "Write the bare number.",
    "feature": "Write the field with a $, as in $close.",
    "sequence": "It stands only in REGBETA(x, SEQUENCE(n)) and REGRESI(x, SEQUENCE(n)).",
    "sumac": "For a window's sum, write Sum(x, window).",
}
# For a field that the data lacks.
FIELD_HINTS = {
    "vwap": "(high + low + close) / 3 comes near it.",
    "amount": "close * volume comes near it.",
    "cap": "Give the market value as an attribute of that name, or write $float_value.",
    "self": "A formula cannot read its own earlier values.",
    "banchmarkindexopen": _OTHER_INSTRUMENT,
    "banchmarkindexclose": _OTHER_INSTRUMENT,
    "benchmarkindexopen": _OTHER_INSTRUMENT,
    "benchmarkindexclose": _OTHER_INSTRUMENT,
}
# By name and number of arguments.
_TWO_MEANINGS = {
    ("rank", 2): "Rank(x, window) over time, as in Qlib, or CSRank(x) across stocks",
    ("max", 2): "ts_max(x, n) over time, as in Alpha101, or Greater(x, y), as in GTJA191",
    ("min", 2): "ts_min(x, n) over time, as in Alpha101, or Less(x, y), as in GTJA191",
    ("count", 2): "Count($x, window) of known values, as in Qlib, or COUNT(test, window) of the "
    "bars on which a test holds, as in GTJA191",
    ("wma", 2): "decay_linear(x, window) with linear weights, as in Qlib, or "
    "Decay(x, window, 0.9) with weights 0.9 ** age, as in GTJA191",
    ("sma", 2): "the plain Mean(x, window), or GTJA191's exponential SMA(x, window, weight)",
    ("less", 2): "the lesser value, Less(x, y), as in Qlib, or the test x < y",
    ("greater", 2): "the greater value, Greater(x, y), as in Qlib, or the test x > y",
    ("ts_arg_max", 2): "IdxMax(x, window), from the window's start, or HIGHDAY(x, n), in bars ago",
    ("ts_arg_min", 2): "IdxMin(x, window), from the window's start, or LOWDAY(x, n), in bars ago",
}


class Argument(Protocol):
    """A parsed argument of a call, as far as the call's meaning may depend on it."""

    @property
    def number(self) -> float | None:
        """Its value, if it is a plain number."""

    @property
    def is_test(self) -> bool:
        """Whether it is a comparison or a logical operation."""

    @property
    def foreign(self) -> bool:
        """Whether it has a field without a `$`."""


class Spelling(NamedTuple):
    """A name's parameters, and the formula of them that it stands for."""

    parameters: tuple[str, ...]
    definition: str


def _spellings() -> dict[tuple[str, int], Spelling]:
    """`NAMES`, by each name and its number of parameters."""
    spellings = {}
    for heading, definition in NAMES.items():
        names, _, listed = heading.removesuffix(")").partition("(")
        parameters = tuple(re.findall(r"\w+", listed))
        for name in names.split("|"):
            spellings[name, len(parameters)] = Spelling(parameters, definition)
    return spellings


_SPELLINGS = _spellings()


def series(word: str) -> str | None:
    """The definition of a word such as `returns` or `adv20`. None for any other, a field."""
    average = _AVERAGE_VOLUME.fullmatch(word)
    if average:
        return f"Mean($close * $volume, {average[1]})"
    spelling = _SPELLINGS.get((word.casefold(), 0))
    return spelling.definition if spelling else None


def doubts(text: str) -> tuple[str, ...]:
    """Warnings for a formula that may not mean what its author did."""
    words = re.findall(r"\w+", text.casefold())
    if "volume" not in words or not any(map(_AVERAGE_VOLUME.fullmatch, words)):
        return ()
    return (
        "adv20 and its like are money, as Alpha101 defines them, and volume is shares. To compare "
        "the two, write mean(volume, 20), which other libraries take adv20 for.",
    )


def function(name: str, arguments: Sequence[Argument]) -> Spelling | None:
    """What a call stands for, or None if it is one of `OPERATORS` as it is written.

    Raises:
        UserError: If it has no meaning, or two.
    """
    count = len(arguments)
    ours = name in OPERATORS and len(OPERATORS[name].parameters) == count
    if ours and not any(argument.foreign for argument in arguments):
        return None
    meanings = _two_meanings(name, arguments)
    if meanings:
        raise UserError(f"{name} has two meanings here. Write {meanings}.")
    if (name.casefold(), count) in _SPELLINGS:
        return _SPELLINGS[name.casefold(), count]
    if ours:
        return None
    if name in OPERATORS:
        raise UserError(f"{name} is written {usage(name)}.")
    forms = [
        _usage_of(known, size) for known, size in _SPELLINGS if known == name.casefold() and size
    ]
    if forms:
        raise UserError(f"{name} is written {' or '.join(forms)}.")
    raise UserError(f"there is no function {quoted(name)}. {_advice(name, count)}")


def usage(name: str) -> str:
    """One of `OPERATORS` with its parameters, such as `Corr(x, y, window)`."""
    return f"{name}({', '.join(OPERATORS[name].parameters)})"


def _usage_of(name: str, count: int) -> str:
    return f"{name}({', '.join(_SPELLINGS[name, count].parameters)})"


def _two_meanings(name: str, arguments: Sequence[Argument]) -> str | None:
    """Both of them, unless the spelling or the arguments settle which is meant."""
    folded = name.casefold()
    last = arguments[-1].number
    if name in ("Rank", "Greater", "Less") and len(arguments) == 2:
        return None
    if name == "Rank" and not arguments[0].foreign:
        return _TWO_MEANINGS.get(("rank", 2))
    if folded in ("max", "min") and (last is None or last < 1):
        return None
    if folded == "count" and (name == "COUNT" or arguments[0].is_test):
        return None
    return _TWO_MEANINGS.get((folded, len(arguments)))


def _advice(name: str, count: int) -> str:
    """Only a name within one slip of the pen is offered, and only if it takes these arguments."""
    offers: dict[str, str] = {}
    for known, operator in OPERATORS.items():
        if len(operator.parameters) == count:
            offers[known.casefold()] = usage(known)
            offers.setdefault(known.removeprefix("CS").casefold(), usage(known))
            if {"window", "span", "bars"} & set(operator.parameters):
                offers[f"ts{known.casefold()}"] = usage(known)
    for (known, parameters), spelling in _SPELLINGS.items():
        if parameters == count:
            offer = f"{_usage_of(known, count)}, which is {spelling.definition}"
            offers.setdefault(known.replace("_", ""), offer)
    typed = name.casefold().replace("_", "")
    if typed in offers:
        return f"Did you mean {offers[typed]}?"
    near = [known for known in offers if _one_slip(typed, known)]
    if not near:
        return f"Use one of: {', '.join(OPERATORS)}."
    return f"Did you mean {'; or '.join(dict.fromkeys(offers[known] for known in near))}?"


def _one_slip(typed: str, known: str) -> bool:
    """Whether one letter is wrong, missing, added or moved, in a name that is long enough to tell.

    The first letter must agree, since it tells `ts` over time from `cs` across stocks.
    """
    blocks = SequenceMatcher(None, typed, known).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    return typed[:1] == known[:1] and shared >= max(3, len(typed) - 1, len(known) - 1)
