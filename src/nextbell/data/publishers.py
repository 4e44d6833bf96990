"""The address by which a YAML file names a publisher."""

from nextbell.sources.publishers import (
    AkShare,
    FamaFrench,
    Fred,
    IndexValuation,
    Publisher,
    Shibor,
    Shiller,
)

__all__ = ["AkShare", "FamaFrench", "Fred", "IndexValuation", "Publisher", "Shibor", "Shiller"]
