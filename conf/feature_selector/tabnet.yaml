# The factors that several trained TabNets attend to most, at TabLSTM's sizes.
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
networks: ${oc.select:budget.depth,3}
noise: 0.1
degree: 3
significance: 0.05
standardise: true
trainer:
  optimizer: adam
  lr: 0.02
  batch_size: 128
  epochs: ${oc.select:budget.epochs,8}
  patience: null
  max_steps: 600  # This binds only beyond about 10,000 samples.
