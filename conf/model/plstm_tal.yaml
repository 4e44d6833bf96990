# The peephole LSTM with temporal attention. Sizes and space are those of its paper's Table 2.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: nextbell.models.plstm_tal.PlstmTal
  units: ${oc.select:budget.units,64}
  activation: tanh
  dropout: 0.1
  peepholes: true
  attend: true
  shortcut: true
space:
  model.network.units: [16, 32, 64, 128]
  model.network.activation: [relu, tanh, linear, sigmoid]
  model.network.dropout: [0.1, 0.2, 0.3, 0.4]
  model.trainer.optimizer: [sgd, adam, adamax, rmsprop, adagrad]
  model.loss: ${..about.losses.${oc.select:target.about.estimator,Classifier}}
about:
  losses:
    Classifier: [binary_crossentropy, hinge, squared_hinge]
    Regressor: [squared_error, absolute, huber]  # The paper forecasts no numbers.
