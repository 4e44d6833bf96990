# @package _global_
# DAE-LSTM's whole method: the denoising autoencoder, an LSTM's path and its change point.
defaults:
  - /model/lstm@model
  - /parts/dae_lstm
