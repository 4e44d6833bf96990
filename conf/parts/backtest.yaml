# How forecasts are traded, and at what cost (docs/backtest.md).
_target_: nextbell.portfolio.backtest.Backtest
cost_bps: 5.0
slippage_bps: 2.0
buy_bps: null  # Replaces cost_bps for purchases.
sell_bps: null
borrow_bps: 30.0  # A year, on short positions.
threshold: null  # The least probability at which a position is taken.
rebalance: 1  # Bars, or a frequency such as W-FRI or ME.
benchmark: auto  # A file or a ticker; auto for the data's own index; null for equal weights.
rules: auto  # The exchange's: china, none, or auto to go by the calendar or the tickers.
price_limit: ${oc.select:dataset.price_limit,null}
# For many stocks:
top_k: null  # A fifth of the stocks, and at most 50.
swaps: auto  # The most in a rebalancing: 5 for each trading day since the last. null for any.
quantiles: 5
delist_after: 120  # Days without a bar, after which a stock is cashed out.
delisting_return: null  # Not known: it counts as 0, and the result at -30% is shown too.
# With a capital, orders are for whole lots at quoted prices:
capital: null
lot: null  # Shares. By the rules, and else 1.
min_fee: null  # By the rules, and else 0.
taxes: null  # Add those of the rules, such as China's stamp duty. null: unless sales cost more already.
impact: 0.5  # Times a bar's volatility, and the root of the order's share of the volume.
participation: 0.1  # The largest such share.
room: 2.0  # From the close to an order's limit price, in volatilities of a bar.
