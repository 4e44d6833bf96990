# @package _global_
# DAE-LSTM, from every 30th bar of fifteen years.
defaults:
  - /parts/dae_lstm
  - override /dataset: russell2000
  - override /model: lstm
split:
  test_fraction: 0.75
