# For labels of several days: a GRU and two feed-forward networks that replay earlier dates, LightGBM and low volatility.
defaults:
  - /model@members.gru: sequence_mlp
  - /model@members.mlp: sequence_mlp
  - /model@members.mlp_with_habits: sequence_mlp
  - /model@members.trees: lightgbm
  - _self_
_target_: nextbell.models.following.Following
reserves: []
frozen: [trees]
half_life: 120
prior: 1600  # Labels of five days overlap, so the weights follow their record only slowly.
members:
  gru:
    reads: [candles, unranked_candles, activity, extremes, styles, context]
    network:
      sequence: &bars [candles, unranked_candles, activity, extremes]
      cell: gru
    trainer: &trainer
      optimizer: adamw
      lr: 3e-3
      weight_decay: 0.05
      batch_size: 512
      epochs: ${oc.select:budget.epochs,3}
      patience: null
      clip: null
      schedule: cosine
      update_lr: 1e-4
      replay: 80
  mlp:
    reads: [alpha158, candles, unranked_candles, activity, extremes, styles, context]
    network: &flat
      sequence: *bars
      cell: flat
      bars: 5
      hidden: [128, 64]
    trainer: &slower {<<: *trainer, lr: 1e-3}
  mlp_with_habits:
    network: *flat
    trainer: *slower
  trees:
    estimator:
      n_estimators: ${oc.select:budget.trees,150}
      learning_rate: 0.06
      num_leaves: 31
      min_child_samples: 500
      colsample_bytree: 0.25
      max_bin: 31
      reg_lambda: 100
  low_volatility:
    _target_: nextbell.models.passthrough.Passthrough
    reads: [low_volatility]
space:
  model.prior: [100, 400, 1600]
