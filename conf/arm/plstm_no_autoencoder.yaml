# @package _global_
# PLSTM-TAL on the indicators themselves.
defaults:
  - override /feature_selector: none
