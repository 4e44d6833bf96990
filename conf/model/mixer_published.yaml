# The same, trained for all its epochs.
defaults: [mixer_768, _self_]
trainer:
  patience: null
