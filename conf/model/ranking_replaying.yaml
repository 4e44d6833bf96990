# For labels of several days: an LSTM and two feed-forward networks that replay earlier dates, and LightGBM.
defaults:
  - /model@members.lstm: sequence_mlp
  - /model@members.mlp: sequence_mlp
  - /model@members.mlp_with_habits: sequence_mlp
  - /model@members.trees: lightgbm
  - _self_
_target_: nextbell.models.following.Following
reserves: [reversal, momentum]  # Low volatility counts from the start.
frozen: [trees]
half_life: 120
prior: 400  # Labels of five days overlap, so a date's record says less than with one day.
members:
  lstm:
    reads: [candles, unranked_candles, activity, extremes, styles, context]
    network:
      sequence: &bars [candles, unranked_candles, activity, extremes]
      units: ${oc.select:budget.units,48}
    trainer: &trainer
      optimizer: adamw
      lr: 2e-3
      weight_decay: 0.05
      batch_size: 512
      epochs: ${oc.select:budget.epochs,5}
      patience: null
      clip: null
      schedule: cosine
      update_lr: 2e-4
      replay: 80
  mlp:
    reads: [alpha158, candles, unranked_candles, activity, extremes, styles, context]
    network: &flat
      sequence: *bars
      cell: flat
      bars: 5
      hidden: [128, 64]
    trainer: &short {<<: *trainer, lr: 1e-3, epochs: "${oc.select:budget.epochs,3}"}
  mlp_with_habits:
    network: *flat
    trainer: *short
  trees:
    estimator:
      n_estimators: ${oc.select:budget.trees,300}
      learning_rate: 0.04
      num_leaves: 31
      min_child_samples: 500
      colsample_bytree: 0.25
      max_bin: 31
      reg_lambda: 100
  reversal: &naive
    _target_: nextbell.models.passthrough.Passthrough
    reads: [reversal]
  momentum: {<<: *naive, reads: [momentum]}
  low_volatility: {<<: *naive, reads: [low_volatility]}
space:
  model.prior: [100, 400, 1600]
