# @package _global_
# A baseline of PLSTM-TAL: an SVM, without denoiser or autoencoder.
defaults:
  - override /denoiser: none
  - override /feature_selector: none
  - override /model: svm
