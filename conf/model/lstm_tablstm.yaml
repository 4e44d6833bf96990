# The LSTM at TabLSTM's sizes.
defaults: [lstm, _self_]
network:
  units: ${oc.select:budget.units,128}
  dropout: 0.2
trainer:
  optimizer: adam
  lr: 1e-3
