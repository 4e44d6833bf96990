"""Reading files of prices into clean, adjusted bars. Start at `read.read_prices`.

From a table to its rows:

- `folders` and `qlib` make tables of a folder's files.
- `layout` finds the columns of dates and tickers, `blocks` the tickers that have their own dates,
  and `fields` the columns of the open, the close and the rest.
- `values` reads the dates and numbers into `rows.PriceRows`, and `localtime` puts them on the
  exchange's clock.

From one ticker's rows to a `price_file.PriceFile`, in the order of `cleaning.clean`:

- `cleaning` sorts the rows and drops bad ones, and `filled` those of days without trading.
- `checks` notes gaps, stale opens and odd ranges.
- `adjustment` undoes splits and dividends by what the file states. Where it states nothing,
  `splits.undo_splits` finds a split from the jump in the prices, and undoes it.
- `quotes` keeps the prices and the volumes that were really traded.
"""
