# @package _global_
# PLSTM-TAL reading its last hidden state alone.
model:
  network:
    attend: false
