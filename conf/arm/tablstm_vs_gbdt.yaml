# @package _global_
# A baseline of TabLSTM: gradient boosted trees, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: gbdt
