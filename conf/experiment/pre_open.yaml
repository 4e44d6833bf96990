# @package _global_
# The next close, forecast just before the open from what other markets did overnight.
defaults:
  - override /dataset: sp500
  - override /denoiser: none
  - override /features: world
  - override /feature_selector: none
  - override /model: signed_ridge
issued: pre_open
window: 1
split:
  test_start: 2012-01-01
