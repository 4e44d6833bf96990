# @package _global_
# A baseline of TabLSTM: XGBoost, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: xgboost
