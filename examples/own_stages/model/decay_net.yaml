# DecayNet, trained by nextbell's trainer. `space` is what a tuner searches.
defaults:
  - /parts/network@_here_
  - _self_
network:
  _target_: decay_net.DecayNet
  units: 16
space:
  model.network.units: [8, 16, 32]
