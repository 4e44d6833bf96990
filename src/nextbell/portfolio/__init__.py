"""From forecasts to portfolios: policies, costs, an exchange's rules, and the backtest.

Public names:

- `backtest.Backtest`, `statement.Trading`: the settings, and what they give.
- `policy.Policy`, `policy.Known`: the contract of a policy, and what it is shown.
- `strategies`: the simple policies. `optimized`, with its `expectations`, `risk` and `programme`.
- `orders.orders_for`: the loop's step taken once, from the user's own holdings.
- `venue.Venue`, with its `tape`, `costs` and `rules`: from weights to orders.
- `engine.Replay`, with its `signals`, `schedule`, `fills` and `accounts`: the loop.
- `performance`, `attribution`, `benchmark`: the tables and figures, and what they compare with.
"""
