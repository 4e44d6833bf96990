# Each feature's distance from the mean of the day's members, in standard deviations.
_target_: nextbell.forecaster.cross_section.CrossSectionalZscore
inputs: null
apply_to: [features]
