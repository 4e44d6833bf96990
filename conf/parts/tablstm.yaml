# @package _global_
# TabLSTM's method around its network, for model=tablstm and experiment=tablstm.
defaults:
  - override /denoiser: none
  - override /features: factor_library
  - override /feature_selector: tabnet
  - override /row_filter: small_moves
  - override /target: direction
target:
  horizon: 30
refit_on_validation: false  # The paper describes no such step.
