# @package _global_
# A baseline of PLSTM-TAL: an LSTM, without denoiser or autoencoder.
defaults:
  - override /denoiser: none
  - override /feature_selector: none
  - override /model: lstm
