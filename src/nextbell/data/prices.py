"""Price files, read as they were saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError


@dataclass(frozen=True)
class PriceFile:
    bars: pd.DataFrame
    findings: tuple[str, ...]


def read_prices(
    path: Path,
    *,
    ticker: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
) -> PriceFile:
    if not path.is_file():
        raise UserError(f"There is no file at {path}. Check dataset.path.")
    return prices_from_frame(pd.read_csv(path, index_col=0, parse_dates=True))


def prices_from_frame(frame: pd.DataFrame) -> PriceFile:
    bars = frame.rename(columns=str.lower).filter(["open", "high", "low", "close", "volume"])
    bars.index = pd.DatetimeIndex(bars.index, name="date").as_unit("ns")
    bars = bars.astype(float).where(bars > 0).dropna(subset="close").dropna(axis=1, how="all")
    return PriceFile(bars.sort_index(), ())
