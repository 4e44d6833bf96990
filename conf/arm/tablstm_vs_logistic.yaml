# @package _global_
# A baseline of TabLSTM: logistic regression, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: logistic
  - override /scaler: standard
