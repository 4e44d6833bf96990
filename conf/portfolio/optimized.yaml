# Expected return against risk and costs, traded beside the simple strategies (docs/backtest.md).
_target_: nextbell.portfolio.optimized.Optimized
long_short: false
risk_aversion: 20.0
cost_aversion: 2.0  # A trade must also pay for its own reversal.
holding: 5  # The bars over which a trade must repay its cost.
factors: 20  # At most, in the risk model, which learns from the last `lookback` bars.
lookback: 250
# Limits, as shares of wealth:
max_weight: null
max_active: null  # A stock's weight less the benchmark's.
max_sector: null  # The same for a sector.
max_turnover: null  # Purchases and sales in one rebalancing.
max_tracking_error: null  # A year.
