# Refit on all earlier rows every 252 bars (`auto`: on very long histories, every 2% of them).
_target_: nextbell.experiment.evaluation.splits.WalkForward
test_start: null
test_fraction: 0.25
refit_every: auto
train_bars: null
step: 1
update_every: null
