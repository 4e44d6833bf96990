# @package _global_
# PLSTM-TAL, run causally. Its stages are the defaults.
defaults:
  - override /dataset: sp500
