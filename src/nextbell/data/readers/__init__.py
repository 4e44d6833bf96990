"""Reading files as people save them: prices, lists of members, attributes and holdings.

Every reader takes the same three steps, and refuses a file that could be read in two ways:

1. `formats` opens the file as a `table.Table` of raw cells. It uses `delimited`, `workbook` or
   `parquet`, and `header` finds the row of names.
2. `names` tells from a column's name what it holds, and `numbers` and `dates` read its cells.
3. The reader of the file's subject makes sense of the columns:

   - `prices/` gives clean bars. Splits and dividends are undone in `prices/adjustment.py`.
   - `members` gives membership `intervals`.
   - `attributes` gives values by ticker, each with the time at which it became known.
   - `holdings/` gives the positions and the cash in a broker's statement.
"""
