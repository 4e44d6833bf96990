# How a stock tends to trade, and its styles times the market's state, for ranking many stocks.
habits:
  _target_: nextbell.features.habits.Habits
market_state:
  _target_: nextbell.features.habits.MarketState
  compared: false
