# The mean of its members. Swap one with model@model.members.a=lstm, add one with a leading +, or
# set one to null.
defaults:
  - /model@members.a: ridge
  - /model@members.b: random_forest
  - /model@members.c: mlp
  - _self_
_target_: nextbell.models.ensemble.Ensemble
space:
  window: [5, 10, 20]
