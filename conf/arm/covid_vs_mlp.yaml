# @package _global_
# A baseline of the COVID-19 network: an untuned network of three hidden layers.
defaults:
  - override /model: mlp
  - override /scaler: standard  # On raw levels it does not train.
model:
  network:
    hidden_layers: 2  # After the first.
