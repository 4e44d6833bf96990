"""From forecasts to portfolios: policies, costs, an exchange's rules, and the backtest.

Public names:

- `backtest.Backtest`, `statement.Trading`: the settings, and what they give.
- `policy.Policy`, `policy.Known`: the contract of a policy, and what it is shown.
- `strategies`: the simple policies.
- `venue.Venue`, with its `tape`, `costs` and `rules`: from weights to orders.
- `engine.Replay`, with its `signals`, `schedule`, `fills` and `accounts`: the loop.
- `performance`: the tables and figures.
"""
