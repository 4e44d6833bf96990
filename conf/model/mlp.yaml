# A feed-forward network on the last bar. The space is Table 2 of the COVID-19 paper.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.mlp.Mlp
  first_neuron: 20
  hidden_layers: 2
  shape: brick
  dropout: 0.0
trainer:
  optimizer: adam
  lr: 3e-3
space:
  model.network.first_neuron: [10, 20]
  model.network.hidden_layers: [1, 2, 3]
  model.network.shape: [brick, funnel]
  model.network.dropout: [0.0, 0.1, 0.2, 0.3, 0.4]
  model.trainer.optimizer: [rmsprop, adadelta, adam, adagrad]
  model.trainer.lr: {low: 0.1, high: 0.46, step: 0.04}
  model.trainer.batch_size: [10, 14, 18, 22, 26]
