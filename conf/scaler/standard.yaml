# Mean 0 and variance 1 on the training rows.
defaults: [none, _self_]
method:
  _target_: sklearn.preprocessing.StandardScaler
