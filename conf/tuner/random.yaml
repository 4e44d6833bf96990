# Random search.
defaults: [bayesian, _self_]
sampler: random
