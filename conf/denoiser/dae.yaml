# The stacked LSTM denoising autoencoder of DAE-LSTM, on each trailing sequence.
defaults:
  - /parts/trainer@trainer
  - _self_
_target_: nextbell.denoise.dae.Dae
sequence: 5
units: ${oc.select:budget.units,16}
layers: 2
noise: 0.5
levels: ${levels}
trainer:
  optimizer: adam
  lr: 5e-3
  max_steps: 800
