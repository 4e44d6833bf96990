# @package _global_
# The mixer's method around its network, for model=bert_bilstm and experiment=bert_bilstm.
defaults:
  - override /denoiser: none
  - override /features: [ohlcv, text]
  - override /feature_selector: none
  - override /row_filter: none
  - override /target: direction
target:
  horizon: 1
window: 30
refit_on_validation: false  # The paper describes no such step.
