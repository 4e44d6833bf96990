# @package _global_
# The COVID-19 network, run causally and refitted monthly.
defaults:
  - override /dataset: nifty
  - override /denoiser: none
  - override /features: [ohlcv, covid30, cases]
  - override /feature_selector: hybrid
  - override /model: mlp_covid
  - override /target: price
dataset:
  start: 2019-01-01
  end: 2020-12-31
scaler:
  clip: 1.5
window: 10
split:
  test_fraction: 0.2
  refit_every: 21
refit_on_validation: false  # The paper describes no such step.
