# @package _global_
# The COVID-19 paper's method around its network, for model=covid_ann and experiment=covid_ann.
defaults:
  - override /denoiser: none
  - override /features: [ohlcv, covid30, cases]
  - override /feature_selector: hybrid
  - override /row_filter: none
  - override /target: price
target:
  horizon: 1
scaler:
  clip: 1.5
window: 10
refit_on_validation: false  # The paper describes no such step.
