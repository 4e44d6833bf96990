# The largest coefficients of a ridge regression.
_target_: nextbell.selection.classical.RidgeRanker
keep: 10
penalty: 0.1
inputs: null
