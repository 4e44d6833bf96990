"""Downloads over HTTP and HTTPS, within limits of size and time."""

import html
import io
import logging
import re
from time import monotonic
from urllib.parse import urljoin

from nextbell.core.errors import UserError

log = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 256 * 1024**2
SILENCE_SECONDS = 20
TOTAL_SECONDS = 300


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
