# The same, trained for all its 100 epochs.
defaults: [lstm_tablstm, _self_]

trainer:
  patience: null
