# @package _global_
# The mixer as in its paper: price levels, no days without posts, and 30 epochs in full.
defaults:
  - override /dataset: stocknet
  - override /denoiser: none
  - override /features: [ohlcv, text_published]
  - override /feature_selector: none
  - override /model: mixer_published
  - override /split: holdout
dataset:
  start: 2014-01-01
  end: 2016-01-01
window: 30
levels: true
validation: 0.03
refit_on_validation: false  # The paper describes no such step.
