# Gaps filled with the training mean, and no scaling. `clip` is in interquartile ranges.
_target_: nextbell.forecaster.scaling.Scaler
method: null
clip: null
max_missing: 0.5
