# @package _global_
# A baseline of TabLSTM: CatBoost, on all the factors.
defaults:
  - override /feature_selector: none
  - override /model: catboost
