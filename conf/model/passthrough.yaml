# @package _global_
# The mean of the features, with nothing fitted. It turns the denoiser and the selector off.
defaults:
  - override /denoiser: none
  - override /feature_selector: none
model:
  _target_: nextbell.models.passthrough.Passthrough
  reads: null
