"""Reading a broker's statement into positions and cash. Start at `book.read_holdings`.

- `statement` cuts the file into its tables, by the names and titles in `words`.
- `position_tables` picks the tables of positions from those of trades and orders.
- `statement_rows` says what one row is: shares, cash, a contract, a total or a note.
- `ledger` accounts for every row. It leaves a ticker's lots and accounts to `positions`, and the
  balances to `cash`, so that nothing is counted twice.
"""
