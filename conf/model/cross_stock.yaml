# For many stocks: an LSTM on each stock's window, and attention across a date's stocks and within its sector.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.cross_stock.CrossStock
  cell: lstm
  units: ${oc.select:budget.units,32}
  heads: 2
  dropout: 0.1
  group: sector
trainer:
  optimizer: adamw
  batches: by_date
  schedule: cosine
  epochs: ${oc.select:budget.epochs,8}
space:
  model.network.units: [16, 32, 64]
  model.network.heads: [1, 2, 4]
  model.trainer.lr: {low: 3e-4, high: 1e-2, log: true}
