# Fit once, and test on the last fifth.
defaults: [walk_forward, _self_]
test_fraction: 0.2
refit_every: null
