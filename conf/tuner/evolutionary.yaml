# Optuna's NSGA-II genetic search.
defaults: [bayesian, _self_]
sampler: evolutionary
