# @package _global_
# DAE-LSTM, from every 30th bar of fifteen years.
defaults:
  - override /dataset: russell2000
  - override /denoiser: dae
  - override /features: none
  - override /feature_selector: none
  - override /model: lstm
  - override /target: change_point
  - override /split: origins
window: 5
validation: 0.2
split:
  test_fraction: 0.75
refit_on_validation: false  # The paper describes no such step.
