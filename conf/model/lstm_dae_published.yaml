# The LSTM, trained for DAE-LSTM's 10,000 iterations.
defaults: [lstm, _self_]
network:
  units: ${oc.select:budget.units,32}
  dropout: 0.0
trainer:
  optimizer: adam
  lr: 1e-4
  epochs: ${oc.select:budget.epochs,10000}
  max_steps: ${oc.select:budget.steps,10000}
  patience: null
