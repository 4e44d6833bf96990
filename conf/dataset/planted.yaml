# Simulated prices with a signal: each return partly follows the one `lag` bars before.
defaults: [random_walk, _self_]
name: planted
coefficient: 0.4
lag: 2
attributes: null
