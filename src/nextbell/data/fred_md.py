"""The address by which a YAML file names FRED-MD."""

from nextbell.sources.fred_md import FredMd

__all__ = ["FredMd"]
