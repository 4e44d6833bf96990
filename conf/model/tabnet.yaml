# TabNet on the last bar.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.numerics.training.tabnet.TabNetModule
  units: 8
  steps: 3
  gamma: 1.3
  sparsity: 1e-3
trainer:
  optimizer: adam
  lr: 0.02
  batch_size: 256
  epochs: ${oc.select:budget.epochs,1000}
  patience: 8
  min_epochs: 15
space:
  model.network.units: [8, 16, 32]
  model.network.steps: [3, 4, 5]
  model.network.sparsity: {low: 1e-5, high: 1e-2, log: true}
