# @package _global_
# A baseline of TabLSTM: nearest neighbours, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: knn
  - override /scaler: standard
