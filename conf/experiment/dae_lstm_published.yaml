# @package _global_
# DAE-LSTM as in its paper: price levels, 10,000 iterations and its dated origins.
defaults:
  - override /dataset: xly
  - override /denoiser: dae_published
  - override /features: close
  - override /feature_selector: none
  - override /model: lstm_dae_published
  - override /target: change_point
  - override /split: origins_published
  - override /scaler: minmax
window: 5
validation: 0.2
levels: true
