# @package _global_
# The ranking and portfolio to trade. It learns the returns of the five days for which it holds.
# Its settings were chosen on dates before 2017, on 2020-09 to 2022, and on US stocks.
defaults:
  - /parts/qlib_benchmark@_here_
  - override /dataset: csi300
  - override /denoiser: none
  - override /features:
      [alpha158, candles, unranked_candles, styles, activity, context, naive_styles, habits]
  - override /cross_section: rank
  - override /feature_selector: none
  - override /model: ranking_replaying
  - override /target: rank
  - override /portfolio: optimized
target:
  horizon: 5
  shorter: [1, 2]
  label: blend
scaler:
  clip: 3
split:
  refit_every: 1000
  update_every: 20
validation: 0.1
refit_on_validation: true
portfolio:
  risk_aversion: 2.0  # With skilful scores, it takes about as much risk against the index as the top 50.
