# The three naive rules of a ranking, each as a block of its own.
reversal:
  _target_: nextbell.features.formulas.feature_set.Formulas
  expressions: {reversal: "-Delta(Log($close), 5)"}
momentum:
  _target_: nextbell.features.formulas.feature_set.Formulas
  # A stock with under a year of bars has the mean return of those that it has.
  expressions: {momentum: "Ref(Mean(Delta(Log($close), 1), 231), 21)"}
low_volatility:
  _target_: nextbell.features.formulas.feature_set.Formulas
  expressions: {low_volatility: "-Std(Delta(Log($close), 1), 60)"}
