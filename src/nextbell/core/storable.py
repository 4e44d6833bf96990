"""The contract of a class that a bundle may name, and what its parameters reach outside."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class OwnFile:
    """Declares that a parameter names a file or folder, relative to the current folder.

    A bundle stores it as an absolute path, since a scheduled job starts in another folder.

    Attributes:
        parameter: The parameter's name.
    """

    parameter: str


@dataclass(frozen=True)
class DataFile:
    """Declares that a parameter names a file in the data folder.

    A name that starts with `./` or `../` is the user's own file instead.

    Attributes:
        parameter: The parameter's name.
    """

    parameter: str


@dataclass(frozen=True)
class Download:
    """Declares that a parameter holds a URL, whose content is saved as a file.

    A bundle may use the pairs of URL and file that nextbell ships. Any other needs `--trust URL`.

    Attributes:
        parameter: The name of the parameter that holds the URL.
        into: The name of the parameter that holds the file's name.
    """

    parameter: str
    into: str


@dataclass(frozen=True)
class Ticker:
    """Declares that a parameter holds a ticker, whose prices are downloaded and saved.

    Another ticker under the name of a shipped market needs `--trust TICKER`.

    Attributes:
        parameter: The name of the parameter that holds the ticker.
        into: The name of the parameter that holds the name to save them under.
    """

    parameter: str
    into: str


@dataclass(frozen=True)
class Pretrained:
    """Declares that a parameter names a pretrained model.

    Attributes:
        parameter: The parameter's name.
        known: The models that any bundle may name. Another needs `--trust NAME`.
    """

    parameter: str
    known: tuple[str, ...]


Reach = OwnFile | DataFile | Download | Ticker | Pretrained


class Storable:
    """One of nextbell's own classes that a bundle may name: a stage, a data source or a setting.

    Its constructor must do nothing but store and check its arguments.

    Attributes:
        reaches: The parameters that name a file, a URL or a model. They are checked before the
            class is built from a bundle.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass
        ... class Rates(Storable):
        ...     file: str
        ...     url: str | None = None
        ...     reaches = (DataFile("file"), Download("url", into="file"))
    """

    reaches: ClassVar[tuple[Reach, ...]] = ()
