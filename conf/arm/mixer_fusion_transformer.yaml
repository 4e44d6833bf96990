# @package _global_
# The mixer with a transformer in place of the mixing blocks.
model:
  network:
    fusion: transformer
