# @package _global_
# A baseline of the COVID-19 network: a two-stream GRU.
defaults:
  - override /model: two_stream_gru
