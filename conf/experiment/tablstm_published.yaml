# @package _global_
# TabLSTM as in its paper: unscaled levels, and 80/10/10 after filters that drop test rows too.
defaults:
  - override /dataset: dja
  - override /denoiser: none
  - override /features: factor_library
  - override /scaler: none
  - override /feature_selector: tabnet_published
  - override /row_filter: small_moves
  - override /model: lstm_tablstm_published
  - override /split: holdout
dataset:
  start: 2008-01-02
  end: 2020-11-19
target:
  horizon: 30
split:
  test_fraction: 0.1
validation: 0.111
levels: true
lookahead: [test_filter]
refit_on_validation: false  # The paper describes no such step.
