"""Which data folder a bundle gets. One that someone sent must not choose where downloads go.

A bundle cannot prove whose it is, so the folders that the user has named are remembered in the
user's own state folder, as empty files that are named by a hash of the path.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from pydoc import locate

from platformdirs import user_state_path

from nextbell.core.class_names import TARGET, nodes
from nextbell.core.progress import notice
from nextbell.data.datasets.base import Published, default_data_dir
from nextbell.data.fred_md import FredMd
from nextbell.data.posts import Posts
from nextbell.data.publishers import Publisher
from nextbell.data.world import OtherMarket
from nextbell.experiment.config.compose import Config

# What a live forecast may download with, besides a side series that has a `url`.
DOWNLOADERS = (FredMd, Posts, Publisher, Published, OtherMarket)


def remember(folder: Path) -> None:
    """Note that the user has named `folder`. Without a home to write in, they name it each time."""
    with suppress(OSError):
        _note(folder).parent.mkdir(parents=True, exist_ok=True)
        _note(folder).touch()


def folder_for(config: Config, asked: Path | None = None) -> Path:
    """The folder `asked` for, or else the bundle's where that is safe, or else the default."""
    if asked:
        remember(Path(asked))
        return Path(asked)
    default = default_data_dir()
    stored = Path(config["data_dir"] or default)
    if not stored.is_dir() or stored.resolve() == default.resolve():
        return default
    if _note(stored).exists() or not _downloads(config):
        return stored
    notice(
        f"This run downloads into {stored}, which you have not named on this machine, so {default} "
        "is used. Give that folder once with --data-dir to allow it."
    )
    return default


def _note(folder: Path) -> Path:
    name = sha256(bytes(folder.resolve())).hexdigest()
    return user_state_path("nextbell") / "data-folders" / name


def _downloads(config: Config) -> bool:
    names = (str(node.get(TARGET)) for node in nodes(config))
    kinds = (locate(name) for name in names if name.startswith("nextbell."))
    return any(node.get("url") for node in nodes(config)) or any(
        isinstance(kind, type) and issubclass(kind, DOWNLOADERS) for kind in kinds
    )
