# A price token and a text token, mixed by MLP blocks.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.mixer.Mixer
  units: ${oc.select:budget.units,32}
  depth: ${oc.select:budget.depth,2}
  encoder: bilstm
  fusion: mixer
  inputs: both
trainer:
  optimizer: adamw
  lr: 1e-3
  batch_size: 32
  weight_decay: 0.01
space:
  model.network.units: [16, 32, 64, 128]
  model.network.depth: [1, 2, 4, 8]
  model.trainer.lr: {low: 3e-4, high: 1e-2, log: true}
