# The factors that a trained TabNet attends to most, at TabLSTM's sizes.
defaults:
  - /parts/trainer@trainer
  - _self_
_target_: nextbell.selection.tabnet.TabNetRanker
keep: 10
units: 8
steps: 3
gamma: 1.3
sparsity: 1e-3
inputs: null
trainer:
  optimizer: adam
  lr: 0.02
  batch_size: 128
  epochs: ${oc.select:budget.epochs,1000}
  patience: 15
  min_epochs: 40
