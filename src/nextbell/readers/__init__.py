"""From files as people save them to tables and bars.

Public names:

- `prices.read_prices`, `prices.prices_from_frame`, `cleaning.PriceFile`: one ticker's bars.
- `tickers.read_all_prices`, `tickers.all_prices_from_frame`, `tickers.tickers_in_frame`,
  `tickers.AllPrices`: those of many.
- `formats.read_table`, `formats.table_from_frame`, `table.Table`, `table.Reading`: any table, as
  cells.
- `numbers.read_numbers`, `stamps.read_stamps`, `stamps.date_columns`: cells as numbers and as
  dates.
"""
