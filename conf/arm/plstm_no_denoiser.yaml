# @package _global_
# PLSTM-TAL without the filtered close.
defaults:
  - override /denoiser: none
