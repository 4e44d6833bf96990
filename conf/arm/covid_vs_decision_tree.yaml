# @package _global_
# A baseline of the COVID-19 network: a decision tree.
defaults:
  - override /model: decision_tree
