# @package _global_
# PLSTM-TAL as its paper has it, without the linear shortcut.
model:
  network:
    shortcut: false
