# @package _global_
# The BERT-BiLSTM mixer at its paper's sizes, run causally.
defaults:
  - override /dataset: stocknet
  - override /denoiser: none
  - override /features: [ohlcv, text]
  - override /feature_selector: none
  - override /model: mixer_768
  - override /split: holdout
dataset:
  start: 2014-01-01
  end: 2016-01-01
window: 30
refit_on_validation: false  # The paper describes no such step.
