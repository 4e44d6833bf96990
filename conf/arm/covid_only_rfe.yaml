# @package _global_
# The COVID-19 network with one of the hybrid selector's five scores.
defaults:
  - override /feature_selector: hybrid
feature_selector:
  methods: [rfe]
