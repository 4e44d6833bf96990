"""Downloads: fetching within limits of size and time, and keeping a file in the data folder."""

import glob
import html
import io
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import TypeVar
from urllib.parse import urljoin

from nextbell.core.errors import UserError
from nextbell.core.files import atomic, passing_lock
from nextbell.core.fingerprint import fingerprint
from nextbell.data.readers.formats import SUFFIXES

log = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 256 * 1024**2
SILENCE_SECONDS = 20
TOTAL_SECONDS = 300

T = TypeVar("T")
Check = Callable[[Path], object]  # Raises `UserError` if a downloaded file is of no use.


class DownloadFailed(UserError):
    """A download failed for a cause that says nothing of whether the publisher has the data."""


def download_once(
    path: Path,
    download: Callable[[], None],
    message: Callable[[str], str],
    *,
    lock: Path | None = None,
    inside: Path | None = None,
    suffixes: Sequence[str] = SUFFIXES,
) -> Path:
    """`path`. If it is absent, one job calls `download` while the others wait.

    Args:
        path: The file to have.
        download: Writes it, whole or not at all.
        message: Turns the cause of a failure into the whole message, which says what to do by hand.
        lock: Where one download writes several files, the one that stands for them all.
        inside: The data folder, where a configuration chose `path` and could point outside it.
        suffixes: With `inside`, the endings that its name may have.

    Raises:
        UserError: Of the kind that `download` raised, or `DownloadFailed` if nothing can be saved.
    """
    lock = lock or path
    try:
        if path.exists():
            return path
        if inside is not None:
            _require_savable(path, inside, suffixes)
        lock.parent.mkdir(parents=True, exist_ok=True)
        with passing_lock(lock.parent, fingerprint(lock.name)):
            if not path.exists():
                download()
    except UserError as error:
        raise type(error)(message(str(error))) from error
    except OSError as error:
        raise DownloadFailed(message(_unwritable(lock.parent, error))) from error
    return path


def fetch(url: str, allowance: int = 1) -> bytes:
    """The content at `url`. `allowance` multiplies the limits, for an archive known to be large."""
    if not url.lower().startswith(("http://", "https://")):
        raise UserError(f"Its url must start with http:// or https://, and is {url!r}.")
    from pooch import HTTPDownloader

    log.info("Downloading %s", url)
    body = _LimitedBuffer(allowance * MAX_DOWNLOAD_BYTES, allowance * TOTAL_SECONDS)
    try:
        HTTPDownloader(timeout=SILENCE_SECONDS)(url, body, None)
    except (OSError, ValueError) as error:
        raise UserError(f"The download from {url} failed ({brief(error)}).") from error
    return body.getvalue()


def links(page: str, pattern: str) -> list[str]:
    """The addresses that the web page `page` links to and that contain `pattern`, in its order."""
    targets = re.findall(r"""href=["']([^"']+)""", fetch(page).decode(errors="replace"))
    addresses = dict.fromkeys(urljoin(page, html.unescape(target)) for target in targets)
    matching = [url for url in addresses if re.search(pattern, url, re.IGNORECASE)]
    if not matching:
        raise UserError(f"The page {page} no longer links to the file.")
    return matching


def in_time(call: Callable[[], T]) -> T:
    """`call()`, for a library that would wait for ever. After `TOTAL_SECONDS` it is given up."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()  # A pool's thread would keep the process alive.
    if not wait([future], TOTAL_SECONDS).done:
        raise TimeoutError(f"no answer in {TOTAL_SECONDS} seconds")
    return future.result()


def brief(error: Exception) -> str:
    """A library's error, with its type, on one line of at most 200 characters."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def locate(file: str, data_dir: Path) -> Path:
    """The path of `file` in `data_dir`, unless it is absolute or starts with `./`, `../` or `~`."""
    name = str(file)
    if name.replace("\\", "/").startswith(("./", "../", "~")):
        return Path(name).expanduser().absolute()
    return Path(data_dir).expanduser() / name


@contextmanager
def saving(target: Path, data_dir: Path, suffixes: Sequence[str] = SUFFIXES) -> Iterator[Path]:
    """Yield a scratch file for a download. It becomes `target` if the block raises no error."""
    _require_savable(target, data_dir, suffixes)
    try:
        with atomic(target) as scratch:
            scratch.touch()  # An unwritable folder shows before the wait for the publisher.
            yield scratch
    except OSError as error:
        raise UserError(_unwritable(target.parent, error)) from error


@dataclass(frozen=True)
class PublishedFile:
    """A file that is never rewritten. A refresh is kept beside it as `STEM.fetched-TIME.SUFFIX`.

    Attributes:
        path: Where the first copy is kept.
        data_dir: The data folder, outside which nothing is saved.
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
        download_once(
            self.path,
            partial(self._save, self.path, self.content, check),
            lambda cause: f"{self.path} does not exist. {cause} {by_hand}",
            inside=self.data_dir,
        )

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


def _require_savable(target: Path, data_dir: Path, suffixes: Sequence[str]) -> None:
    inside = target.resolve().is_relative_to(Path(data_dir).expanduser().resolve())
    if not inside or target.suffix.lower() not in suffixes:
        raise UserError(
            "Downloads are saved only inside data_dir, under a name that ends in one of "
            f"{', '.join(suffixes)}."
        )


def _unwritable(folder: Path, error: OSError) -> str:
    return (
        f"{folder} cannot be written ({error.strerror}). Set data_dir to a folder that you can "
        "write to."
    )


class _LimitedBuffer(io.BytesIO):
    """Takes a download's chunks, and fails once they are too many or too late."""

    def __init__(self, most_bytes: int, most_seconds: float) -> None:
        super().__init__()
        self.most_bytes = most_bytes
        self.deadline = monotonic() + most_seconds
        self.limits = f"over {most_bytes:,} bytes or {most_seconds} seconds"

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        if self.tell() + len(chunk) > self.most_bytes or monotonic() > self.deadline:
            raise OSError(self.limits)
        return super().write(chunk)
