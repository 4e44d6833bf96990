# @package _global_
# The mixer with posts alone.
model:
  network:
    inputs: text
