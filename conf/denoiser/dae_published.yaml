# The same, trained for the paper's 10,000 iterations.
defaults: [dae, _self_]
trainer:
  optimizer: adam
  lr: 1e-4
  epochs: ${oc.select:budget.epochs,10000}
  max_steps: ${oc.select:budget.steps,10000}
  patience: null
