# @package _global_
# The BERT-BiLSTM mixer at its paper's sizes, run causally.
defaults:
  - /parts/bert_bilstm
  - override /dataset: stocknet
  - override /model: mixer_768
  - override /split: holdout
dataset:
  start: 2014-01-01
  end: 2016-01-01
