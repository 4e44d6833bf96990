# @package _global_
# The COVID-19 network, run causally and refitted monthly.
defaults:
  - /parts/covid_ann
  - override /dataset: nifty
  - override /model: mlp_covid
dataset:
  start: 2019-01-01
  end: 2020-12-31
split:
  test_fraction: 0.2
  refit_every: 21
