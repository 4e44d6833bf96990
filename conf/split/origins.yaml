# Forecast from every 30th bar, or from `dates`, and refit on the last five years every two.
defaults: [sliding, _self_]
_target_: nextbell.experiment.evaluation.splits.Origins
dates: null
step: 30
refit_every: 504
