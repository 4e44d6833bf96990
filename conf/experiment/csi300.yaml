# @package _global_
# A ranking of many stocks from one fit, on the split and the label of Qlib's CSI 300 benchmark.
# Its features and its model were chosen on 2015 and 2016.
defaults:
  - /parts/qlib_benchmark@_here_
  - override /dataset: csi300
  - override /denoiser: none
  - override /features: [alpha158, candles, unranked_candles, styles]
  - override /cross_section: rank
  - override /feature_selector: none
  - override /model: ranking_ensemble
  - override /target: rank
  - override /split: holdout
scaler:
  clip: 3
