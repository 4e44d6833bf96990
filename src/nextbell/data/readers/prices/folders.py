"""A folder of price files: one for each ticker, or one for each day, period or field."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Self

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.progress import track
from nextbell.data.readers.dates import date_columns
from nextbell.data.readers.formats import COMPRESSED, SUFFIXES, open_table, table_from_frame
from nextbell.data.readers.names import columns_for, plain, role_name
from nextbell.data.readers.prices.layout import Layout
from nextbell.data.readers.table import MAX_ROWS, Reading, Table, check_limit, labels
from nextbell.data.tickers import label, matches

ENDINGS = (*SUFFIXES, *COMPRESSED)
TABLE = "prices"  # A file of this name is the table of all tickers.
_DAY = re.compile(r"(?:19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d|[0-3]\d[A-Za-z]{3}(?:19|20)\d\d")


def price_files(path: Path, ignored: Collection[Path] = ()) -> list[Path]:
    """The files in `path`, or else in its subfolders, but for hidden ones and Excel's locks."""
    others = [other.expanduser().resolve() for other in ignored]

    def holds_prices(file: Path) -> bool:
        if not file.name.lower().endswith(ENDINGS):
            return False
        hidden = any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        return not hidden and file.resolve() not in others

    on_top = list(filter(holds_prices, sorted(path.glob("*"))))
    return on_top or list(filter(holds_prices, sorted(path.glob("**/*"))))


@dataclass(frozen=True)
class Folder:
    """A folder of price files.

    Attributes:
        path: The folder.
        paths: Its price files, in the order of their names.
        reading: The user's options, which hold for all of them.
    """

    path: Path
    paths: list[Path]
    reading: Reading

    @classmethod
    def at(cls, path: Path, reading: Reading, ignored: Collection[Path] = ()) -> Self:
        """The folder with its `price_files`, which it must have."""
        paths = price_files(path, ignored)
        if not paths:
            raise UserError(
                f"{path} holds no price file ({', '.join(SUFFIXES)}), and is no Qlib data folder."
            )
        return cls(path, paths, reading)

    @property
    def names(self) -> list[str]:
        """Each file's name without its endings."""
        return [bare_name(path) for path in self.paths]

    def joined(self) -> Table | None:
        """All the files as one table, unless each holds one ticker."""
        if TABLE in self.names:
            return open_table(self.paths[self.names.index(TABLE)], self.reading)
        roles = [role_name(name) if len(name) > 2 else "" for name in self.names]
        if "close" in roles and all(roles):
            return self._by_field()
        sample = self.paths[:: math.ceil(len(self.paths) / 5)]
        if 2 * sum(map(self._holds_several, sample)) <= len(sample):
            return None
        tables = [self._dated(path) for path in track(self.paths, "Reading prices")]
        return replace(_stacked(tables), name=f"{self.path} (its files in a row)")

    def by_ticker(self, wanted: Collection[str] | None) -> Iterator[tuple[str, Table | UserError]]:
        """Each ticker's table, or why it has none. A ticker inside a file outranks its name."""
        self._refuse_twins()
        named = set(matches(wanted or (), self.names).values())
        paths = [path for path in self.paths if not named or bare_name(path) in named]
        others: dict[str, list[Table]] = defaultdict(list)
        for path in track(paths, "Reading prices"):
            name = bare_name(path)
            try:
                table = open_table(path, self.reading)
                inside = _ticker_inside(table, name)
            except UserError as error:
                yield name, error
                continue
            if inside is None:
                if named or wanted is None:
                    yield name, table
            elif matches([inside], self.names):
                yield name, UserError(f"{path.name} holds {inside}, which has a file of its own.")
            elif wanted is None or matches(wanted, [inside]):
                others[inside].append(table)
            elif named:
                yield name, UserError(f"{path.name} holds {inside}.")
        yield from ((ticker, _stacked(tables)) for ticker, tables in others.items())

    def _refuse_twins(self) -> None:
        seen: dict[str, Path] = {}
        for name, path in zip(self.names, self.paths, strict=True):
            twin = seen.setdefault(label(name), path)
            if twin != path:
                raise UserError(f"{twin} and {path} name the same ticker. Remove one of them.")

    def _holds_several(self, path: Path) -> bool:
        """Whether a file has several tickers on one date. One that was renamed has not."""
        with suppress(UserError):
            table = self._dated(path)
            layout = Layout.of(table)
            if layout.ticker_column is None:
                return len(layout.by_ticker) > 1 and bool(re.search(r"\d{2}", path.stem))
            pairs = table.cells[[*layout.dates, layout.ticker_column]].drop_duplicates()
            return bool(pairs.duplicated(layout.dates).any())
        return False

    def _dated(self, path: Path) -> Table:
        """A file's table. If it has no dates, its name gives its day."""
        table = open_table(path, self.reading)
        day = _DAY.search(path.name)
        if day and "date" not in self.reading.named_columns:
            try:
                date_columns(table, "")
            except UserError:
                return table.with_dates(day[0].replace("_", "-"))
        return table

    def _by_field(self) -> Table:
        """Wide tables such as close.csv and volume.csv, side by side."""
        parts = {}
        for name, path in zip(self.names, self.paths, strict=True):
            table = open_table(path, self.reading)
            place = date_columns(table, "a header named date")[0]
            dates = table.text(place)
            cells = table.cells.set_axis(list(table.header), axis="columns").set_axis(dates)
            others = [position != place for position in table.cells]
            parts[name] = cells.loc[~dates.duplicated().to_numpy(), others]
        frame = pd.concat(parts, axis="columns").rename_axis("date")
        joined = table_from_frame(frame, str(self.path), self.reading)
        return replace(joined, saved=table.saved, bare_commas=table.bare_commas)


def bare_name(path: Path) -> str:
    """A file's name without the endings of its format: BRK.B of BRK.B.csv.gz."""
    while path.suffix.lower() in ENDINGS:
        path = path.with_suffix("")
    return path.name


def _ticker_inside(table: Table, name: str) -> str | None:
    """The one ticker that a file holds, if that is not the `name` of the file."""
    columns = columns_for("ticker", table.header)
    held = {plain(table.header[p]): labels(table.text(p)) for p in columns}
    if any(matches([name], own) for own in held.values()):
        return None
    symbols = [own for title, own in held.items() if title != "name" and len(own) == 1]
    return symbols[-1][0] if symbols else None


def _stacked(tables: Sequence[Table]) -> Table:
    """The tables one below the other, with columns of one name in line."""
    # A column's place goes by its name, its ticker, and how often its table has had both.
    places: dict[tuple[str, str, int], int] = {}
    header: dict[int, str] = {}
    parts = []
    for table in tables:
        met: Counter[tuple[str, str]] = Counter()
        own = []
        for key in zip_longest(map(str.casefold, table.header), table.tickers, fillvalue=""):
            met[key] += 1
            own.append(places.setdefault((*key, met[key]), len(places)))
        header |= dict(zip(own, table.header, strict=True))
        parts.append(table.cells.set_axis(own, axis="columns"))
    check_limit(tables[0].name, sum(map(len, parts)), MAX_ROWS, "rows with the files beside it")
    cells = pd.concat(parts, ignore_index=True)
    return replace(
        tables[0],
        header=tuple(header.values()),
        cells=cells.set_axis(cells.index + 2),
        tickers=tuple(key[1] for key in places) if tables[0].tickers else (),
        bare_commas=all(table.bare_commas for table in tables),
        saved=max(table.saved for table in tables if table.saved),
    )
