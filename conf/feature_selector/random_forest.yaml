# The most important features of a random forest.
_target_: nextbell.selection.classical.ForestRanker
keep: 10
trees: ${oc.select:budget.trees,100}
seed: ${seed}
inputs: null
