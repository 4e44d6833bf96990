# @package _global_
# PLSTM-TAL with a plain LSTM cell.
model:
  network:
    peepholes: false
