# Optuna's search in place of a grid. Trials are scored before the test span, and only the winner is tested.
_target_: nextbell.tuning.search.Search
n_trials: ${oc.select:budget.tuner_trials,null}
n_jobs: 2
sampler: bayesian
validation: 0.2
prune: true
seed: ${seed}
params: null
