# As in TabLSTM's paper: one of the library's TabNets, whose top ten go on unscaled.
defaults: [tabnet, _self_]
networks: 1
noise: null
degree: null
significance: null
standardise: false
trainer:
  epochs: ${oc.select:budget.epochs,1000}
  patience: 10  # The library's default.
  max_steps: null
