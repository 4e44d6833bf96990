# @package _global_
# The mixer with a BiLSTM in place of the mixing blocks.
model:
  network:
    fusion: bilstm
