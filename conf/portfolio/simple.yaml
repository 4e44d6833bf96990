# Only the simple strategies, whose keys are under backtest (docs/backtest.md).
exclude: null  # Tickers, or a formula such as $is_st, that no strategy buys.
