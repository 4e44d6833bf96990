# Each feature's rank among the day's members, from -1 to 1.
_target_: nextbell.forecaster.cross_section.CrossSectionalRank
inputs: null
apply_to: [features]
