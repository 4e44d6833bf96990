# @package _global_
# DAE-LSTM's LSTM on the close itself.
defaults:
  - override /denoiser: none
