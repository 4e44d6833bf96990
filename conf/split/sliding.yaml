# Refit on the last five years.
defaults: [walk_forward, _self_]
train_bars: 1260
