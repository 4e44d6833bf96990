# @package _global_
# TabLSTM, run causally.
defaults:
  - /parts/tablstm
  - override /dataset: dja
  - override /model: lstm_tablstm
dataset:
  start: 2008-01-02
  end: 2020-11-19
split:
  test_fraction: 0.2
