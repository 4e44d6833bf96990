"""Features that are written as formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from nextbell.core.errors import UserError, listing, quoted
from nextbell.core.rounding import TOLERANCE
from nextbell.data.clock import Clock
from nextbell.data.market import BAR_COLUMNS, Market
from nextbell.data.side import Source
from nextbell.data.universe import Universe
from nextbell.features.base import FeatureSet
from nextbell.features.formulas.evaluation import Program, lookback
from nextbell.features.formulas.fields import spelt
from nextbell.features.formulas.parser import Formula, parse
from nextbell.features.side import SideFeatures

MOST = 2_000  # Formulas in one feature set.


@dataclass(eq=False, repr=False)
class Formulas(FeatureSet):
    """A column for each formula, in the spelling of Qlib, Alpha101 or GTJA191.

    A formula reads bars, own columns, attributes and side series, and cannot look ahead. Windows
    count the stock's own bars, skip missing values, and are shorter at the start of its history.

    A formula is never run as Python. It may have 2,000 characters, 50 levels of brackets and
    windows of 5,000 bars, and a set may have 2,000 formulas. `$pe_ratio` reads a column `PE Ratio`,
    and `$vwap` is on the scale of `$close`. `CSRank` is the rank over the count.

    These differ from Qlib: `WMA` is the weighted mean, which Qlib divides by `bars` again; `(a > b)
    + (c > d)` is a sum and not a logical or; `If` of a missing test is missing; `Corr` is missing
    only where a series is flat; and `IdxMax` skips gaps.

    The names of Alpha101 and GTJA191 are read in any case, and fractional windows are rounded down.
    `rank` and `ts_rank` run up to 1. `ts_argmax` is 1 on the window's oldest bar, and `HIGHDAY` is
    0 on its newest. `adv20` is the mean of `close * volume`. `vwap`, `amount`, `cap` and
    `IndClass.sector` need a column or an attribute of that name.

    Args:
        expressions: The formulas by name. Those of a list, or one alone, are named by their text.
        optional: Fields that the data may lack. The formulas that need one are then left out, and
            named in the findings. Any other absent field is an error.
        series: Side series by name. A formula reads their columns as fields.
        compared: Whether `cross_section` applies to these columns.
        tolerance: Numbers that differ by less than this share of their size are equal but for
            rounding. They tie in ranks and comparisons, and their difference is exactly 0.

    Example:
        >>> features = nextbell.Formulas({"gap": "$open / Ref($close, 1)", "mean": "Mean($low, 5)"})
        >>> features.warmup, list(features.formulas())
        (4, ['gap', 'mean'])
    """

    _reads_levels = True

    expressions: Mapping[str, str] | Sequence[str] | str | None = None
    optional: Sequence[str] = ()
    series: Mapping[str, Source] | None = None
    compared: bool = True
    tolerance: float = TOLERANCE

    def formulas(self) -> dict[str, Formula]:
        """Each column's formula, parsed."""
        texts = self._texts()
        if not texts:
            raise UserError(
                "features=formulas needs some, as in "
                """'features.formulas.expressions={reversal: "Ref($close, 5) / $close"}'."""
            )
        if len(texts) > MOST:
            raise UserError(f"A feature set takes {MOST:,} formulas, and this has {len(texts):,}.")
        return {name: parse(text, _label(name, text)) for name, text in texts.items()}

    def check_parameters(self) -> None:
        self.formulas()

    def takes_cross_section(self) -> bool:
        return self.compared

    @property
    def warmup(self) -> int:
        return max(formula.reach.warmup for formula in self.formulas().values())

    @property
    def memory(self) -> int:
        return max(formula.reach.memory for formula in self.formulas().values())

    @property
    def lookback(self) -> int | None:
        return lookback(self.formulas().values())

    def sources(self) -> dict[str, Source]:
        return self._side().sources()

    def transform_panel(self, universe: Universe, since: int = 0) -> Iterator[pd.DataFrame]:
        return self._program(universe).tables(since)

    def left_out(self, market: Market) -> list[str]:
        return self._program(Universe.of(market)).left_out

    def own_columns(self) -> list[str]:
        known = {*BAR_COLUMNS, "vwap", *self._optional()}
        return [name for name in self._fields() if name not in known]

    def given_names(self) -> list[str]:
        return list(self._texts())

    def reads_column(self, name: str) -> bool:
        return spelt(name) in self._fields()

    def findings(self, clock: Clock) -> list[str]:
        return self._side().findings(clock)

    def warnings(self, clock: Clock) -> list[str]:
        doubts = {doubt for one in self.formulas().values() for doubt in one.doubts}
        return [*self._side().warnings(clock), *sorted(doubts)]

    def assumptions(self) -> list[str]:
        names = self.own_columns()
        if not names:
            return []
        return [f"each value of {listing(names)} was known when its date says"]

    def _texts(self) -> dict[str, str]:
        """`expressions` by column name, without those that are set to None."""
        given = self.expressions
        if isinstance(given, str):
            given = [given]
        if not isinstance(given, Mapping):
            given = {text: text for text in given or ()}
        return {str(name): str(text) for name, text in given.items() if text is not None}

    def _side(self) -> SideFeatures:
        return SideFeatures(dict(self.series or {}))

    def _optional(self) -> list[str]:
        names = [self.optional] if isinstance(self.optional, str) else self.optional
        return [spelt(name) for name in names]

    def _fields(self) -> list[str]:
        names = dict.fromkeys(name for one in self.formulas().values() for name in one.fields)
        return list(dict.fromkeys(map(spelt, names)))

    def _program(self, universe: Universe) -> Program:
        return Program(
            self.formulas(),
            universe,
            series=list(self.sources()),
            optional=self._optional(),
            tolerance=float(self.tolerance),
            reads_levels=self._reads_levels,
        )


class FixedFormulas(Formulas):
    """A set of formulas that a subclass gives as `expressions`. None may read a price's level.

    Those that need a field which the data lacks are left out, and named in the findings.

    Args:
        compared: Whether `cross_section` applies to these columns.
        tolerance: As for `Formulas`.
    """

    optional: Sequence[str] = (*BAR_COLUMNS, "vwap")
    series = None
    _reads_levels = False

    def __init__(self, compared: bool = True, tolerance: float = TOLERANCE) -> None:
        self.compared = compared
        self.tolerance = tolerance

    def given_names(self) -> list[str]:
        return []


def _label(name: str, text: str) -> str:
    """What a message calls a formula."""
    if name == text:
        return "The formula"
    return f"The formula {quoted(name)}"
