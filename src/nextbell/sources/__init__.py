"""Where data comes from: datasets, publishers and downloads.

Public names:

- `datasets`, `universes`: the bars of one instrument, or of many.
- `series.SideSeries`, `posts.Posts`, `world.OtherMarket`, `fred_md.FredMd`: data beside the prices.
- `simulated.simulate`, `simulated.simulate_universe`: prices whose predictability is known.
"""
