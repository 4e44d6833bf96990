# @package _global_
# TabLSTM on the technical factors alone.
defaults:
  - override /features: ta72
