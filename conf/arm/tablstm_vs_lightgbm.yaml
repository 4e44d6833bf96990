# @package _global_
# A baseline of TabLSTM: LightGBM, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: lightgbm
