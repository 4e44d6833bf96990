"""The StockNet data set (Xu and Cohen, 2018): prices and tweets of 88 US stocks."""

import io
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from nextbell.core.errors import UserError
from nextbell.data.downloads import brief, download_once, fetch, saving

HOME = "https://github.com/yumoxu/stocknet-dataset"
ARCHIVE = f"{HOME}/archive/refs/heads/master.zip"
FOLDER = Path("text", "stocknet")
_WHOLE = "source.txt"  # Written last, so that its presence means that nothing more is to be had.
_PRICES = re.compile(r"[^/]+/price/raw/(\w[\w.-]*)\.csv")
_TWEETS = re.compile(r"[^/]+/tweet/raw/(\w[\w.-]*)/\d{4}-\d\d-\d\d")


def price_file(data_dir: Path, ticker: str) -> Path:
    """`DATA_DIR/text/stocknet/prices/TICKER.csv`. If it is absent, the data set is downloaded."""
    path = Path(data_dir).expanduser() / FOLDER / "prices" / f"{ticker}.csv"
    obtain(path, data_dir)
    if not path.exists():
        raise UserError(f"StockNet has no stock {ticker}. Its tickers are those in {path.parent}.")
    return path


def obtain(path: Path, data_dir: Path) -> None:
    """Download the data set if `path` is a part of it that is absent. No file is replaced.

    It is kept as `prices/TICKER.csv` and `tweets/TICKER.csv`, with the columns `timestamp`,
    `ticker` and `text`.
    """
    folder = Path(data_dir).expanduser() / FOLDER
    if path.exists() or not path.is_relative_to(folder):
        return
    by_hand = (
        f"The data set is at {HOME}: its price/raw files can be saved in {folder / 'prices'} by "
        "hand."
    )
    download_once(
        folder / _WHOLE,
        lambda: _download(folder, data_dir),
        lambda cause: f"{path} does not exist. {cause} {by_hand}",
        inside=data_dir,
    )


def _download(folder: Path, data_dir: Path) -> None:
    with saving(folder / _WHOLE, data_dir) as note:
        for name, content in _files(fetch(ARCHIVE, allowance=4)).items():
            if not (folder / name).exists():
                with saving(folder / name, data_dir) as scratch:
                    scratch.write_bytes(content)
        note.write_text(f"From {ARCHIVE}, under the MIT License.\n", encoding="utf-8")


def _files(download: bytes) -> dict[str, bytes]:
    """The files to keep, by their paths in `FOLDER`."""
    files = {}
    tweet_files = defaultdict(list)  # By ticker. The archive has one for each day.
    try:
        with zipfile.ZipFile(io.BytesIO(download)) as archive:
            for name in sorted(archive.namelist()):
                if match := _PRICES.fullmatch(name):
                    files[f"prices/{match[1]}.csv"] = archive.read(name)
                elif match := _TWEETS.fullmatch(name):
                    tweet_files[match[1]].append(name)
            for ticker, names in tweet_files.items():
                lines = (line for name in names for line in archive.read(name).splitlines())
                files[f"tweets/{ticker}.csv"] = _tweets(ticker, lines)
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError) as error:
        raise UserError(f"The download cannot be read ({brief(error)}).") from error
    if not files:
        raise UserError("The download holds neither prices nor tweets.")
    return files


def _tweets(ticker: str, lines: Iterable[bytes]) -> bytes:
    """A CSV file from Twitter's JSON lines, with each tweet once, and no user's handle or link."""
    tweets = (json.loads(line) for line in lines if line.strip())
    rows = {tweet["id"]: (tweet["created_at"], _anonymous(tweet["text"])) for tweet in tweets}
    table = pd.DataFrame(rows.values(), columns=["timestamp", "text"])
    table["timestamp"] = pd.to_datetime(table["timestamp"], format="%a %b %d %H:%M:%S %z %Y")
    table.insert(1, "ticker", ticker)
    table = table.sort_values("timestamp", kind="stable")
    return table.to_csv(index=False, lineterminator="\n").encode()


def _anonymous(text: str) -> str:
    text = re.sub(r"@\w+", "@user", re.sub(r"https?://\S+", "URL", text))
    return " ".join(text.encode(errors="replace").decode().split())  # It may end in half an emoji.
