# Expected return against risk and costs, traded beside the simple strategies (docs/backtest.md).
_target_: nextbell.portfolio.optimized.Optimized
long_short: false
risk_aversion: 20.0
cost_aversion: 1.5  # A trade must promise this multiple of its cost.
holding: auto  # The bars over which a trade must repay its cost; auto goes by how fast the scores fade.
ic: null  # The scores' correlation with the return over the horizon. null learns it.
factors: 20  # At most, in the risk model, which learns from the last `lookback` bars.
lookback: 250
exclude: null  # Tickers, or a formula such as $is_st, that no strategy buys.
# Limits, as shares of wealth:
max_weight: null
max_active: auto  # A stock's weight less the benchmark's. auto is 3 over the number of stocks, from 0.02 to 0.1.
max_sector: null  # The same for a sector.
max_turnover: null  # Purchases and sales in one rebalancing.
max_tracking_error: null  # A year.
