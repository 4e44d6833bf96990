"""A side file on disk, and the copies of it that are fetched from its publisher."""

import glob
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nextbell.core.errors import UserError
from nextbell.core.files import atomic
from nextbell.data.readers.formats import SUFFIXES

log = logging.getLogger(__name__)

Check = Callable[[Path], object]


def locate(file: str, data_dir: Path) -> Path:
    """The path of `file` in `data_dir`, unless it is absolute or starts with `./`, `../` or `~`."""
    name = str(file)
    if name.replace("\\", "/").startswith(("./", "../", "~")):
        return Path(name).expanduser().absolute()
    return Path(data_dir).expanduser() / name


@contextmanager
def saving(target: Path, data_dir: Path, suffixes: Sequence[str] = SUFFIXES) -> Iterator[Path]:
    """Yield a scratch file for a download. It becomes `target` if the block raises no error."""
    inside = target.resolve().is_relative_to(Path(data_dir).expanduser().resolve())
    if not inside or target.suffix.lower() not in suffixes:
        raise UserError(
            "Downloads are saved only inside data_dir, under a name that ends in one of "
            f"{', '.join(suffixes)}."
        )
    try:
        with atomic(target) as scratch:
            scratch.touch()  # An unwritable folder shows before the wait for the publisher.
            yield scratch
    except OSError as error:
        raise UserError(
            f"{target.parent} cannot be written to ({error.strerror}); data_dir can name another "
            "folder."
        ) from error


@dataclass(frozen=True)
class PublishedFile:
    """A file that is never rewritten. A refresh is kept beside it as `STEM.fetched-TIME.SUFFIX`.

    Attributes:
        content: Fetches the file as its publisher has it now. None if it is saved by hand.
        home: Where a person can get it.
        older: Another file of the same series, which is read first if it is there.
    """

    path: Path
    data_dir: Path
    content: Callable[[], bytes] | None = None
    home: str | None = None
    older: Path | None = None

    def copies(self) -> list[Path]:
        """The copies that are on disk, from the oldest."""
        return [*(p for p in (self.older, self.path) if p and p.exists()), *self.refreshes()]

    def refreshes(self) -> list[Path]:
        """The copies that `refresh` has saved, from the oldest."""
        pattern = f"{glob.escape(self.path.stem)}.fetched-*Z{glob.escape(self.path.suffix)}"
        return sorted(self.path.parent.glob(pattern))

    def obtain(self, check: Check) -> None:
        """Download the absent file. It is kept only if `check` raises no `UserError` on it."""
        by_hand = f"Get it from {self.home} and save it there." if self.home else "Check the path."
        if not self.content:
            raise UserError(f"{self.path} does not exist. {by_hand}")
        try:
            self._save(self.path, self.content, check)
        except UserError as error:
            raise UserError(f"{self.path} does not exist. {error} {by_hand}") from error

    def refresh(self, check: Check) -> None:
        """Fetch a new copy, if there is a publisher. A failure is only logged."""
        if not self.content:
            return
        stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z"
        try:
            target = self.path.with_stem(f"{self.path.stem}.fetched-{stamp}")
            self._save(target, self.content, check)
        except UserError as error:
            log.warning("Using %s as it is. %s", self.path, error)

    def _save(self, target: Path, content: Callable[[], bytes], check: Check) -> None:
        with saving(target, self.data_dir) as scratch:
            scratch.write_bytes(content())
            check(scratch)
