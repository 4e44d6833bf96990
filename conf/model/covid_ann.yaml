# @package _global_
# The COVID-19 paper's whole method: indicators and cases, the hybrid ranking and its network.
defaults:
  - /model/mlp_covid@model
  - /parts/covid_ann
