# @package _global_
# The mixer with an LSTM as its price encoder.
model:
  network:
    encoder: lstm
