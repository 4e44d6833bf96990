# PatchTST: a Transformer over patches of each feature. It needs the extra `all`.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.patchtst.PatchTst
  patch: 16
  stride: 8
  units: ${oc.select:budget.units,16}
  heads: 2
  layers: 1
  dropout: 0.1
space:
  model.network.patch: [8, 12, 16]
  model.network.stride: [4, 8]
  model.network.units: [8, 16, 32]
  model.network.layers: [1, 2, 3]
  model.network.dropout: [0.1, 0.2, 0.3, 0.4]
  model.trainer.lr: {low: 3e-4, high: 1e-2, log: true}
