"""The options with which prices are read, and the results: one ticker's bars, or many tickers'."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.readers.table import Reading


@dataclass(frozen=True)
class PriceFile:
    """One ticker's clean bars, and what was noticed while reading them.

    A dataset's `read` returns one, most simply from `self.read_frame(frame)`.

    Rows that are no bars are left out: exact duplicates, rows without a close, rows of zeros for a
    halt, and weekends and holidays that repeat the bar before or were interpolated. A weekday
    counts as filled only on more evidence than its close, since real closes repeat too. A vendor's
    rare copy of a whole bar is kept and named. A last row within the weekly or monthly bar before
    it is merged into that bar.

    Where the file states no adjustment, each large jump is judged by its own bar and the 60 before
    it. A repair rescales that bar and the later ones, and never an earlier one.

    - A change of unit, by about 100, 1,000, 10,000 or a million times, is undone.
    - So is a certain split: the bar opens at a usual ratio to the close before (1.5, 2 to 8, 10,
      12, 15, 20, 25, 30, 40 or 50), and has an ordinary range and volume. A spin-off that looks
      like one is undone too.
    - If the ratio fits but the rest is unknown or unusual, the jump is kept, with a warning.
    - It is a real move if it came during the day, with a surge of trading, after more than six days
      without a bar, or in a market that trades all week.

    The quotes are a column `quoted_close`; else a raw close beside an adjusted close, a factor or a
    column of returns; else the close over a factor that leads to whole cents, as Qlib's does.
    Adjusted closes that end in whole cents give the last quotes only. Other adjusted prices give
    none, and they are recognised by `adjusted=true`, a column's name, the money traded, or Chinese
    closes between two ticks. Volumes that are not whole numbers count as adjusted with the prices.
    Whole ones count as traded, although Yahoo's are adjusted for splits.

    Attributes:
        bars: (bars, columns), indexed by local days or wall times, which are naive and always
            rise. It has a `close` that is never NaN, those of `open`, `high`, `low` and `volume`
            that the file has, and then the file's other numeric columns as they are written. An
            open that equals the previous close in the file does so here too, however prices were
            adjusted.
        findings: Sentences on how the file was read.
        plain_close: (bars,): the close as written, before any adjustment or repair.
        warnings: Those findings that bear on a result.
        quotes: What was traded on each day, as `Market.quotes` has it. None if that is `bars`.
        saved: When the file was last written, in UTC.
        ticker: The one that a table of a single instrument names, if it names any.

    Example:
        >>> file = nextbell.PriceFile(prices[["close"]], findings=("Only the closes are kept.",))
        >>> file.bars.shape
        (400, 1)
    """

    bars: pd.DataFrame
    findings: tuple[str, ...]
    plain_close: pd.Series | None = None
    warnings: tuple[str, ...] = ()
    quotes: pd.DataFrame | None = None
    saved: pd.Timestamp | None = None
    ticker: str | None = None


@dataclass(frozen=True)
class AllPrices:
    """A `PriceFile` for each ticker of a source, under the source's own spelling.

    A bad row costs only itself, since a stock's late fault must not remove its earlier bars.

    Attributes:
        files: Each ticker's bars and findings. One with no rows in the span is absent.
        left_out: For each ticker without a usable bar, the reason.
        findings: Those that concern the whole table, such as which column is which.
        unread: The table's tickers that were not asked for.
        warnings: Those of `findings` that bear on a result.
    """

    files: dict[str, PriceFile]
    left_out: dict[str, str] = field(default_factory=dict)
    findings: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PriceReading(Reading):
    """The options for reading prices, beside those for any file.

    Attributes:
        timezone: The exchange's, to which stamps with an offset are converted.
        start: The first time to read. Earlier rows cannot block the file.
        end: The last day to read. Later rows cannot block the file.
        adjusted: Whether every jump is a real move, and nothing is undone.
        splits_adjusted: Whether no jump is a split. A change of unit is still undone.
        qlib_volumes: For a Qlib folder, whether its volumes are `adjusted` or as `traded`.
        volume_unit: The shares in one unit of volume. None goes by the file.
        skip_bad_rows: Leave out rows with a close at or below zero, and rows that share a date
            but differ, instead of refusing the file.
    """

    prefix: str = "dataset."
    timezone: str | None = None
    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None
    adjusted: bool = False
    splits_adjusted: bool = False
    qlib_volumes: str | None = None
    volume_unit: float | None = None
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        unit = self.volume_unit
        if unit is not None and not (type(unit) in (int, float) and 0 < unit < np.inf):
            raise UserError(f"dataset.volume_unit={unit} must be a number of shares, such as 100.")
