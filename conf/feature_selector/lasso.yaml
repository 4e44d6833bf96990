# The largest coefficients of a Lasso.
_target_: nextbell.selection.classical.LassoRanker
keep: 10
penalty: 0.1
inputs: null
