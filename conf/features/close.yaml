# The close alone.
close:
  _target_: nextbell.features.prices.Close
  levels: ${levels}
