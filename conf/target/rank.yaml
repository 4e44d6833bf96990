# The order of a universe's members by their return, which starts `delay` closes after the forecast.
_target_: nextbell.targets.rank.Rank
horizon: 1
delay: 1
label: rank
shorter: []  # Horizons whose labels the model learns too, as in [1,2] with horizon=5.
about: {estimator: Regressor}
