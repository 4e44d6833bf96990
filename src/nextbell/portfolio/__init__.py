"""From forecasts to portfolios: policies, costs, an exchange's rules, and the backtest."""
