# The features whose mean score by five methods reaches the threshold, and at least `keep`.
_target_: nextbell.selection.hybrid.Hybrid
methods: [lasso, ridge, random_forest, stability, rfe]
threshold: 0.5
keep: 3
rounds: ${oc.select:budget.trees,100}
seed: ${seed}
inputs: null
penalty: 0.1
average: scores
standardise: true
