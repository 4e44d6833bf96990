"""FRED-MD's figures as they stood at the end of each month, from its monthly editions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.storable import DataFile
from nextbell.data import fred_md_archive
from nextbell.data.published import locate
from nextbell.data.side import Side, Source
from nextbell.data.transforms import Output, input_columns, listed, parse_outputs

log = logging.getLogger(__name__)

MAX_AGE = pd.Timedelta(days=70)
# An edition shows the data at the end of its month. This is when that month has ended everywhere.
_UNTIL_KNOWN = pd.DateOffset(months=1, hours=12)


@dataclass
class FredMd(Source):
    """Features from FRED-MD (McCracken and Ng, 2016), each as it stood in the newest edition.

    An edition is known from the end of its month. A change or a ratio is taken within one edition,
    since the next may be rebased. A feature is missing while the editions lack its column.

    Attributes:
        file: A zip archive with a CSV file for each edition, named by its month, as `2008-10.csv`
            or `FRED-MD_2008m10.csv`. It is downloaded when absent.
        columns: As for a `SideSeries`.
        aliases: A column's names in other editions.
        regions: The markets that get these features; by default all.
    """

    reaches = (DataFile("file"),)

    file: str = "factors/fred_md_vintages.zip"
    columns: Mapping[str, Any] | Sequence[str] = field(default_factory=dict)
    aliases: Mapping[str, str | Sequence[str]] | None = None
    regions: Sequence[str] = ()

    def load(self, data_dir: Path, refresh: bool = False) -> Side:
        return replace(self._side(data_dir, refresh), revised=None)

    def load_with_revisions(self, data_dir: Path) -> Side:
        return self._side(data_dir, refresh=False)

    def due(self, time: pd.Timestamp) -> pd.Timestamp:
        return time - MAX_AGE

    def serves(self, region: str | None) -> bool:
        return region is None or not self.regions or region in listed(self.regions)

    def _side(self, data_dir: Path, refresh: bool) -> Side:
        """The revised records come at the same times, so that only their values differ."""
        owner = f"The side series {self.file}"
        outputs = parse_outputs(self.columns, owner)
        inputs = input_columns(outputs, self.aliases, owner)
        tables = fred_md_archive.read(self._archive(data_dir, refresh), inputs)
        both = pd.concat(
            {name: _prints(output, tables) for name, output in outputs.items()}, axis="columns"
        ).sort_index()
        if both.empty:
            raise UserError(f"{owner}: its editions have too few months for its transforms.")
        editions, periods = (
            pd.DatetimeIndex(both.index.get_level_values(level), tz="UTC").as_unit("ns")
            for level in (0, 1)
        )
        both = both.set_axis((editions + _UNTIL_KNOWN).rename("known"))
        then, last = (
            Side(both.xs(view, axis="columns", level=1), periods, MAX_AGE)
            for view in ("then", "last")
        )
        return replace(then, revised=last)

    def _archive(self, data_dir: Path, refresh: bool) -> Path:
        path = locate(self.file, data_dir)
        if refresh or not path.exists():
            try:
                fred_md_archive.update(path, data_dir)
            except UserError as error:
                if not path.exists():
                    raise UserError(
                        f"{path} does not exist. {error} Get the monthly editions from "
                        f"{fred_md_archive.PAGE} and save them there in one zip archive."
                    ) from error
                log.warning("Using %s as it is. %s", path, error)
        return path


def _prints(output: Output, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """What each edition added to a feature, indexed by edition and period.

    `then` is the value in that edition, and `last` the value in the last edition that has it. The
    first edition adds only its newest period. One that adds no period counts if it revises the
    newest.
    """
    table = output.in_each_edition(tables)
    values, periods, editions = table.to_numpy(), [], []
    newest, standing = -1, np.nan
    for edition in range(values.shape[1]):
        have = np.flatnonzero(np.isfinite(values[:, edition]))
        if not len(have) or have[-1] < newest:
            continue
        if have[-1] == newest and values[newest, edition] == standing:
            continue
        added = have[have > newest] if 0 <= newest < have[-1] else have[-1:]
        periods += added.tolist()
        editions += [edition] * len(added)
        newest, standing = have[-1], values[have[-1], edition]
    last = table.ffill(axis="columns").to_numpy()[periods, -1]
    index = pd.MultiIndex.from_arrays([table.columns[editions], table.index[periods]])
    return pd.DataFrame({"then": values[periods, editions], "last": last}, index)
