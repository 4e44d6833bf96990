# What every torch model includes. It adds its own `network`.
defaults:
  - /parts/trainer@trainer
  - _self_
_target_: nextbell.models.network.Network
loss: auto  # binary_crossentropy for classes, and squared_error for numbers.
quantile: 0.5
reads: null
network:
  _partial_: true
trainer:
  patience: auto  # 3 epochs for one stock, and down to 1 for many.
