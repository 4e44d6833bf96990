# @package _global_
# The COVID-19 network without the case counts.
defaults:
  - override /features: [ohlcv, covid30]
