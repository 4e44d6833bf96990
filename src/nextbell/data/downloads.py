"""Downloads over HTTP and HTTPS, within limits of size and time."""

import html
import io
import logging
import re
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from time import monotonic
from typing import TypeVar
from urllib.parse import urljoin

from nextbell.core.errors import UserError

log = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 256 * 1024**2
SILENCE_SECONDS = 20
TOTAL_SECONDS = 300

T = TypeVar("T")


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
    if not (matching := [url for url in addresses if re.search(pattern, url, re.IGNORECASE)]):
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
    """A library's error on one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


class _LimitedBuffer(io.BytesIO):
    def __init__(self, most_bytes: int, most_seconds: float) -> None:
        super().__init__()
        self.most_bytes, self.deadline = most_bytes, monotonic() + most_seconds
        self.limits = f"over {most_bytes:,} bytes or {most_seconds} seconds"

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        if self.tell() + len(chunk) > self.most_bytes or monotonic() > self.deadline:
            raise OSError(self.limits)
        return super().write(chunk)
