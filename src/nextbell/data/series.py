"""The address by which a YAML file names a series in a file."""

from nextbell.sources.series import SideSeries

__all__ = ["SideSeries"]
