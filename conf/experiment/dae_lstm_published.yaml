# @package _global_
# DAE-LSTM as in its paper: min-max scaled levels, 10,000 iterations and its dated origins.
defaults:
  - override /dataset: xly
  - override /denoiser: dae_published
  - override /features: none
  - override /feature_selector: none
  - override /model: lstm_dae_published
  - override /target: change_point
  - override /split: origins_published
  - override /scaler: minmax
window: 5
levels: true
validation: 0.2
refit_on_validation: false  # The paper describes no such step.
