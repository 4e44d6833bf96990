# One bidirectional LSTM layer, with half the units each way.
defaults: [lstm, _self_]
network:
  cell: bilstm
