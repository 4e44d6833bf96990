# A grid over the space: all of it, or `trials` of its points at random.
defaults: [bayesian, _self_]
sampler: grid
