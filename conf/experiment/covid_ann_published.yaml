# @package _global_
# The COVID-19 network as in its paper: unscaled levels, ranked before an 80/10/10 split.
defaults:
  - override /dataset: nifty
  - override /denoiser: none
  - override /features: [ohlcv, covid30, cases]
  - override /feature_selector: hybrid
  - override /model: mlp_covid_published
  - override /target: price
  - override /scaler: none
  - override /split: holdout
dataset:  # The paper merges prices and cases on the date, which leaves the dates that have both.
  start: 2019-12-31
  end: 2020-12-14
feature_selector:
  penalty: 1e-3  # Among price levels, a larger one leaves the Lasso only the close.
  standardise: false
window: 10
split:
  test_fraction: 0.1
validation: 0.111
levels: true
lookahead: [release_dates, scaler, feature_selector]
refit_on_validation: false  # The paper describes no such step.
