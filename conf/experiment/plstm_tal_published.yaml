# @package _global_
# PLSTM-TAL as in its paper: min-max scaled levels, and the label of its equation 1.
defaults:
  - override /dataset: sp500
  - override /scaler: minmax
  - override /model: plstm_tal_published
  - override /target: return_increase
  - override /split: holdout
levels: true
refit_on_validation: false  # The paper describes no such step.
