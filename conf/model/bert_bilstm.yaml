# @package _global_
# The BERT-BiLSTM paper's whole method: prices and posts, mixed at its sizes.
defaults:
  - /model/mixer_768@model
  - /parts/bert_bilstm
