# @package _global_
# DAE-LSTM's method around its LSTM, for model=dae_lstm and experiment=dae_lstm.
defaults:
  - override /denoiser: dae
  - override /features: none
  - override /feature_selector: none
  - override /target: change_point
  - override /split: origins
window: 5
validation: 0.2
refit_on_validation: false  # The paper describes no such step.
