"""A finding: a sentence that a run tells its reader, with a code and a severity for logic to read.

A run's `findings` and `warnings` are tuples of strings. Those that nextbell acts on are `Finding`s,
so no code depends on their words. Any other string, such as a plug-in's, has the code `OTHER`.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self


class Severity(StrEnum):
    """How far a finding bears on a result."""

    NOTE = "note"  # Says how the data was read.
    WARNING = "warning"  # Must be read before the scores.
    VOID = "void"  # The scores cannot be taken as a result.


class Code(StrEnum):
    """What a finding is about. The values are stored with a run, so they never change."""

    OTHER = "other"
    STALE_OPENS = "stale_opens"  # Opens that only copy the previous close.
    LEVELS_HOLD_FUTURE = "levels_hold_future"  # Prices that were scaled by their whole history.
    SURVIVORSHIP = "survivorship"  # Stocks that may have been chosen with hindsight.
    IDLE_SETTING = "idle_setting"  # A user's setting that did nothing.
    SEARCH = "search"  # Trials that failed or tied, or a grid that was cut short.
    SMOKE_TEST = "smoke_test"  # A run at `budget=smoke`.
    LOOKAHEAD = "lookahead"  # Results that nobody could have had on the day.
    NOT_CHECKED = "not_checked"  # Another tool's forecasts, which cannot be checked for look-ahead.
    NO_VERDICT = "no_verdict"  # A run whose verdict is withheld.


class Finding(str):
    """A sentence with a code and a severity. It prints, compares and hashes as its text.

    Args:
        text: One or more whole sentences.
        code: What it is about: a `Code`, or a plug-in's own word.
        severity: How far it bears on the result.
        settings: The dotted keys of the settings that it is about, if any.

    Example:
        >>> finding = Finding("seed did nothing.", Code.IDLE_SETTING, settings=["seed"])
        >>> print(finding.reworded(f"ridge: {finding}").code)
        idle_setting
    """

    code: str
    severity: Severity
    settings: tuple[str, ...]

    def __new__(
        cls,
        text: str,
        code: str = Code.OTHER,
        severity: Severity = Severity.WARNING,
        settings: Iterable[str] = (),
    ) -> Self:
        """Attach the code, the severity and the settings to the text."""
        finding = super().__new__(cls, text)
        finding.code = code
        finding.severity = Severity(severity)
        finding.settings = tuple(settings)
        return finding

    @classmethod
    def of(cls, text: str, severity: Severity = Severity.WARNING) -> "Finding":
        """`text` itself if it is a finding, or else one with the code `OTHER` and this severity."""
        if isinstance(text, Finding):
            return text
        return cls(text, Code.OTHER, severity)

    @property
    def text(self) -> str:
        """The sentence, as a plain string."""
        return str(self)

    def reworded(self, text: str) -> "Finding":
        """The same finding in other words. An f-string or `+` alone would lose the code."""
        return Finding(text, self.code, self.severity, self.settings)


def with_code(code: str, texts: Iterable[str]) -> list[Finding]:
    """Those of a run's findings or warnings that have this code."""
    return [finding for finding in map(Finding.of, texts) if finding.code == code]
