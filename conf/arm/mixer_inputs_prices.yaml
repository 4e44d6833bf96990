# @package _global_
# The mixer with prices alone.
model:
  network:
    inputs: prices
