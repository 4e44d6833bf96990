# The same, without the linear shortcut that its paper does not have.
defaults: [plstm_tal, _self_]

network:
  shortcut: false
