# @package _global_
# The mixer with a GRU as its price encoder.
model:
  network:
    encoder: gru
