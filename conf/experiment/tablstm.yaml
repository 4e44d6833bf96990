# @package _global_
# TabLSTM, run causally.
defaults:
  - override /dataset: dja
  - override /denoiser: none
  - override /features: factor_library
  - override /feature_selector: tabnet
  - override /row_filter: small_moves
  - override /model: lstm_tablstm
dataset:
  start: 2008-01-02
  end: 2020-11-19
target:
  horizon: 30
split:
  test_fraction: 0.2
refit_on_validation: false  # The paper describes no such step.
