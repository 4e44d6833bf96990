"""Where a run's bars come from, and how they are brought up to date."""

from nextbell.sources.datasets.base import Dataset, default_data_dir, parse_date
from nextbell.sources.datasets.fixed import Sample, Simulated, StockNet, simulated_dates
from nextbell.sources.datasets.own import File, InMemory
from nextbell.sources.datasets.yahoo import Yahoo

__all__ = [
    "Dataset",
    "File",
    "InMemory",
    "Sample",
    "Simulated",
    "StockNet",
    "Yahoo",
    "default_data_dir",
    "parse_date",
    "simulated_dates",
]
