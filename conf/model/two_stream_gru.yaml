# Two GRUs that read the window in opposite directions.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.two_stream_gru.TwoStreamGru
  units: ${oc.select:budget.units,32}
  dropout: 0.1
space:
  model.network.units: [16, 32, 64, 128]
  model.network.dropout: [0.1, 0.2, 0.3, 0.4]
  model.trainer.lr: {low: 3e-4, high: 1e-2, log: true}
