"""Datasets of many stocks, each of which loads a `Universe`.

Public names:

- `base.UniverseDataset`: their contract, with membership and the choice of stocks.
- `own.UniverseFiles`, `own.InMemoryUniverse`: a user's table, folder, Qlib folder or DataFrame.
- `yahoo.YahooUniverse`, `csi300.Csi300`: downloads.
- `planted.PlantedUniverse`: simulated stocks.
"""
