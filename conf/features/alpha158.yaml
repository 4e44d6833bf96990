# The 158 price and volume features of Qlib's benchmarks (docs/formulas.md).
alpha158:
  _target_: nextbell.features.alpha158.Alpha158
