# Open, high, low, close and volume.
ohlcv:
  _target_: nextbell.features.prices.Ohlcv
  levels: ${levels}
