# The last few log returns.
returns:
  _target_: nextbell.features.prices.Returns
  lags: 5
