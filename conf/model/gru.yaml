# One GRU layer.
defaults: [lstm, _self_]
network:
  cell: gru
