"""What the loop reads: prices and side data, each with the time at which it became known.

Public names:

- `market.Market`, `universe.Universe`: one instrument, and many on one clock.
- `rows.Rows`, `histories.Histories`: a choice of samples, and the bars that lead up to each.
- `side.Side`, `side.Source`: data beside the prices, and the contract of what loads it.
- `calendars`: when bars open and close.
- `series`, `fred_md`, `publishers`: the addresses by which YAML files name those of `sources`.
"""
