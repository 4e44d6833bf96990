# The residual of each day's regression on some attributes or formulas (docs/formulas.md).
_target_: nextbell.forecaster.neutral.Neutral
by: [sector]  # Such as [sector, 'Log($float_value)'].
inputs: null
apply_to: [features]  # Any of features, labels and scores.
