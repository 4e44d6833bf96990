# @package _global_
# PLSTM-TAL as in its paper: the series is decomposed, scaled and encoded before the split.
defaults:
  - override /dataset: sp500
  - override /denoiser: eemd_published
  - override /scaler: minmax
  - override /model: plstm_tal_published
  - override /target: return_increase
  - override /split: holdout
levels: true
lookahead: [denoiser, scaler, feature_selector]
