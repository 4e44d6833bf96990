# The best network of the COVID-19 paper's search (its Table 3).
defaults: [mlp, _self_]
network:
  first_neuron: 10
  shape: funnel
trainer:
  lr: 0.14
  batch_size: 10
  patience: 20
