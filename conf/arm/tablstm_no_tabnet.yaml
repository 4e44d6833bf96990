# @package _global_
# TabLSTM's LSTM on all the factors.
defaults:
  - override /feature_selector: none
