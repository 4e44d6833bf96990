# @package _global_
# The COVID-19 network with the case counts, whatever their rank.
defaults:
  - override /features: [ohlcv, covid30, cases]
  - override /feature_selector: hybrid
feature_selector:
  inputs: [ohlcv, covid30]
