# The highest rank correlations with the label.
_target_: nextbell.selection.classical.SpearmanRanker
keep: 10
inputs: null
