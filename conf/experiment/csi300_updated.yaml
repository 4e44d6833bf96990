# @package _global_
# The best ranking for Qlib's label of one day. It keeps learning from each label once that is known.
# All its settings were chosen on dates before 2017.
defaults:
  - /parts/qlib_benchmark@_here_
  - override /dataset: csi300
  - override /denoiser: none
  - override /features: [alpha158, candles, unranked_candles, styles, activity, context, naive_styles]
  - override /cross_section: rank
  - override /feature_selector: none
  - override /model: ranking_following
  - override /target: rank
  - override /portfolio: optimized
target:
  label: blend
scaler:
  clip: 3
split:
  refit_every: 1000
  update_every: 20
validation: 0.1
refit_on_validation: true
