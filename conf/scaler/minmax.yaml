# From 0 to 1 on the training rows.
defaults: [none, _self_]
method:
  _target_: sklearn.preprocessing.MinMaxScaler
