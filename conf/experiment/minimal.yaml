# @package _global_
# Ridge on the last five returns, with no denoiser or selector. It runs in seconds.
defaults:
  - override /denoiser: none
  - override /features: returns
  - override /feature_selector: none
  - override /model: ridge
