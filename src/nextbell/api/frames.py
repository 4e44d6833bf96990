"""A user's DataFrame as the dataset of a run."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from hydra.core.config_store import ConfigStore

from nextbell.core.errors import UserError
from nextbell.data.attributes import EVERYONE
from nextbell.data.datasets.base import Dataset
from nextbell.data.datasets.universes import UniverseDataset
from nextbell.data.readers.formats import open_table
from nextbell.data.readers.prices.read import tickers_in
from nextbell.data.readers.table import Reading
from nextbell.data.universe import Universe
from nextbell.experiment.config.compose import Config
from nextbell.experiment.config.datasets import data_dir, load_universe
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.config.overrides import key_of
from nextbell.portfolio import benchmark

OPTION = "frame"
SHARED: dict[str, Any] = {
    "region": "us",
    **dict.fromkeys(["name", "calendar", "start", "end", "attributes"]),
}
SHARED |= {"columns": None, "where": None, "adjusted": False, "volume_unit": None}
INSTRUMENT: dict[str, Any] = {
    "_target_": "nextbell.data.datasets.own.InMemory",
    **SHARED,
    "ticker": None,
}
UNIVERSE: dict[str, Any] = {
    "_target_": "nextbell.data.datasets.own.InMemoryUniverse",
    **SHARED,
    **dict.fromkeys(["members", "members_columns", "tickers", "draw", "draw_date", "price_limit"]),
    "members_only": False,
    "seed": 0,
}


def as_frame(prices: Any) -> pd.DataFrame:
    """A table of prices. A Series is taken as closes, and its name as the instrument's."""
    if isinstance(prices, pd.Series):
        frame = prices.to_frame("close")
        if "close" not in str(prices.name).lower():
            frame.attrs.setdefault("name", prices.name)
        return frame
    if not isinstance(prices, pd.DataFrame):
        raise UserError(
            f"prices must be a pandas DataFrame, not a {type(prices).__name__}. For a file, use "
            "the overrides dataset=csv and dataset.path=FILE."
        )
    return prices


def dataset_node(frame: pd.DataFrame, name: str | None, one_ticker: bool = False) -> dict[str, Any]:
    """The configuration of the dataset that reads `frame`: a universe, if it has several tickers.

    Args:
        frame: The prices.
        name: What reports call them. The default is `frame.attrs["name"]`, or else their ticker.
        one_ticker: Whether `dataset.ticker` will pick one ticker, which then names the dataset.
    """
    tickers = [] if one_ticker else tickers_in(open_table(frame, Reading("dataset.")))
    name = name or frame.attrs.get("name") or None
    if len(tickers) == 1:
        name = name or next(iter(tickers))
    node = UNIVERSE if len(tickers) > 1 else INSTRUMENT
    if name is None:
        return dict(node)
    return node | {"name": str(name)}


def dataset_overrides(frame: pd.DataFrame, overrides: Sequence[str], name: str | None) -> list[str]:
    """`overrides`, after the one that chooses the dataset for `frame`."""
    keys = [key_of(override) for override in overrides]
    if "dataset" in keys:
        raise UserError("Give either prices= or dataset=, not both.")
    # It is no file under conf/, since the command line has no DataFrame to give it.
    node = dataset_node(frame, name, one_ticker="dataset.ticker" in keys)
    ConfigStore.instance().store(OPTION, node, group="dataset")
    return [f"dataset={OPTION}", *overrides]


def universe_of(config: Config, frame: pd.DataFrame | None) -> Universe:
    """The bars of a configuration's dataset: from `frame`, or else from the dataset's source."""
    if frame is None:
        return load_universe(config)
    dataset: Dataset = build(config, "dataset")
    return dataset.load_from(frame, config["issued"])


def with_benchmark(universe: Universe, config: Config, frame: pd.DataFrame | None) -> Universe:
    """With the closes of a benchmark that the dataset's source holds beside the stocks."""
    ticker = (config["backtest"] or {}).get("benchmark")
    if not benchmark.is_absent(ticker, universe):
        return universe
    dataset = build(config, "dataset")
    if not isinstance(dataset, UniverseDataset):
        return universe
    closes = dataset.closes_of(str(ticker), data_dir(config), frame)
    if closes is None:
        return universe
    table = closes.reindex(universe.dates).to_frame(EVERYONE)
    return universe.with_attributes({benchmark.attribute_of(str(ticker)): table})
