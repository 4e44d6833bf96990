# @package _global_
# TabLSTM's whole method: the factor library, TabNet's selection and an LSTM, 30 bars ahead.
defaults:
  - /model/lstm_tablstm@model
  - /parts/tablstm
