"""From files as people save them to tables and bars.

Public names:

- `prices.read_prices`, `cleaning.PriceFile`: one ticker's bars, from a file or a DataFrame.
- `tickers.read_all_prices`, `tickers.AllPrices`: those of many, also from a folder.
- `members.read_members`, `attributes.read_attributes`: who was a member when, and what was known.
- `holdings.read_holdings`: the positions and the cash in a broker's statement.
- `formats.read_table`, `formats.table_from_frame`, `table.Table`, `table.Reading`: any table, as
  cells.
- `numbers.read_numbers`, `stamps.read_stamps`, `stamps.date_columns`: cells as numbers and as
  dates.
"""
