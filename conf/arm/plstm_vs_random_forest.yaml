# @package _global_
# A baseline of PLSTM-TAL: a random forest, without denoiser or autoencoder.
defaults:
  - override /denoiser: none
  - override /feature_selector: none
  - override /model: random_forest
