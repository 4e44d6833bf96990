# No search: the model is fitted as it is configured.
_target_: nextbell.tuning.tuner.Tuner
