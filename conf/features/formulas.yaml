# Features written as formulas, such as CSRank(Corr($close, $volume, 10)) (docs/formulas.md).
formulas:
  _target_: nextbell.features.formulas.feature_set.Formulas
  expressions: null # {name: formula, ...}
  optional: [] # Fields that the data may lack. The formulas that need one are then left out.
  series: null # Side series by name, whose columns the formulas read.
  compared: true # Whether cross_section applies.
