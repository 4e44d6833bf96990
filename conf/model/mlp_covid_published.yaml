# The best network of the COVID-19 paper's search (its Table 3).
defaults: [mlp_covid, _self_]
trainer:
  lr: 0.14
  batch_size: 10
  patience: 20
