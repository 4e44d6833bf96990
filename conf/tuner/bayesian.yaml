# Optuna's tree-structured Parzen search. Without a `space`, the model's own is used.
_target_: nextbell.tuning.search.Search
sampler: bayesian
trials: ${oc.select:budget.tuner_trials,null}
space: null
when: once
validation: 0.2
prune: true
batch: 2
workers: 1
seed: ${seed}
