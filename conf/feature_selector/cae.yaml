# The contractive autoencoder of PLSTM-TAL.
defaults:
  - /parts/trainer@trainer
  - _self_
_target_: nextbell.selection.cae.Cae
codes: 16
weight: 1e-3
inputs: null
trainer:
  optimizer: adam
  lr: 1e-2
  batch_size: 128
  epochs: ${oc.select:budget.epochs,40}
  max_steps: 1500
