# @package _global_
# PLSTM-TAL, run causally. Its stages are the defaults.
defaults:
  - override /dataset: sp500
refit_on_validation: false  # The paper describes no such step.
